"""The response to a review. All but its UID is encoded once, so that it can be used again."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from http import HTTPStatus
from typing import Final

import msgspec
from msgspec import Struct

from podplace.edits import json_patch
from podplace.results import Edit, Finding, Object, Severity, count_of

# Once a request's warnings pass 4,096 characters, the API server cuts each to 256 and drops the
# last ones. Half of that room is left for other webhooks.
MAX_WARNING_LENGTH: Final = 256
MAX_WARNINGS: Final = 8
MAX_REASONS: Final = 20

_NOTES_TO_TELL: Final = ("conflict-overridden",)
_START: Final = b'{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":'
_OVERHEAD_BYTES: Final = 1024


class Result(StrEnum):
    UNCHANGED = "unchanged"
    PATCHED = "patched"
    DENIED = "denied"
    FAILED_OPEN = "failed_open"
    FAILED_CLOSED = "failed_closed"


class Answer(Struct, frozen=True):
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
    told = [f for f in findings if f.severity is not Severity.NOTE or f.code in _NOTES_TO_TELL]
    reasons = [f.message for f in told if f.severity is Severity.DENIAL]
    warnings = [f.message for f in told if f.severity is not Severity.DENIAL]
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
    codes = tuple(dict.fromkeys((finding.policy or "", finding.code) for finding in told))
    return Answer(result, msgspec.json.encode(response).removeprefix(b"{"), codes)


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


class AnswerCache:
    """Answers that can be given again. When it is full, the least recently used are dropped.

    Its limit is in bytes and not in entries, since tenants choose how big a pod is.
    """

    def __init__(self, capacity_bytes: int = 8 * 2**20) -> None:
        self._capacity = capacity_bytes
        self._used = 0
        self._entries: OrderedDict[Hashable, tuple[Answer, int]] = OrderedDict()

    def get(self, key: Hashable) -> Answer | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def add(self, key: Hashable, key_bytes: int, answer: Answer) -> None:
        """Keep an answer. The key must be one that `get` did not find."""
        size = key_bytes + len(answer.fields) + _OVERHEAD_BYTES
        if size > self._capacity // 64:
            return
        self._entries[key] = answer, size
        self._used += size
        while self._used > self._capacity:
            _, (_, freed) = self._entries.popitem(last=False)
            self._used -= freed
