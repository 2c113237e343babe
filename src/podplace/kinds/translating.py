"""Say a placement with only the fields that a kind has."""

from collections.abc import Collection
from typing import NamedTuple

from podplace.kinds.model import AFFINITY_PARTS
from podplace.kinds.paths import Path, value_at, with_value
from podplace.kube.keys import PREFERRED, REQUIRED, REQUIRED_TERMS_PATH
from podplace.kube.logic import additions
from podplace.kube.requirements import NodeRequirements, required_terms
from podplace.kube.terms import extend_term, read_term
from podplace.results import Object

_PARTS: dict[str, tuple[str, Path]] = {
    "nodeSelector": ("nodeSelector", ("nodeSelector",)),
    "tolerations": ("tolerations", ("tolerations",)),
    "required node affinity": ("nodeAffinity", ("affinity", "nodeAffinity", REQUIRED)),
    "preferred node affinity": ("nodeAffinity", ("affinity", "nodeAffinity", PREFERRED)),
    "pod affinity": ("podAffinity", ("affinity", "podAffinity")),
    "pod anti-affinity": ("podAntiAffinity", ("affinity", "podAntiAffinity")),
    "topology spread": ("topologySpreadConstraints", ("topologySpreadConstraints",)),
}


class Translation(NamedTuple):
    """`lost` names the parts that are not in `spec`, since no field can carry them."""

    spec: Object
    lost: list[str]


def translate(own: Object, wanted: Object, fields: Collection[str]) -> Translation:
    """With no place for the tolerations nothing changes: the rest would strand the pod."""
    has = {*fields, *(AFFINITY_PARTS if "affinity" in fields else ())}
    spec = wanted
    if "nodeAffinity" in has and "nodeSelector" not in has:
        spec = _selector_as_affinity(own, wanted)
    elif "nodeSelector" in has and "nodeAffinity" not in has:
        spec = _affinity_as_selector(own, wanted)
    lost = []
    for name, (field, path) in _PARTS.items():
        if field not in has and (value_at(spec, path) or None) != (value_at(own, path) or None):
            lost.append(name)
            spec = with_value(spec, path, value_at(own, path))
    return Translation(own if "tolerations" in lost else spec, lost)


def _selector_as_affinity(own: Object, wanted: Object) -> Object:
    fixed = NodeRequirements.of(own).selector
    selector = tuple(each for each in NodeRequirements.of(wanted).selector if each not in fixed)
    if not selector or not set(fixed) <= set(NodeRequirements.of(wanted).selector):
        return wanted
    if (terms := required_terms(wanted)) is None:
        terms = [extend_term({}, selector)]
    else:
        terms = [
            extend_term(term, added)
            for term in terms
            for added in additions(read_term(term), [selector])
        ] or terms
    spec: Object = with_value(wanted, REQUIRED_TERMS_PATH, terms)
    return with_value(spec, ("nodeSelector",), own.get("nodeSelector")) or {}


def _affinity_as_selector(own: Object, wanted: Object) -> Object:
    """Only one term of single values can be said so."""
    alternatives = NodeRequirements.of(wanted).alternatives()
    if required_terms(own) is not None or required_terms(wanted) is None or len(alternatives) != 1:
        return wanted
    term = alternatives[0]
    exact = {e.key: e.values[0] for e in term if e.operator == "In" and len(e.values) == 1}
    if any(e.is_field or e.key not in exact for e in term):
        return wanted
    spec: Object = with_value(wanted, ("affinity", "nodeAffinity", REQUIRED), None)
    return {**spec, "nodeSelector": exact | (wanted.get("nodeSelector") or {})}
