"""Compare the render with the new values to the one without."""

from collections.abc import Iterator
from typing import Any

from podplace.edits import diff
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.results import FieldPath, Object, format_path
from podplace.writeback.values.keys import field_named
from podplace.writeback.values.probing import field_in
from podplace.writeback.values.rendering import DocumentId, Rendering

Change = tuple[DocumentId, FieldPath]


def wrong_fields(actual: Object, expected: Object) -> list[str]:
    """Order, repeats and empty parts mean nothing in these fields."""
    return [
        field
        for field in PLACEMENT_FIELDS
        if _normal(field_in(actual, field)) != _normal(field_in(expected, field))
    ]


def _normal(value: Any) -> Any:
    if isinstance(value, dict):
        parts = ((key, _normal(each)) for key, each in value.items())
        return frozenset(part for part in parts if part[1] is not None) or None
    return frozenset(map(_normal, value)) or None if isinstance(value, list) else value


def other_changes(before: Rendering, after: Rendering) -> Iterator[Change]:
    """Those that are not of placement. An object that came or went has an empty path."""
    for key in before.documents.keys() ^ after.documents.keys():
        yield from [(key, ())] if key[1] else ()
    for key, document in before.documents.items():
        if (other := after.documents.get(key)) and other.text != document.text:
            for edit in diff(document.data, other.data):
                if not any(map(field_named, edit.path)) and not _is_placement(edit.value):
                    yield key, edit.path


def _is_placement(value: Any) -> bool:
    """Such as a new `template.pod` with nothing else in it."""
    is_mapping = isinstance(value, dict) and bool(value)
    return is_mapping and all(field_named(k) or _is_placement(v) for k, v in value.items())


def describe_change(change: Change) -> str:
    (template, kind, _), path = change
    subject = f"the {kind} of {template.decode(errors='replace')}"
    return f"{format_path(path)} in {subject}" if path else f"whether there is {subject}"
