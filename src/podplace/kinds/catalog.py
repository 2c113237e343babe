"""Find a custom resource's components: by an adapter, by its CRD, or by the look of it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Final

from msgspec.structs import replace

from podplace.documents import Document
from podplace.edits import value_at
from podplace.kinds.adapter import (
    EACH,
    AdapterPods,
    AdapterSpec,
    expand,
    load_adapters,
    parse_path,
    shipped_adapters,
)
from podplace.kinds.builtin import custom_group
from podplace.kinds.components import Component, Site, components_of, read_spec
from podplace.kinds.discovery import discover, template_paths
from podplace.kinds.fields import Slot
from podplace.kube.objects import objects_in
from podplace.results import InputError, Object, Problem, format_path, join_words

_CRD: Final = "CustomResourceDefinition"


class Catalog:
    """CRDs are large, so one is parsed only when an object of its kind needs it."""

    def __init__(
        self,
        documents: Sequence[Document],
        crds: Sequence[Document],
        adapters: Sequence[Document],
        use_shipped: bool,
    ) -> None:
        self._own, self._use_shipped = load_adapters(adapters), use_shipped
        self._crds = [each for each in (*crds, *documents) if _may_hold_crds(each)]
        if crds and not any(map(_may_hold_crds, crds)):
            raise InputError(Problem(f"there is no {_CRD} in what --crds names"))
        self._discovered = cache(self._discover)

    def may_make_pods(self, api_version: str, kind: str, document: Document) -> bool:
        """Without parsing the document."""
        return bool(
            self.adapter(api_version, kind)
            or _has(document, b"containers")
            or self._discovered(api_version, kind)
        )

    def components(
        self, obj: Object, default_namespace: str | None, for_check: bool
    ) -> list[Component]:
        api_version, kind = obj["apiVersion"], obj["kind"]
        if adapter := self.adapter(api_version, kind):
            root = adapter.kinds[kind]
            return list(components_of(obj, root, adapter.pods, default_namespace, for_check))
        discovered = self._discovered(api_version, kind)
        found = list(components_of(obj, "spec", discovered, default_namespace))
        found = [_under_general_fields(obj, each, found) for each in found]
        known = {component.site.pod for component in found}
        for path in template_paths(obj.get("spec"), ("spec",)):
            if (*path, "spec") not in known:
                pods = AdapterPods(name=format_path(path[1:-1]), template="")
                found.append(Site(obj, path, pods).component(default_namespace))
        absent = join_words(_absent_sections(obj, discovered) or [""])
        if absent and found:
            note = f"no section was created for {absent}: any pods of theirs are not placed"
            found[0] = replace(found[0], note=note)
        elif absent:
            reason = f"it has no section {absent}, and creating one might switch something on"
            site = Site(obj, (), AdapterPods(fields={}, unreachable=reason))
            found = [site.component(default_namespace)]
        return found

    def adapter(self, api_version: str, kind: str) -> AdapterSpec | None:
        group = custom_group(api_version, kind) or ""
        own = self._own.get((group, kind))
        return own or (shipped_adapters(group).get((group, kind)) if self._use_shipped else None)

    def _discover(self, api_version: str, kind: str) -> list[AdapterPods]:
        group, _, version = api_version.partition("/")
        for spec in self._crd_specs(group, kind):
            for each in spec.get("versions") or ():
                if value_at(each, ("name",)) == version:
                    return discover(value_at(each, ("schema", "openAPIV3Schema")))
        return []

    def _crd_specs(self, group: str, kind: str) -> Iterator[Object]:
        names_it = re.compile(rb"kind\"?: *[\"']?" + re.escape(kind.encode()) + rb"\b")
        for document in self._crds:
            text, start, end = document.source.utf8, document.start, document.end
            if _has(document, group.encode()) and names_it.search(text, start, end):
                if not _has(document, b"olerations") and not _has(document, b"ffinity"):
                    continue
                for _, crd in objects_in(document.load(), ()):
                    names = (
                        value_at(crd, ("spec", "group")),
                        value_at(crd, ("spec", "names", "kind")),
                    )
                    if crd["kind"] == _CRD and names == (group, kind):
                        yield crd["spec"]


def _absent_sections(obj: Object, discovered: list[AdapterPods]) -> list[str]:
    """Those whose parent is there, so that the operator may make their pods by default."""
    paths = {pods.at: ("spec", *parse_path(pods.at)) for pods in discovered if pods.at}
    return [
        at
        for at, path in paths.items()
        if path[-1] != EACH and any(expand(obj, path[:-1])) and not any(expand(obj, path))
    ]


def _may_hold_crds(document: Document) -> bool:
    kind = document.kind
    return kind == _CRD or ((not kind or kind.endswith("List")) and _has(document, _CRD.encode()))


def _has(document: Document, text: bytes) -> bool:
    return document.source.utf8.find(text, document.start, document.end) >= 0


def _under_general_fields(obj: Object, component: Component, every: list[Component]) -> Component:
    """A schema does not say if a nested field replaces a general one, so it starts from that."""
    general = next((each for each in every if each.workload.component == ""), component)
    if general is component or component.workload.spec.get("containers"):
        return component
    defaults = {slot.field: slot.read(obj) for slot in general.slots}
    slots: tuple[Slot, ...] = tuple(
        replace(s, default=defaults.get(s.field)) for s in component.slots
    )
    workload = replace(component.workload, spec=read_spec(obj, slots, component.workload.spec))
    return replace(component, workload=workload, slots=slots)
