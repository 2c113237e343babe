"""A review as a pull request's comment.

All that may come from the repository is set as code. There no link, image, tag or mention acts.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from podplace.report.pull_request import Annotation, PullRequestReview

MAX_CHARACTERS: Final = 60_000
"""GitHub refuses a comment of more than 65,536."""
_MAX_TEXT: Final = 700
_MAX_DETAILS: Final = 8


def markdown(review: PullRequestReview) -> str:
    lines = [f"### podplace {'passed' if review.ok else 'failed'}: {review.answer}"]
    sections = {
        "": [*map(_item, review.annotations)],
        "Notes": [f"- {code(each)}" for each in review.facts],
        "Warnings": [f"- {code(each)}" for each in review.warnings],
        "Not checked": [f"- {code(each)}" for each in review.unchecked],
    }
    for heading, items in sections.items():
        if items:
            lines += ["", f"**{heading}**", ""] if heading else [""]
            lines += _within(items, MAX_CHARACTERS // (6 if heading else 2))
    return "\n".join(lines) + "\n"


def code(text: str) -> str:
    """On one line, between more backticks than it has in a row."""
    plain = "".join(each if each.isprintable() else " " for each in text[:_MAX_TEXT]).strip()
    plain += "..." * (len(text) > _MAX_TEXT)
    ticks = "`" * (max(map(len, re.findall("`+", plain)), default=0) + 1)
    return f"{ticks} {plain} {ticks}" if "`" in plain or not plain else f"`{plain}`"


def _item(annotation: Annotation) -> str:
    _, verdict, subject, details, location, app = annotation
    head = f"- **{verdict}**: {code(subject)}"
    head += f" of app {code(app)}" if app else ""
    head += f", at {code(str(location))}" if location else ""
    more = [f"  - and {len(details) - _MAX_DETAILS} more"] * (len(details) > _MAX_DETAILS)
    return "\n".join([head, *(f"  - {code(each)}" for each in details[:_MAX_DETAILS]), *more])


def _within(items: Sequence[str], room: int) -> Iterator[str]:
    for index, item in enumerate(items):
        if (room := room - len(item) - 1) < 0:
            yield f"- and {len(items) - index:,} more, which `-o json` lists"
            return
        yield item
