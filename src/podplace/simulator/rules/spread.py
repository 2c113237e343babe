"""Topology spread constraints with `DoNotSchedule`."""

from collections import Counter
from collections.abc import Iterator

from podplace.simulator.nodes import NodeSet
from podplace.simulator.pod_terms import Spread
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules.base import Attempt
from podplace.simulator.rules.taints import untolerated
from podplace.simulator.snapshot import Snapshot


class SpreadFilter:
    """One constraint. Only domains with pods are held, since a hostname gives thousands."""

    def __init__(self, attempt: Attempt, spread: Spread) -> None:
        snapshot = attempt.snapshot
        self._nodes = nodes = snapshot.nodes
        self._spread = spread
        self._unlabelled = nodes.all & ~nodes.labelled(spread.topology_key)
        self._counted = _counted_nodes(attempt, spread)
        self._domain_count = snapshot.remember(_count_domains, spread.topology_key, self._counted)
        self._own_weight = int(attempt.selects_itself(spread.selector))
        self._pods_in: dict[str, int] = {}
        self._domains_with: Counter[int] = Counter({0: self._domain_count})
        self._nodes_with: dict[int, NodeSet] = {}
        self._is_counting = bool(spread.selector.labels)  # An empty selector counts no pod.
        if self._is_counting:
            for other in attempt.selected_by(spread.selector):
                if not other.is_terminating:
                    self._count(nodes.index_of[other.node])

    @property
    def blocked(self) -> NodeSet:
        return self._unlabelled | self._crowded()

    def rejections(self) -> Iterator[Rejection]:
        spread, key = self._spread, self._spread.topology_key
        if self._unlabelled:
            message = f"spread needs the label {key}, which the node lacks"
            yield Rejection(Rule.SPREAD, self._unlabelled, message, key)
        if crowded := self._crowded():
            message = (
                f"spread of {spread.selector} over {key} would exceed maxSkew {spread.max_skew}"
            )
            if self._domain_count < spread.min_domains:
                message += f" (minDomains is {spread.min_domains}; there are {self._domain_count})"
            yield Rejection(Rule.SPREAD, crowded, message, key)

    def add(self, index: int) -> None:
        if self._is_counting and self._own_weight:
            self._count(index)

    def _count(self, index: int) -> None:
        if not self._counted >> index & 1:
            return
        key = self._spread.topology_key
        value = self._nodes.items[index].labels[key]
        domain = self._nodes.domains(key)[value]
        before = self._pods_in.get(value, 0)
        self._pods_in[value] = after = before + 1
        self._domains_with[before] -= 1
        self._domains_with[after] += 1
        self._nodes_with[after] = self._nodes_with.get(after, 0) | domain
        if not self._domains_with[before]:
            del self._domains_with[before]

    def _crowded(self) -> NodeSet:
        """`_nodes_with[n]` is the nodes whose domain has at least `n` pods."""
        has_enough_domains = self._domain_count >= self._spread.min_domains
        fewest = min(self._domains_with) if has_enough_domains else 0
        return self._nodes_with.get(fewest + self._spread.max_skew + 1 - self._own_weight, 0)


def _counted_nodes(attempt: Attempt, spread: Spread) -> NodeSet:
    """The nodes whose pods count, and whose domains count even when they are empty."""
    snapshot, pod = attempt.snapshot, attempt.pod
    nodes = snapshot.nodes.all
    for each in pod.spread:
        nodes &= snapshot.nodes.labelled(each.topology_key)
    if spread.honors_affinity:
        nodes &= snapshot.nodes.satisfying(pod.requirements)
    if spread.honors_taints:
        nodes &= ~snapshot.remember(untolerated, pod.tolerations)
    return nodes


def _count_domains(snapshot: Snapshot, key: str, nodes: NodeSet) -> int:
    domains = snapshot.nodes.domains(key)
    if len(domains) == snapshot.nodes.labelled(key).bit_count():  # A node each.
        return nodes.bit_count()
    return sum(1 for domain in domains.values() if domain & nodes)
