"""Read from a kind's schema where it keeps placement, and whether it may make pods at all."""

import re
from collections.abc import Iterator
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import replace

from podplace.kinds.adapter import EACH, AdapterPods
from podplace.kube.keys import AFFINITY_PARTS, PLACEMENT_FIELDS, REQUIRED
from podplace.results import Object

# Sections that only wrap a pod's settings. Creating any other might switch a component on.
_WRAPPER: Final = re.compile(
    r"spec|pod|template|(node|pod)?(scheduling|placement)|podspec|podconfig|podoptions"
    r"|\w*podtemplate(spec)?",
    re.I,
)
_NOT_PODS: Final = ("volumes", "volumeClaimTemplate", "volumeClaimTemplates")
_SUFFIX: Final = re.compile(
    r"_?(node_?selectors?|tolerations|(node_?)?affinity|(topology_?)?spread(_?constraints)?)$", re.I
)
_SELECTOR_NAME: Final = re.compile(r"node_?selectors?$", re.I)
# Names under which a kind describes pods, or other objects that it installs.
_SIGN_OF_PODS: Final = re.compile(
    r"\w*(images?|replicas|replica_?count|containers|tolerations|pod_?template\w*|pod_?spec"
    r"|deployments?|stateful_?sets?|daemon_?sets?|charts?|manifests?|job_?template)"
    r"|affinity|node_?selector|helm\w*|package|runtime|kustomiz\w+|workload|job|pods",
    re.I,
)
# Names that are a sign only if the schema lets anything at all go under them.
_SIGN_IF_OPEN: Final = re.compile(r"spec|\w*(templates?|resources?|objects?|values)", re.I)
_BESIDE_SPEC: Final = ("apiVersion", "kind", "metadata", "status")

Trail = tuple[tuple[str, Object], ...]
"""The names and schemas on the way down from `spec`."""


class Discovery(Struct, frozen=True):
    """What a schema shows. With no `pods`, the kind may still make some that it cannot place."""

    pods: list[AdapterPods]
    may_make_pods: bool


def read_schema(schema: Object) -> Discovery:
    pods = discover(schema)
    own = {k: v for k, v in _properties_of(schema).items() if k not in _BESIDE_SPEC}
    is_open = "spec" not in own and (not _properties_of(schema) or _takes_anything(schema))
    signs = {name for each in own.items() for name in _signs_of_pods(*each)}
    only_tolerations = [each.fields for each in pods] == [{"tolerations": "tolerations"}]
    if only_tolerations and signs <= {"tolerations"}:
        # Nothing else speaks of pods, so these are likely granted to others, as a queue's are.
        pods = []
    return Discovery(pods, bool(pods or signs or is_open))


def discover(schema: Object) -> list[AdapterPods]:
    """The adapter that the schema suggests. Its paths start at `spec`."""
    spec = _properties_of(schema).get("spec", {})
    found: dict[str, AdapterPods] = {}
    for pods in _walk((("spec", spec),)):
        name = pods.name
        while name in found:  # A section and the wrapper inside it both have placement.
            name = f"{name}.{pods.under or pods.template or 'pod'}".removeprefix(".")
        found[name] = replace(pods, name=name)
    return list(found.values())


def _signs_of_pods(name: str, schema: Object) -> Iterator[str]:
    properties = _properties_of(schema)
    is_undescribed = not properties and schema.get("type", "object") == "object"
    if (
        _SIGN_OF_PODS.fullmatch(name)
        or {"requests", "limits"} <= properties.keys()
        or (_SIGN_IF_OPEN.fullmatch(name) and (_takes_anything(schema) or is_undescribed))
    ):
        yield name
    for each in properties.items():
        yield from _signs_of_pods(*each)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from _signs_of_pods(name, schema[key])


def _takes_anything(schema: Object) -> bool:
    return bool(schema.get("x-kubernetes-preserve-unknown-fields"))


def _walk(trail: Trail) -> Iterator[AdapterPods]:
    schema = trail[-1][1]
    groups: dict[str, dict[str, str]] = {}
    children = {}
    for name, each in _properties_of(schema).items():
        if not re.fullmatch(r"[\w-]+", name) or name in _NOT_PODS:
            continue
        if field := _field_of(name, each):
            groups.setdefault(_prefix_of(name, field), {}).setdefault(field, name)
        elif name.lower().endswith("affinity"):  # The operator's own type, around Kubernetes'.
            for part, inner in _properties_of(each).items():
                if field := _field_of(part, inner):
                    own = groups.setdefault(_prefix_of(name, "affinity"), {})
                    own.setdefault(field, f"{name}.{part}")
        else:
            children[name] = each
    for prefix, fields in groups.items():
        # A selector alone may well pick nodes for something other than a pod.
        if fields.keys() & {"tolerations", "affinity", "nodeAffinity"} or (
            "nodeSelector" in fields and _has_requests(schema)
        ):
            yield _pods(trail, prefix, fields)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            children[EACH] = schema[key]
    for child in children.items():
        yield from _walk((*trail, child))


def _has_requests(schema: Object) -> bool:
    return "requests" in _properties_of(_properties_of(schema).get("resources"))


def _pods(trail: Trail, prefix: str, fields: dict[str, str]) -> AdapterPods:
    names = [name for name, _ in trail[1:]]
    cut = len(names)
    while cut and _WRAPPER.fullmatch(names[cut - 1]):
        cut -= 1
    at, under = names[:cut], names[cut:]
    name = ".".join(filter(None, [*(step for step in at if step != EACH), prefix]))
    if "affinity" in fields:
        fields = {f: own for f, own in fields.items() if f == "affinity" or "Affinity" not in f}
    schema = trail[-1][1]
    spellings = {field: _spellings(schema, own) for field, own in fields.items()}
    found = AdapterPods(name=name, fields=spellings, defaults=_defaults(schema, fields))
    if under[-1:] == ["spec"] and "containers" in (schema.get("required") or ()):
        return replace(found, at=".".join(at), template=".".join(under[:-1]))
    # A wrapper that needs more than placement, or whose default would go, counts only if there.
    needs_more = [
        index
        for index in range(cut + 1, len(trail))
        if trail[index][1].get("required") or trail[index][1].get("default")
    ]
    if needs_more:
        at, under = names[: needs_more[-1]], names[needs_more[-1] :]
    return replace(found, at=".".join(at), under=".".join(under))


def _spellings(schema: Object, name: str) -> str | list[str]:
    """Kubernetes' own first. EMQX keeps a deprecated `toleRations`, which counts if it is set."""
    alike = [each for each in _properties_of(schema) if each.lower() == name.lower()]
    return sorted(alike, key=lambda each: each not in PLACEMENT_FIELDS) if alike[1:] else name


def _defaults(schema: Object, fields: dict[str, str]) -> Object:
    """The API server fills these in only while the field is unset."""
    own = _properties_of(schema)
    defaults = {field: own.get(name, {}).get("default") for field, name in fields.items()}
    return {field: value for field, value in defaults.items() if value}


def _properties_of(schema: Any) -> dict[str, Object]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(properties, dict):
        return {}
    return {name: each for name, each in properties.items() if isinstance(each, dict)}


def _field_of(name: str, schema: Object) -> str | None:
    """A map of strings could be anything, so there the name decides. So it does with no schema."""
    properties, items = _properties_of(schema), _properties_of(schema.get("items"))
    if {"key", "operator", "effect"} <= items.keys():
        return "tolerations"
    if {"maxSkew", "topologyKey"} <= items.keys():
        # A cut-down schema, or one from before Kubernetes 1.25, refuses what the merge writes.
        is_partial = "whenUnsatisfiable" in items and "nodeTaintsPolicy" not in items
        return None if is_partial else "topologySpreadConstraints"
    if properties.keys() == set(AFFINITY_PARTS):
        return "affinity"
    if "nodeSelectorTerms" in _properties_of(properties.get(REQUIRED)):
        return "nodeAffinity"
    if "topologyKey" in _properties_of(properties.get(REQUIRED, {}).get("items")):
        return "podAntiAffinity" if "anti" in name.lower() else "podAffinity"
    values = schema.get("additionalProperties")
    if isinstance(values, dict) and values.get("type") == "string":
        return "nodeSelector" if _SELECTOR_NAME.search(name) else None
    return name if name in PLACEMENT_FIELDS and _is_open(name, schema) else None


def _prefix_of(name: str, field: str) -> str:
    """`web` of `webTolerations`: the fields of one component have the same."""
    if field in ("podAffinity", "podAntiAffinity") or not _SUFFIX.search(name):
        return ""
    prefix = _SUFFIX.sub("", name)
    return "" if prefix == "pod" else prefix


def _is_open(name: str, schema: Any) -> bool:
    if name in ("tolerations", "topologySpreadConstraints"):
        schema = schema.get("items") if schema.get("type") == "array" else None
    return (
        isinstance(schema, dict)
        and _takes_anything(schema)
        and schema.get("type", "object") == "object"
        and not _properties_of(schema)
    )
