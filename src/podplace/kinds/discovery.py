"""Write the adapter for a kind that has none, from its CRD's schema."""

import re
from collections.abc import Iterator
from typing import Final

from podplace.kinds.model import Pods
from podplace.kinds.paths import EACH
from podplace.kinds.shapes import field_of, prefix_of, properties_of
from podplace.results import Object

# Sections that only wrap a pod's settings. Creating any other might switch a component on.
_WRAPPER: Final = re.compile(
    r"spec|pod|template|(node|pod)?(scheduling|placement)|podspec|podconfig|podoptions"
    r"|\w*podtemplate(spec)?",
    re.I,
)
_NOT_PODS: Final = ("volumes", "volumeClaimTemplate", "volumeClaimTemplates")

Trail = tuple[tuple[str, Object], ...]
"""The names and schemas on the way down from `spec`."""


def discover(schema: Object) -> list[Pods]:
    """Paths start at `spec`."""
    spec = properties_of(schema).get("spec", {})
    return list(_walk((("spec", spec),)))


def _walk(trail: Trail) -> Iterator[Pods]:
    schema = trail[-1][1]
    groups: dict[str, dict[str, str]] = {}
    children = {}
    for name, each in properties_of(schema).items():
        if not re.fullmatch(r"[\w-]+", name) or name in _NOT_PODS:
            continue
        if field := field_of(name, each):
            groups.setdefault(prefix_of(name, field), {}).setdefault(field, name)
        elif name == "affinity":  # A type of the operator's own, around Kubernetes' fields.
            for part, inner in properties_of(each).items():
                if field := field_of(part, inner):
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


def _pods(trail: Trail, prefix: str, fields: dict[str, str]) -> Pods:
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
        return Pods(name=name, at=".".join(at), template=".".join(under[:-1]), fields=dict(fields))
    needs_more = [i for i in range(cut + 1, len(trail)) if under and trail[i][1].get("required")]
    if needs_more:  # It cannot be made with placement alone, so it counts only if it is there.
        at, under = names[: needs_more[-1]], names[needs_more[-1] :]
    return Pods(name=name, at=".".join(at), under=".".join(under), fields=dict(fields))
