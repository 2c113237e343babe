"""Tell from its schema whether a field is one of Kubernetes' placement fields."""

import re
from typing import Any, Final

from podplace.kinds.model import AFFINITY_PARTS
from podplace.kube.keys import PLACEMENT_FIELDS, REQUIRED
from podplace.results import Object

_SUFFIX: Final = re.compile(
    r"_?(node_?selectors?|tolerations|(node_?)?affinity|(topology_?)?spread(_?constraints)?)$", re.I
)


def properties_of(schema: Any) -> dict[str, Object]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(properties, dict):
        return {}
    return {name: each for name, each in properties.items() if isinstance(each, dict)}


def field_of(name: str, schema: Object) -> str | None:
    """A map of strings could be anything, so there the name decides. So it does with no schema."""
    properties, items = properties_of(schema), properties_of(schema.get("items"))
    if {"key", "operator", "effect"} <= items.keys():
        return "tolerations"
    if {"maxSkew", "topologyKey"} <= items.keys():
        return "topologySpreadConstraints"
    if "nodeAffinity" in properties and properties.keys() <= set(AFFINITY_PARTS):
        return "affinity"
    if "nodeSelectorTerms" in properties_of(properties.get(REQUIRED)):
        return "nodeAffinity"
    if "topologyKey" in properties_of(properties.get(REQUIRED, {}).get("items")):
        return "podAntiAffinity" if "anti" in name.lower() else "podAffinity"
    values = schema.get("additionalProperties")
    if isinstance(values, dict) and values.get("type") == "string":
        return "nodeSelector" if re.search(r"node_?selectors?$", name, re.I) else None
    return name if name in PLACEMENT_FIELDS and _is_open(name, schema) else None


def prefix_of(name: str, field: str) -> str:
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
        and not properties_of(schema)
    )
