"""The rules by which a pod picks other pods: pod affinity, anti-affinity and spread."""

from collections.abc import Iterator, Mapping
from typing import Final, Self

from msgspec import Struct

from podplace.kube.keys import PREFERRED, REQUIRED
from podplace.kube.terms import NEVER, Expression, Term, as_text, read_label_selector
from podplace.results import Object

SPREAD_DEFAULTS: Final = {
    "maxSkew": None,
    "minDomains": 1,
    "nodeAffinityPolicy": "Honor",
    "nodeTaintsPolicy": "Ignore",
}
"""The settings that are neither a constraint's key nor its selector."""


class PodSelector(Struct, frozen=True, cache_hash=True):
    """Pods with these labels, in one of `namespaces` or in one that `namespace_labels` picks."""

    labels: Term
    namespaces: tuple[str, ...]
    namespace_labels: Term | None = None
    is_across_namespaces: bool = False

    def exact_labels(self) -> Iterator[tuple[str, str]]:
        """Those that every pod which it selects has, by which such pods can be looked up."""
        return (
            (e.key, e.values[0]) for e in self.labels if e.operator == "In" and len(e.values) == 1
        )

    def __str__(self) -> str:
        if NEVER in self.labels:
            return "no pod (there is no labelSelector)"
        return f"pods with {', '.join(map(str, self.labels))}" if self.labels else "any pod"


class PodTerm(Struct, frozen=True, cache_hash=True):
    """`weight` is what it adds to a node's score: negative for anti-affinity.

    An affinity that `is_assumed` is to pods that cannot be seen, and counts as met.
    """

    selector: PodSelector
    topology_key: str
    weight: int = 0
    is_assumed: bool = False

    @classmethod
    def of(cls, term: Object, namespace: str, labels: Mapping[str, str], weight: int = 0) -> Self:
        names = tuple(map(as_text, term.get("namespaces") or ()))
        if term.get("namespaceSelector") is None:
            selector = PodSelector(
                _read_selector(term, labels), names or (namespace,), None, bool(names)
            )
        else:
            picked = read_label_selector(term["namespaceSelector"] or {})
            selector = PodSelector(_read_selector(term, labels), names, picked, True)
        return cls(selector, as_text(term.get("topologyKey")), weight)


class Spread(Struct, frozen=True):
    selector: PodSelector
    topology_key: str
    max_skew: int
    min_domains: int
    honors_affinity: bool
    honors_taints: bool

    @classmethod
    def of(cls, constraint: Object, namespace: str, labels: Mapping[str, str]) -> Self:
        settings = {name: constraint.get(name) or value for name, value in SPREAD_DEFAULTS.items()}
        return cls(
            PodSelector(_read_selector(constraint, labels), (namespace,)),
            as_text(constraint.get("topologyKey")),
            int(settings["maxSkew"] or 1),
            int(settings["minDomains"] or 1),
            settings["nodeAffinityPolicy"] == "Honor",
            settings["nodeTaintsPolicy"] == "Honor",
        )


def read_pod_terms(
    spec: Object, field: str, namespace: str, labels: Mapping[str, str]
) -> tuple[PodTerm, ...]:
    """The required terms of `podAffinity` or `podAntiAffinity`."""
    terms = ((spec.get("affinity") or {}).get(field) or {}).get(REQUIRED)
    return tuple(PodTerm.of(term or {}, namespace, labels) for term in terms) if terms else ()


def read_preferred_pod_terms(
    spec: Object, namespace: str, labels: Mapping[str, str]
) -> tuple[PodTerm, ...]:
    return tuple(
        PodTerm.of(each.get("podAffinityTerm") or {}, namespace, labels, sign * weight_of(each))
        for field, sign in (("podAffinity", 1), ("podAntiAffinity", -1))
        for each in ((spec.get("affinity") or {}).get(field) or {}).get(PREFERRED) or ()
        if each
    )


def weight_of(preferred: Object) -> int:
    return int(preferred.get("weight") or 0)


def read_spread(
    spec: Object, when_unsatisfiable: str, namespace: str, labels: Mapping[str, str]
) -> tuple[Spread, ...]:
    return tuple(
        Spread.of(constraint, namespace, labels)
        for constraint in spec.get("topologySpreadConstraints") or ()
        if constraint and constraint.get("whenUnsatisfiable") == when_unsatisfiable
    )


def spread_key(constraint: Object) -> tuple[str, str]:
    """A pod may have only one constraint with each key."""
    return as_text(constraint.get("topologyKey")), as_text(constraint.get("whenUnsatisfiable"))


def spread_settings_differ(wanted: Object, actual: Object) -> bool:
    """Whether `actual` has another value for a setting that `wanted` states."""
    return any(
        wanted[setting] != (actual.get(setting) or default)
        for setting, default in SPREAD_DEFAULTS.items()
        if setting in wanted
    )


def describe_spread(constraint: Object) -> str:
    topology_key, when_unsatisfiable = spread_key(constraint)
    settings = (f"{name} {constraint[name]}" for name in SPREAD_DEFAULTS if constraint.get(name))
    return f"spread over {topology_key} with {', '.join((when_unsatisfiable, *settings))}"


def _read_selector(holder: Object, labels: Mapping[str, str]) -> Term:
    """With the pod's own values of the label keys, as the API server adds them."""
    term = read_label_selector(holder.get("labelSelector"))
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        for key in holder.get(field) or ():
            if key in labels:
                term += (Expression(key, operator, (labels[key],)),)
    return tuple(dict.fromkeys(term))
