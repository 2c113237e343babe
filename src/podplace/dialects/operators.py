"""The placement in a Knative operator's resource or an AWX resource, as a policy."""

from podplace.dialects.imported import Imported, by_workload
from podplace.edits import value_at
from podplace.kinds.adapter import shipped_adapters
from podplace.kinds.components import components_of
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.kube.objects import POD_SPEC, require_shape
from podplace.kube.terms import as_text
from podplace.results import Object


def import_knative(obj: Object, name: str) -> Imported:
    placements: dict[tuple[str, ...], Object] = {}
    for field in ("deployments", "workloads"):  # In the order in which the operator applies them.
        entries = value_at(obj, ("spec", field))
        require_shape(entries, [POD_SPEC | {"name": str}], ("spec", field))
        for entry in filter(None, entries or ()):
            own = as_text(entry.get("name"))
            glob = f"{own}*" if own.endswith("-") else own  # A Job goes by its generateName.
            placement = {each: entry[each] for each in PLACEMENT_FIELDS if entry.get(each)}
            placements.setdefault((glob,), {}).update(placement)
    note = "the operator puts each field in place of the one it ships, and a policy adds to that"
    return Imported({name: by_workload(placements)}, [note])


def import_awx(obj: Object, name: str) -> Imported:
    group = obj["apiVersion"].partition("/")[0]
    adapter = shipped_adapters(group)[group, obj["kind"]]
    names = {
        "web": (f"{name}-web",),
        "task": (f"{name}-task", f"{name}-migration-*"),
        "postgres": (f"{name}-postgres-*",),
        "": (name,),
    }
    components = components_of(obj, "spec", adapter.pods, None)
    placements = {names[each.workload.component or ""]: each.workload.spec for each in components}
    return Imported({name: by_workload(placements)})
