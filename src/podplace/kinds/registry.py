"""The one registry of custom kinds: each object is known, discovered or unknown.

The first of these that has the kind decides: the user's adapters, the shipped ones, `known.yaml`,
the user's CRDs, and the shipped index. Full pod templates count wherever there is no adapter.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Final, NamedTuple

from msgspec.structs import replace

from podplace.documents import Document
from podplace.kinds import index, known
from podplace.kinds.adapter import AdapterSpec, load_adapters, shipped_adapters
from podplace.kinds.builtin import custom_group, is_builtin_without_pods, why_not_a_workload
from podplace.kinds.components import Component, components_of, leaders_of
from podplace.kinds.crds import Crds
from podplace.kinds.discovered import discovered_components
from podplace.kinds.discovery import Discovery, read_schema
from podplace.kinds.findings import ABSENT_SECTION, DISCOVERED, out_of_reach, unknown_kind
from podplace.kinds.shapes import wrapped_objects
from podplace.kinds.workload import Workload
from podplace.kube.owners import Identity
from podplace.kube.readability import controller_of
from podplace.results import Finding, Object, Severity, format_path, join_words

# Such a kind often starts pods, though its schema has nothing to say of them.
_NAMED_FOR_PODS: Final = re.compile(r"(job|backup|restore|broker|cluster|deployment)$", re.I)
_BY_DISCOVERY: Final = Finding(
    Severity.NOTE,
    DISCOVERED,
    "it has no adapter, so a field that is written may replace a default of the operator's",
)


class Examination(NamedTuple):
    """With neither components nor findings, the object's adapter found no pods in it."""

    components: list[Component]
    findings: list[Finding]


class Registry:
    def __init__(self, crds: Crds, adapters: Sequence[Document], use_shipped: bool) -> None:
        self._crds, self._own, self._use_shipped = crds, load_adapters(adapters), use_shipped
        self._discovery = cache(self._discover)
        self.makes_no_pods = cache(self._makes_no_pods)

    def adapter(self, api_version: str, kind: str) -> AdapterSpec | None:
        return self._adapters(custom_group(api_version, kind) or "", kind).get(kind)

    def examine(self, obj: Object, default_namespace: str | None, for_check: bool) -> Examination:
        """Raises `InputError`, with paths that start at the object."""
        components, findings = self._examine(obj, default_namespace, for_check)
        if owner := controller_of(obj.get("metadata") or {}):
            reason = f"{owner.get('kind')} {owner.get('name')} controls it, and would undo an edit"
            components = [replace(each, unreachable=reason) for each in components]
        return Examination(components, findings)

    def leaders(self, obj: Object, default_namespace: str | None) -> dict[Identity, Workload]:
        if not (adapter := self.adapter(obj["apiVersion"], obj["kind"])):
            return {}
        return leaders_of(obj, adapter.kinds[obj["kind"]], adapter.pods, default_namespace)

    def _examine(self, obj: Object, default_namespace: str | None, for_check: bool) -> Examination:
        api_version, kind = obj["apiVersion"], obj["kind"]
        if adapter := self.adapter(api_version, kind):
            found = components_of(
                obj, adapter.kinds[kind], adapter.pods, default_namespace, for_check
            )
            return Examination(list(found), [])
        group = custom_group(api_version, kind) or ""
        if reason := self._misspelling(group, kind) or known.why_out_of_reach(group, kind):
            return Examination([], [out_of_reach(reason)])
        discovery = self._discovery(api_version, kind)
        components, absent = discovered_components(
            obj,
            discovery.pods if discovery else [],
            known.daemon_set_sections(group, kind),
            default_namespace,
        )
        findings = list(self._unplaced_inside(obj, components))
        if components:
            findings.append(_BY_DISCOVERY)
        if absent:
            sections = join_words(absent)
            message = f"no section was created for {sections}: any pods of theirs are not placed"
            findings.append(Finding(Severity.NOTE, ABSENT_SECTION, message))
        if not findings and not discovery and (reason := why_not_a_workload(obj)):
            findings.append(out_of_reach(reason))
        if not findings:
            findings.append(unknown_kind(self._may_make_pods(api_version, kind)))
        return Examination(components, findings)

    def _adapters(self, group: str, wanted: str) -> dict[str, AdapterSpec]:
        """Those of a group, among them any whose kind is spelt like the `wanted` one."""
        every = {**(shipped_adapters(group, wanted) if self._use_shipped else {}), **self._own}
        return {kind: adapter for (own, kind), adapter in every.items() if own == group}

    def _makes_no_pods(self, api_version: str, kind: str) -> bool:
        if adapter := self.adapter(api_version, kind):
            return not adapter.pods
        return known.makes_no_pods(custom_group(api_version, kind) or "", kind)

    def _misspelling(self, group: str, kind: str) -> str | None:
        spellings = (each for each in self._adapters(group, kind) if each.lower() == kind.lower())
        return next((f"its operator spells its kind {each}" for each in spellings), None)

    def _discover(self, api_version: str, kind: str) -> Discovery | None:
        group, version = custom_group(api_version, kind) or "", api_version.rpartition("/")[2]
        if (schema := self._crds.schema(group, version, kind)) is not None:
            return read_schema(schema)
        return index.look_up(group, version, kind) if self._use_shipped else None

    def _unplaced_inside(self, obj: Object, components: list[Component]) -> Iterator[Finding]:
        """The objects that it wraps, if they may make pods and no component is theirs."""
        for path, inner in wrapped_objects(obj):
            is_placed = any(each.site.pod[: len(path)] == path for each in components)
            if not is_placed and self._may_make_pods(inner["apiVersion"], inner["kind"]):
                yield out_of_reach(f"it wraps a {inner['kind']} at {format_path(path)}")

    def _may_make_pods(self, api_version: str, kind: str) -> bool:
        if not custom_group(api_version, kind):
            return not is_builtin_without_pods(api_version, kind)
        if self.makes_no_pods(api_version, kind):
            return False
        discovery = None if self.adapter(api_version, kind) else self._discovery(api_version, kind)
        return not discovery or discovery.may_make_pods or bool(_NAMED_FOR_PODS.search(kind))
