"""Find the pods of a kind that has no adapter: by the schema in its CRD, or by their shape."""

import re
from collections.abc import Iterator
from typing import Any, Final

from podplace.kinds.adapter import AFFINITY_PARTS, EACH, AdapterPods
from podplace.kube.keys import PLACEMENT_FIELDS, REQUIRED
from podplace.results import FieldPath, Object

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
_CONTAINER_NAME: Final = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
# What is below these describes other objects' pods, as in a Kyverno rule.
_DESCRIBING: Final = re.compile(r"patch|pattern|mutate|validate|match", re.I)

Trail = tuple[tuple[str, Object], ...]
"""The names and schemas on the way down from `spec`."""


def discover(schema: Object) -> list[AdapterPods]:
    """The adapter that the schema suggests. Its paths start at `spec`."""
    spec = _properties_of(schema).get("spec", {})
    return list(_walk((("spec", spec),)))


def _walk(trail: Trail) -> Iterator[AdapterPods]:
    schema = trail[-1][1]
    groups: dict[str, dict[str, str]] = {}
    children = {}
    for name, each in _properties_of(schema).items():
        if not re.fullmatch(r"[\w-]+", name) or name in _NOT_PODS:
            continue
        if field := _field_of(name, each):
            groups.setdefault(_prefix_of(name, field), {}).setdefault(field, name)
        elif name == "affinity":  # A type of the operator's own, around Kubernetes' fields.
            for part, inner in _properties_of(each).items():
                if field := _field_of(part, inner):
                    groups.setdefault("", {}).setdefault(field, f"{name}.{part}")
        else:
            children[name] = each
    for prefix, fields in groups.items():
        # A selector alone may well pick nodes for something other than a pod.
        if fields.keys() & {"tolerations", "affinity", "nodeAffinity"}:
            yield _pods(trail, prefix, fields)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            children[EACH] = schema[key]
    for child in children.items():
        yield from _walk((*trail, child))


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
    if under[-1:] == ["spec"] and "containers" in (schema.get("required") or ()):
        return AdapterPods(
            name=name, at=".".join(at), template=".".join(under[:-1]), fields=dict(fields)
        )
    needs_more = [i for i in range(cut + 1, len(trail)) if under and trail[i][1].get("required")]
    if needs_more:  # It cannot be made with placement alone, so it counts only if it is there.
        at, under = names[: needs_more[-1]], names[needs_more[-1] :]
    return AdapterPods(name=name, at=".".join(at), under=".".join(under), fields=dict(fields))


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
        return "topologySpreadConstraints"
    if "nodeAffinity" in properties and properties.keys() <= set(AFFINITY_PARTS):
        return "affinity"
    if "nodeSelectorTerms" in _properties_of(properties.get(REQUIRED)):
        return "nodeAffinity"
    if "topologyKey" in _properties_of(properties.get(REQUIRED, {}).get("items")):
        return "podAntiAffinity" if "anti" in name.lower() else "podAffinity"
    values = schema.get("additionalProperties")
    if isinstance(values, dict) and values.get("type") == "string":
        return "nodeSelector" if re.search(r"node_?selectors?$", name, re.I) else None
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
        and bool(schema.get("x-kubernetes-preserve-unknown-fields"))
        and schema.get("type", "object") == "object"
        and not _properties_of(schema)
    )


def template_paths(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    """The full pod templates in an object whose schema is unknown or silent."""
    if isinstance(value, dict) and len(path) > 1 and _is_template(value):
        yield path
    elif isinstance(value, dict):
        for key, each in value.items():
            if isinstance(each, dict | list) and not _DESCRIBING.search(key):
                yield from template_paths(each, (*path, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from template_paths(each, (*path, index))


def _is_template(value: dict[str, Any]) -> bool:
    spec = value.get("spec")
    containers = spec.get("containers") if isinstance(spec, dict) else None
    return (
        value.keys() <= {"metadata", "spec"}
        and isinstance(containers, list)
        and bool(containers)
        and all(
            isinstance(each, dict) and _CONTAINER_NAME.fullmatch(str(each.get("name", "")))
            for each in containers
        )
    )
