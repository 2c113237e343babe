"""The nodes of a cluster, indexed so that a rule is evaluated once for each class of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress
from typing import Final, Self, TypeAlias, TypeVar

from msgspec import Struct

from podplace.kube.objects import METADATA, labels_of, require_shape
from podplace.kube.requirements import NodeRequirements
from podplace.kube.resources import Resources, read_resources, round_up
from podplace.kube.terms import Expression, Term, as_text
from podplace.kube.tolerations import Taint
from podplace.results import InputError, Object, Problem

NodeSet: TypeAlias = int
"""Bit `n` stands for the node at index `n`."""

T = TypeVar("T")

TAINTS_SHAPE: Final = [{"key": str, "value": str, "effect": str}]
_SHAPE: Final = {
    "metadata": METADATA,
    "spec": {"taints": TAINTS_SHAPE},
    "status": {"allocatable": {}, "capacity": {}},
}
_DIGITS_AS_FLAGS: Final = bytes.maketrans(b"01", b"\0\1")


def select(items: Iterable[T], nodes: NodeSet) -> Iterator[T]:
    """Of one item for each node, those of these nodes."""
    return compress(items, bin(nodes)[:1:-1].encode().translate(_DIGITS_AS_FLAGS))


def first_index(nodes: NodeSet) -> int:
    return (nodes & -nodes).bit_length() - 1


def indexes(nodes: NodeSet) -> Iterator[int]:
    return select(range(nodes.bit_length()), nodes)


def read_taints(taints: list[Object] | None) -> tuple[Taint, ...]:
    """Those that keep pods off. `PreferNoSchedule` only lowers a node's score."""
    every = (Taint.of(taint or {}) for taint in taints or ())
    return tuple(taint for taint in every if taint.effect in ("NoSchedule", "NoExecute"))


class Node(Struct, frozen=True):
    """`allocatable` is None for a node written by hand with no status."""

    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    is_cordoned: bool
    allocatable: Resources | None

    @classmethod
    def of(cls, node: Object) -> Self:
        require_shape(node, _SHAPE, ())
        if not (name := as_text((node.get("metadata") or {}).get("name"))):
            raise InputError(Problem("a Node needs a name", ("metadata", "name")))
        spec, status = node.get("spec") or {}, node.get("status") or {}
        field = "allocatable" if status.get("allocatable") else "capacity"
        return cls(
            name,
            labels_of(node),
            read_taints(spec.get("taints")),
            as_text(spec.get("unschedulable")) == "true",
            round_up(read_resources(status.get(field), ("status", field))) or None,
        )


class Nodes:
    """In order of name."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.items: Sequence[Node] = sorted(nodes, key=lambda node: node.name)
        self.index_of = {node.name: index for index, node in enumerate(self.items)}
        self.all: NodeSet = (1 << len(self.items)) - 1
        self.cordoned: NodeSet = 0
        self.tainted: dict[Taint, NodeSet] = defaultdict(int)
        for index, node in enumerate(self.items):
            self.cordoned |= node.is_cordoned << index
            for taint in node.taints:
                self.tainted[taint] |= 1 << index
        self.domains = cache(self._domains)
        self.matching = cache(self._matching)

    def __len__(self) -> int:
        return len(self.items)

    def names(self, nodes: NodeSet) -> list[str]:
        return list(select(self.index_of, nodes))

    def named(self, names: Iterable[str]) -> NodeSet:
        return sum(1 << self.index_of[name] for name in self.index_of.keys() & names)

    def labelled(self, key: str) -> NodeSet:
        return self.matching(Expression(key, "Exists"))

    def domain_of(self, index: int, key: str) -> NodeSet:
        """The nodes that share this node's value of a label. None do if it lacks the label."""
        value = self.items[index].labels.get(key)
        return 0 if value is None else self.domains(key)[value]

    def matching_term(self, term: Term) -> NodeSet:
        nodes = self.all
        for expression in term:
            nodes &= self.matching(expression)
        return nodes

    def satisfying(self, requirements: NodeRequirements) -> NodeSet:
        nodes = self.all if requirements.terms is None else 0
        for term in requirements.terms or ():
            nodes |= self.matching_term(term)
        return nodes & self.matching_term(requirements.selector)

    def _domains(self, key: str) -> dict[str, NodeSet]:
        """The nodes that have each value of a label."""
        domains: dict[str, NodeSet] = {}
        for index, node in enumerate(self.items):
            if (value := node.labels.get(key)) is not None:
                domains[value] = domains.get(value, 0) | 1 << index
        return domains

    def _matching(self, expression: Expression) -> NodeSet:
        if expression.operator == "NotIn" and expression.values:
            opposite = Expression(expression.key, "In", expression.values, expression.is_field)
            return self.all & ~self.matching(opposite)
        if expression.is_field:
            return self.named(expression.values) if expression.operator == "In" else 0
        domains = self.domains(expression.key)
        if expression.operator == "DoesNotExist":
            return self.all & ~self.labelled(expression.key)
        values = domains.keys() & expression.values if expression.operator == "In" else domains
        return sum(domains[value] for value in values if expression.accepts(value))
