"""One render of a chart, and how two renders differ."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Final, TypeAlias

from podplace.documents import Document
from podplace.edits import diff
from podplace.kinds.fields import field_in
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.results import FieldPath, Object, format_path
from podplace.sources.inventory import Kinds, list_workloads
from podplace.writeback.values.keys import field_named

_SOURCE: Final = re.compile(rb"^# Source: (.*)$", re.M)

DocumentId: TypeAlias = tuple[bytes, str | None, int]
"""Template, kind and number. A name will not do, since some are random."""
WorkloadId: TypeAlias = tuple[DocumentId, object, str | None]
Change: TypeAlias = tuple[DocumentId, FieldPath]


class Rendering:
    """Its objects are known by where they come from, so that two renders can be compared."""

    def __init__(self, documents: Sequence[Document], namespace: str | None, kinds: Kinds) -> None:
        self.documents: dict[DocumentId, Document] = {}
        counts: Counter[object] = Counter()
        for document in documents:
            found = _SOURCE.search(document.source.utf8, document.start, document.end)
            origin = (found[1] if found else b"", document.kind)
            counts[origin] += 1
            self.documents[(*origin, counts[origin])] = document
        ids = {id(document): key for key, document in self.documents.items()}
        self.inventory = list_workloads(documents, namespace, kinds)
        self.workloads = {
            (ids[id(e.manifest.document)], e.manifest.path, e.workload.component): e.workload
            for e in self.inventory.entries
        }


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
