"""Required pod anti-affinity: the pod's own, and that of the pods already there."""

from collections.abc import Iterator

from podplace.simulator.nodes import NodeSet
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules.base import Attempt


class AntiAffinityFilter:
    def __init__(self, attempt: Attempt) -> None:
        self._nodes = attempt.snapshot.nodes
        terms = attempt.pod.anti_affinity
        self._near = {
            term: attempt.domains_of(attempt.selected_by(term.selector), term.topology_key)
            for term in terms
        }
        self._against_itself = [term for term in terms if attempt.selects_itself(term.selector)]
        self.blocked: NodeSet = 0
        for nodes in self._near.values():
            self.blocked |= nodes

    def rejections(self) -> Iterator[Rejection]:
        for term, nodes in self._near.items():
            if nodes:
                key = term.topology_key
                message = f"pod anti-affinity keeps it from {term.selector} in the same {key}"
                yield Rejection(Rule.POD_ANTI_AFFINITY, nodes, message, key)

    def add(self, index: int) -> None:
        for term in self._against_itself:
            domain = self._nodes.domain_of(index, term.topology_key)
            self._near[term] |= domain
            self.blocked |= domain


def reject_for_others(attempt: Attempt) -> Iterator[Rejection]:
    pod = attempt.pod
    for term, holders in attempt.snapshot.pods.repelling(pod.namespace, pod.labels):
        if staying := attempt.staying(holders):
            key, (kind, name) = term.topology_key, staying[0].identities[0]
            message = (
                f"the anti-affinity of {kind} {staying[0].namespace}/{name} "
                f"keeps {term.selector} out of its {key}"
            )
            yield Rejection(Rule.POD_ANTI_AFFINITY, attempt.domains_of(staying, key), message, key)
