"""A policy's placement once the shorthands are expanded, with the origin of each part."""

import re
from functools import cached_property
from typing import Final

from msgspec import Struct

from podplace.kube.keys import OS_LABEL, OS_LABELS, PREFERRED
from podplace.kube.pod_terms import describe_spread
from podplace.kube.requirements import NodeRequirements
from podplace.kube.terms import Expression, Term, describe_terms, read_label_selector, read_term
from podplace.kube.tolerations import Toleration
from podplace.results import FieldPath, Object, format_path

PER_NAMESPACE: Final = "poolPerNamespace"
OPEN_VALUE: Final = "<namespace>"
"""Stands for the value of a `poolPerNamespace` until the namespace is known. No label has it."""
ARCHITECTURE_KEY: Final = re.compile(r"(.*[/.-])?arch(itecture)?", re.I)
"""`kubernetes.io/arch`, with which GKE taints its Arm nodes, and the keys that people make up."""


class Origin(Struct, frozen=True):
    """The policy, and the field in its spec, that asked for something."""

    policy: str
    path: FieldPath

    def __str__(self) -> str:
        return f"policy {self.policy} ({format_path(self.path)})"


class Requirement(Struct, frozen=True):
    """All that a policy requires of one label. An affinity of several terms counts as one key."""

    keys: tuple[str, ...]
    nodes: NodeRequirements
    origins: tuple[Origin, ...]

    @property
    def policy(self) -> str:
        return self.origins[0].policy

    def __str__(self) -> str:
        return describe_terms(self.nodes.alternatives())


class ListItem(Struct, frozen=True):
    """One item for the list at `path` in a pod's spec."""

    path: FieldPath
    value: Object
    origin: Origin


class Removal(Struct, frozen=True):
    key: str
    origin: Origin


class Placement(Struct, frozen=True, dict=True):
    """`requirements` are in the order in which they are tried."""

    requirements: tuple[Requirement, ...] = ()
    tolerations: tuple[ListItem, ...] = ()
    affinity_terms: tuple[ListItem, ...] = ()
    spread: tuple[ListItem, ...] = ()
    removed_labels: tuple[Removal, ...] = ()
    removed_tolerations: tuple[Removal, ...] = ()

    @cached_property
    def required_os(self) -> Term:
        required: Term = ()
        for requirement in self.requirements:
            if len(requirement.keys) == 1 and requirement.keys[0] in OS_LABELS:
                first, *others = map(on_os, requirement.nodes.alternatives())
                required += () if others else first
        return required

    @cached_property
    def selects_architecture(self) -> bool:
        keys = (key for each in self.requirements for key in each.keys)
        return any(map(ARCHITECTURE_KEY.fullmatch, keys))


def on_os(term: Term) -> Term:
    """What a term says of the OS, under either of its labels."""
    return tuple([Expression(OS_LABEL, e.operator, e.values) for e in term if e.key in OS_LABELS])


def is_per_namespace(part: Requirement | ListItem) -> bool:
    origin = part.origins[0] if isinstance(part, Requirement) else part.origin
    return origin.path[-1] == PER_NAMESPACE


def field_of(part: Requirement | ListItem | Removal) -> str:
    """The field of the pod that the part goes into."""
    if isinstance(part, Requirement):
        return "nodeSelector" if part.nodes.selector else "nodeAffinity"
    if isinstance(part, Removal):
        return "remove"
    return str(part.path[1] if part.path[0] == "affinity" else part.path[0])


def describe(part: Requirement | ListItem | Removal) -> str:
    if isinstance(part, Requirement):
        return str(part)
    if isinstance(part, Removal):
        return part.key
    match field_of(part):
        case "tolerations":
            return str(Toleration.of(part.value))
        case "topologySpreadConstraints":
            return describe_spread(part.value)
        case "nodeAffinity":
            text = describe_terms([read_term(part.value["preference"])])
        case _:
            text = _describe_pods(part.value.get("podAffinityTerm", part.value))
    return f"prefer {text} (weight {part.value['weight']})" if part.path[-1] == PREFERRED else text


def _describe_pods(term: Object) -> str:
    selector = term.get("labelSelector")
    labels = describe_terms([read_label_selector(selector)]) if selector else ""
    pods = f"pods with {labels}" if labels else "no pods" if selector is None else "all pods"
    return f"{pods}, by {term['topologyKey']}"
