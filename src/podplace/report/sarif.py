"""A review as SARIF 2.1.0, from which a forge annotates a pull request's lines."""

import re
from urllib.parse import quote

import podplace
from podplace.report.pull_request import Annotation, PullRequestReview
from podplace.results import Location, Object


def sarif(review: PullRequestReview, elsewhere: str) -> Object:
    """GitHub wants a file for every result, so those that have none are put on `elsewhere`."""
    codes = list(dict.fromkeys(each.code for each in review.annotations))
    rules = [{"id": code, "shortDescription": {"text": f"podplace: {code}"}} for code in codes]
    said = [
        *(("note", text) for text in review.facts),
        *(("warning", text) for text in review.warnings),
        *(("warning", f"unchecked: {text}") for text in review.unchecked),
    ]
    notifications = [{"level": level, "message": _message(text)} for level, text in said]
    run = {
        "tool": {"driver": {"name": "podplace", "version": podplace.__version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(each, elsewhere) for each in review.annotations],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _result(annotation: Annotation, elsewhere: str) -> Object:
    location = annotation.location or Location(elsewhere)
    app = f" of app {annotation.app}" if annotation.app else ""
    place = {
        "artifactLocation": {"uri": quote(location.file, errors="surrogateescape")},
        "region": {"startLine": max(location.line, 1)},
    }
    return {
        "ruleId": annotation.code,
        "level": annotation.level,
        "message": _message(f"{annotation.subject}{app}: " + "\n".join(annotation.details)),
        "locations": [{"physicalLocation": place}],
    }


def _message(text: str) -> Object:
    """In SARIF's plain text, brackets would make a link."""
    return {"text": re.sub(r"([\[\]\\])", r"\\\1", text)}
