"""One render of a chart, with its objects known by where they come from."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Final, TypeAlias

from podplace.documents import Document
from podplace.kinds.options import Kinds
from podplace.sources.inventory import take_inventory

_SOURCE: Final = re.compile(rb"^# Source: (.*)$", re.M)

DocumentId: TypeAlias = tuple[bytes, str | None, int]
"""Template, kind and number. A name will not do, since some are random."""
WorkloadId: TypeAlias = tuple[DocumentId, object, str | None]


class Rendering:
    def __init__(self, documents: Sequence[Document], namespace: str | None, kinds: Kinds) -> None:
        self.documents: dict[DocumentId, Document] = {}
        counts: Counter[object] = Counter()
        for document in documents:
            found = _SOURCE.search(document.source.utf8, document.start, document.end)
            origin = (found[1] if found else b"", document.kind)
            counts[origin] += 1
            self.documents[(*origin, counts[origin])] = document
        ids = {id(document): key for key, document in self.documents.items()}
        self.inventory = take_inventory(documents, namespace, kinds)
        self.workloads = {
            (ids[id(e.manifest.document)], e.manifest.path, e.workload.component): e.workload
            for e in self.inventory.entries
        }
