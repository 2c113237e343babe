"""Requests against what is left of a node's allocatable resources."""

from collections import Counter
from collections.abc import Iterator

from podplace.kube.resources import ONE, Resources, format_quantity
from podplace.simulator.nodes import NodeSet
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules.base import Attempt
from podplace.simulator.snapshot import Snapshot


class ResourcesFilter:
    def __init__(self, attempt: Attempt) -> None:
        self._snapshot = snapshot = attempt.snapshot
        self._requests = attempt.pod.requests
        self._gained: dict[int, Resources] = {}
        self._short = {name: snapshot.free(name).below(n) for name, n in self._requests.items()}
        for pod in attempt.replaced:
            self._change(snapshot.nodes.index_of[pod.node], pod.requests, 1)

    @property
    def blocked(self) -> NodeSet:
        nodes = 0
        for short in self._short.values():
            nodes |= short
        return nodes

    def rejections(self) -> Iterator[Rejection]:
        for name, short in self._short.items():
            if short:
                yield from self._snapshot.remember(_describe, name, self._requests[name], short)

    def add(self, index: int) -> None:
        self._change(index, self._requests, -1)

    def free(self, index: int, name: str) -> int | None:
        amount = self._snapshot.free(name).of_node[index]
        return None if amount is None else amount + self._gained.get(index, {}).get(name, 0)

    def room(self, index: int) -> int | None:
        """How many replicas the node has resources for. None if its size is unknown."""
        counts = []
        for name, request in self._requests.items():
            if (free := self.free(index, name)) is None:
                return None
            counts.append(max(free, 0) // request)
        return min(counts)

    def _change(self, index: int, amounts: Resources, sign: int) -> None:
        gained = self._gained.setdefault(index, Counter())
        bit = 1 << index
        for name, request in self._requests.items():
            gained[name] += sign * amounts.get(name, 0)
            free = self._snapshot.free(name).of_node[index]
            if free is None:
                continue
            if free + gained[name] < request:
                self._short[name] |= bit
            elif self._short[name] & bit:
                self._short[name] ^= bit


def _describe(snapshot: Snapshot, name: str, request: int, short: NodeSet) -> list[Rejection]:
    if name == "pods":
        return [Rejection(Rule.RESOURCES, short, "the node is at its limit of pods", name)]
    allocatable = snapshot.allocatable(name)
    too_small = short & allocatable.below(request)
    without = too_small & allocatable.below(1 if name == "cpu" else ONE)
    asks = f"requests {format_quantity(name, request)} {name}"
    reasons = (
        (without, f"{asks}, and the node has none"),
        (too_small & ~without, f"{asks}, more than the node has in all"),
        (short & ~too_small, f"{asks}, more than the node has free"),
    )
    return [Rejection(Rule.RESOURCES, nodes, text, name) for nodes, text in reasons if nodes]
