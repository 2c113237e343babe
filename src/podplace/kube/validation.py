"""What the API server refuses in a workload's own placement and requests."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Final, Literal

import msgspec

from podplace.decoding import Model, decode
from podplace.kube import schema
from podplace.kube.formats import ObjectName
from podplace.kube.keys import AFFINITY_PARTS, PLACEMENT_FIELDS
from podplace.kube.pod_terms import spread_key
from podplace.kube.resources import ONE, containers_of, is_extended, limits_of, requests_of
from podplace.results import FieldPath, Object, Problem, format_path

_PLACEMENT_NAMES: Final = (*PLACEMENT_FIELDS, *AFFINITY_PARTS, "nodeName", "priorityClassName")
_MISSPELLINGS: Final = {
    "nodeSelectors": "nodeSelector",
    "nodeselector": "nodeSelector",
    "toleration": "tolerations",
    "topologySpreadConstraint": "topologySpreadConstraints",
}
_OWN_RESOURCES: Final = ("cpu", "memory", "ephemeral-storage")
_ANY_TERM: Final = {"matchExpressions": [{"key": "any", "operator": "Exists"}]}


class _PodOS(Model, frozen=True):
    name: Literal["linux", "windows"]


class _PodPlacement(Model, frozen=True):
    node_name: ObjectName | None = None
    os: _PodOS | None = None
    node_selector: schema.Labels | None = None
    tolerations: list[schema.PolicyToleration] | None = None
    affinity: schema.Affinity | None = None
    topology_spread_constraints: list[schema.SpreadConstraint] | None = None


def placement_problems(spec: Object) -> tuple[Problem, ...]:
    """With paths that start at the spec."""
    fields = {name: spec.get(name) for name in (*PLACEMENT_FIELDS, "os")}
    fields["nodeName"] = None if spec.get("nodeName") == "" else spec.get("nodeName")
    return _placement_problems(msgspec.json.encode(fields))


@lru_cache(maxsize=1024)
def _placement_problems(text: bytes) -> tuple[Problem, ...]:
    fields = _as_a_policy_would(msgspec.json.decode(text))
    problems = decode(_PodPlacement, fields, lambda _: None)[1]
    if not problems:
        keys = [spread_key(each) for each in fields.get("topologySpreadConstraints") or ()]
        problems = [
            Problem("repeats a topologyKey and whenUnsatisfiable", (PLACEMENT_FIELDS[3], index))
            for index, key in enumerate(keys)
            if key in keys[:index]
        ]
    return tuple(problems)


def _as_a_policy_would(value: Any, field: str = "") -> Any:
    """The schema is a policy's, which is stricter. This rewrites what only a pod may have."""
    if isinstance(value, list):
        if field == "nodeSelectorTerms" and value:
            terms = (_as_a_policy_would(term or {}) for term in value[:64])
            return [term if any(term.values()) else _ANY_TERM for term in terms]
        return [_as_a_policy_would("" if v is None and field == "values" else v) for v in value]
    if not isinstance(value, dict):
        return value
    if field in ("nodeSelector", "matchLabels"):
        return {key: "" if each is None else each for key, each in value.items()}
    if value.get("operator") in ("Gt", "Lt") and len(value.get("values") or ()) == 1:
        value = {**value, "operator": "In"}  # Only the scheduler needs it to be a number.
    if "weight" in value and "podAffinityTerm" not in value:
        value = {**value, "preference": value.get("preference") or {}}
    return {key: _as_a_policy_would(each, key) for key, each in value.items() if each is not None}


def resource_problems(spec: Object) -> Iterator[Problem]:
    for path, container in containers_of(spec):
        limits = limits_of(container, path)
        for name, request in requests_of(container, path).items():
            at = (*path, "resources", "requests", name)
            if not (name in _OWN_RESOURCES or name.startswith("hugepages-") or "/" in name):
                known = ", ".join(_OWN_RESOURCES)
                yield Problem(f"a resource is {known}, or has a domain like nvidia.com/gpu", at)
            elif is_extended(name) and request % ONE:
                yield Problem("needs a whole number", at)
            elif request > limits.get(name, request):
                yield Problem("the request is above its limit", at)
            elif (is_extended(name) or name.startswith("hugepages-")) and (
                limits.get(name) != request
            ):
                yield Problem("needs a limit of the same amount", at)


def misplaced_fields(obj: Object, spec_path: FieldPath) -> Iterator[Problem]:
    """Placement that is written above a pod's spec, or a level below it, and so does nothing."""
    holder, holders = obj, list[tuple[FieldPath, Object]]()
    for depth, step in enumerate(spec_path):
        holders.append((spec_path[:depth], holder))
        if isinstance(metadata := holder.get("metadata"), dict):
            holders.append(((*spec_path[:depth], "metadata"), metadata))
        holder = holder[str(step)]
    for name in (each for each in holder if each not in PLACEMENT_FIELDS):
        if isinstance(value := holder[name], dict):
            holders.append(((*spec_path, name), value))
        elif isinstance(value, list):
            items = (((*spec_path, name, index), each) for index, each in enumerate(value))
            holders += ((at, each) for at, each in items if isinstance(each, dict))
    wrong = [(at, name) for at, each in holders for name in _PLACEMENT_NAMES if each.get(name)]
    wrong += ((spec_path, name) for name in (*AFFINITY_PARTS, *_MISSPELLINGS) if holder.get(name))
    for at, name in wrong:
        right = ("affinity", name) if name in AFFINITY_PARTS else (_MISSPELLINGS.get(name, name),)
        message = "kubectl refuses this unknown field, and Helm drops it: it belongs at"
        yield Problem(f"{message} {format_path(spec_path + right)}", (*at, name))
