"""Find a kind's schema among the CRDs that the user gave."""

import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from podplace.documents import Document
from podplace.edits import value_at
from podplace.kube.keys import CRD_KIND
from podplace.kube.readability import objects_in
from podplace.results import InputError, Object, Problem


class Crds:
    """CRDs are large, so one is parsed only when an object of its kind needs it.

    Those in files win over the cluster's, which are JSON text by group and kind.
    """

    def __init__(
        self,
        given: Sequence[Document],
        inputs: Sequence[Document],
        in_cluster: Mapping[tuple[str, str], bytes],
    ) -> None:
        if given and not any(map(_may_hold_crds, given)):
            raise InputError(Problem(f"there is no {CRD_KIND} in what --crds names"))
        self._documents = [each for each in (*given, *inputs) if _may_hold_crds(each)]
        self._in_cluster = in_cluster

    def schema(self, group: str, version: str, kind: str) -> Object | None:
        for crd in self._named(group, kind):
            versions = value_at(crd, ("spec", "versions"))
            for each in versions if isinstance(versions, list) else ():
                schema = value_at(each, ("schema", "openAPIV3Schema"))
                if value_at(each, ("name",)) == version and isinstance(schema, dict):
                    return schema
        return None

    def _named(self, group: str, kind: str) -> Iterator[Object]:
        names_it = re.compile(rb"kind\"?: *[\"']?" + re.escape(kind.encode()) + rb"\b")
        for document in self._documents:
            text, start, end = document.source.utf8, document.start, document.end
            if document.has(group.encode()) and names_it.search(text, start, end):
                for _, crd in objects_in(document.load(), ()):
                    names = (
                        value_at(crd, ("spec", "group")),
                        value_at(crd, ("spec", "names", "kind")),
                    )
                    if crd["kind"] == CRD_KIND and names == (group, kind):
                        yield crd
        if served := self._in_cluster.get((group, kind)):
            yield msgspec.json.decode(served)


def _may_hold_crds(document: Document) -> bool:
    kind = document.kind
    return kind == CRD_KIND or (
        (not kind or kind.endswith("List")) and document.has(CRD_KIND.encode())
    )
