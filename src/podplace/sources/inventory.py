"""The workloads in a set of inputs, and what the inputs say about their namespaces."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from podplace.documents import Document
from podplace.kinds.builtin import TEMPLATE_PATHS, custom_group, is_builtin_workload, read_builtin
from podplace.kinds.workload import Workload
from podplace.kube.objects import METADATA, group_of, labels_of, require_shape
from podplace.kube.terms import as_text
from podplace.policy.context import Context, SystemNamespaces
from podplace.results import Finding, InputError, Object, Problem, Severity
from podplace.sources.objects import Manifest, find_objects

if TYPE_CHECKING:
    from podplace.kinds.catalog import Catalog
    from podplace.kinds.components import Component

_WORKLOAD_KINDS = {kind: group for group, kind in TEMPLATE_PATHS}


class Kinds(Struct, frozen=True):
    """What is known of custom resources, besides the CRDs that are among the input."""

    crds: Sequence[Document] = ()
    adapters: Sequence[Document] = ()
    use_shipped_adapters: bool = True


class Entry(Struct, frozen=True):
    manifest: Manifest
    workload: Workload
    component: "Component | None" = None


class OutOfReach(Struct, frozen=True):
    """An object that makes pods which its text cannot place."""

    manifest: Manifest
    finding: Finding


class Inventory(Struct, frozen=True):
    entries: list[Entry]
    out_of_reach: list[OutOfReach]
    namespace_labels: dict[str, dict[str, str]]
    system: SystemNamespaces | None = None

    def context_of(self, workload: Workload) -> Context:
        return Context(self.namespace_labels.get(workload.namespace or ""), system=self.system)


def take_inventory(
    documents: Sequence[Document], default_namespace: str | None, kinds: Kinds | None = None
) -> Inventory:
    """The workloads, with the number and the requests of each custom resource's pods."""
    inventory = _read(documents, default_namespace, kinds, for_check=True)
    if any(entry.component for entry in inventory.entries):
        from podplace.kinds.references import follow_references

        entries = inventory.entries
        followed = follow_references([(each.manifest.obj, each.workload) for each in entries])
        entries[:] = [
            Entry(entry.manifest, own, entry.component and replace(entry.component, workload=own))
            for entry, own in zip(entries, followed, strict=True)
            if own
        ]
    return inventory


def list_workloads(
    documents: Sequence[Document], default_namespace: str | None, kinds: Kinds | None = None
) -> Inventory:
    """Only what placing needs, so that a value such as `replicas: ${COUNT}` is no error."""
    return _read(documents, default_namespace, kinds, for_check=False)


def _read(
    documents: Sequence[Document],
    default_namespace: str | None,
    kinds: Kinds | None,
    for_check: bool,
) -> Inventory:
    inventory = Inventory([], [], {})
    problems: list[Problem] = []
    catalog = cache(lambda: _catalog(documents, kinds or Kinds()))
    if kinds and (kinds.adapters or kinds.crds):
        catalog()  # So that a mistake in them shows, needed or not.

    def is_wanted(api_version: str | None, kind: str, document: Document) -> bool:
        if kind in _WORKLOAD_KINDS or (kind == "Namespace" and group_of(api_version) == ""):
            return True
        is_custom = bool(custom_group(api_version, kind))
        return is_custom and catalog().may_make_pods(str(api_version), kind, document)

    def components(obj: Object) -> "list[Component]":
        found = catalog().components(obj, default_namespace, for_check)
        if not found or not for_check:
            return found
        from podplace.kinds.sizes import read_sizes

        return read_sizes(found, catalog().adapter(obj["apiVersion"], obj["kind"]))

    for manifest in find_objects(documents, is_wanted):
        try:
            require_shape(manifest.obj.get("metadata"), METADATA, ("metadata",))
            is_custom = custom_group(manifest.obj.get("apiVersion"), manifest.obj["kind"])
            if is_custom and (found := components(manifest.obj)):
                inventory.entries.extend(Entry(manifest, each.workload, each) for each in found)
            elif not is_custom or manifest.obj["kind"] in _WORKLOAD_KINDS:
                _add(inventory, manifest, default_namespace)
        except InputError as error:
            problems += error.located(manifest.locate).problems
    if problems:
        raise InputError(*problems)
    return inventory


def _catalog(documents: Sequence[Document], kinds: Kinds) -> "Catalog":
    from podplace.kinds.catalog import Catalog  # Most inputs never need it.

    return Catalog(documents, kinds.crds, kinds.adapters, kinds.use_shipped_adapters)


def _add(inventory: Inventory, manifest: Manifest, default_namespace: str | None) -> None:
    obj = manifest.obj
    if obj["kind"] == "Namespace":
        name = as_text((obj.get("metadata") or {}).get("name"))
        inventory.namespace_labels.setdefault(name, {}).update(labels_of(obj))
    elif workload := read_builtin(obj, default_namespace):
        inventory.entries.append(Entry(manifest, workload))
    else:
        if is_builtin_workload(obj.get("apiVersion"), obj["kind"]):
            reason = "it has no pod template"
        else:
            expected = f"{_WORKLOAD_KINDS[obj['kind']]}/v1".removeprefix("/")
            reason = f"its apiVersion is {obj.get('apiVersion') or 'missing'}, not {expected}"
        finding = Finding(Severity.WARNING, "out-of-reach", f"not placed, since {reason}")
        inventory.out_of_reach.append(OutOfReach(manifest, finding))
