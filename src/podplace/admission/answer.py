"""The response to a review. All but its UID is encoded once, so that it can be used again."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from http import HTTPStatus
from typing import Final

import msgspec
from msgspec import Struct

from podplace.edits import json_patch
from podplace.results import Edit, FieldPath, Finding, Object, Severity, count_of

# Once a request's warnings pass 4,096 characters, the API server cuts each to 256 and drops the
# last ones. Half of that room is left for other webhooks.
MAX_WARNING_LENGTH: Final = 256
MAX_WARNINGS: Final = 8
MAX_REASONS: Final = 20

_MOST_OPERATIONS: Final = 32
_NOTES_TO_TELL: Final = ("conflict-overridden",)
_START: Final = b'{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":'


class Result(StrEnum):
    UNCHANGED = "unchanged"
    PATCHED = "patched"
    DENIED = "denied"
    FAILED_OPEN = "failed_open"
    FAILED_CLOSED = "failed_closed"


class Answer(Struct, frozen=True, gc=False):
    """An encoded response. `codes` has each finding's policy and code, which are safe to log."""

    result: Result
    fields: bytes
    codes: tuple[tuple[str, str], ...] = ()

    def encode(self, uid: str) -> bytes:
        return b"%b%b,%b}" % (_START, msgspec.json.encode(uid), self.fields)


def answer(
    findings: Iterable[Finding] = (),
    edits: Sequence[Edit] = (),
    refusal: HTTPStatus = HTTPStatus.FORBIDDEN,
) -> Answer:
    """The answer that reports the findings and makes the edits, or refuses if one is a denial."""
    reasons: list[str] = []
    warnings: list[str] = []
    codes: dict[tuple[str, str], None] = {}
    for finding in findings:
        if finding.severity is not Severity.NOTE or finding.code in _NOTES_TO_TELL:
            (reasons if finding.severity is Severity.DENIAL else warnings).append(finding.message)
            codes[finding.policy or "", finding.code] = None
    response: Object = {"allowed": not reasons}
    result = Result.UNCHANGED
    if reasons:
        result = Result.DENIED
        message = "; ".join(_at_most(MAX_REASONS, reasons, "other reason"))
        response["status"] = {"code": refusal.value, "message": message}
    elif edits:
        result = Result.PATCHED
        patch = json_patch(edits)
        response |= {"patchType": "JSONPatch", "patch": msgspec.json.encode(patch)}
    if warnings:
        response["warnings"] = list(
            map(_warning, _at_most(MAX_WARNINGS, warnings, "other warning"))
        )
    return Answer(result, msgspec.json.encode(response).removeprefix(b"{"), tuple(codes))


def in_few_operations(edits: Sequence[Edit], spec: Object, spec_path: FieldPath) -> Sequence[Edit]:
    """Past a few edits, each changed field of the edited `spec` is set whole.

    The API server copies a list for every operation on it, so thousands would slow it for everyone.
    """
    if sum(len(each.value) if each.op == "insert" else 1 for each in edits) <= _MOST_OPERATIONS:
        return edits
    depth, merged = len(spec_path), dict[FieldPath, Edit]()
    others = []
    for edit in edits:
        if len(edit.path) > depth + 1 and edit.path[:depth] == spec_path:
            field = edit.path[: depth + 1]
            merged[field] = Edit("set", field, spec[str(field[-1])])
        else:
            others.append(edit)
    return (*merged.values(), *others)


def _at_most(limit: int, messages: list[str], noun: str) -> list[str]:
    messages = list(dict.fromkeys(messages))
    if len(messages) <= limit:
        return messages
    return [*messages[: limit - 1], f"and {count_of(len(messages) - limit + 1, noun)}"]


def _warning(message: str) -> str:
    text = f"podplace: {message}"
    if len(text) > MAX_WARNING_LENGTH:
        text = text[: MAX_WARNING_LENGTH - 3] + "..."
    # The API server drops a warning that holds a control character.
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


ALLOWED: Final = answer()
