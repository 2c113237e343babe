"""Required pod affinity."""

from collections.abc import Iterator

from podplace.simulator.nodes import NodeSet
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules.base import Attempt
from podplace.simulator.running import RunningPod


def companions(attempt: Attempt) -> list[RunningPod]:
    """The scheduler counts only the pods that match every term at once."""
    first, *others = attempt.pod.affinity
    selects = attempt.snapshot.pods.selects
    return [
        pod
        for pod in attempt.selected_by(first.selector)
        if all(selects(term.selector, pod.namespace, pod.labels) for term in others)
    ]


class PodAffinityFilter:
    def __init__(self, attempt: Attempt) -> None:
        self._nodes = attempt.snapshot.nodes
        self._terms = attempt.pod.affinity
        pods = companions(attempt)
        self._near = [attempt.domains_of(pods, term.topology_key) for term in self._terms]
        self._attracts_itself = all(attempt.selects_itself(each.selector) for each in self._terms)
        # The first of a series of pods that want each other may start anywhere. So may a pod
        # whose companions cannot be seen, which `fit_pod` lists as unchecked.
        self._is_free = not any(self._near) and (
            self._attracts_itself or not attempt.snapshot.knows_pods
        )

    @property
    def blocked(self) -> NodeSet:
        nodes = 0
        for rejection in self.rejections():
            nodes |= rejection.nodes
        return nodes

    def rejections(self) -> Iterator[Rejection]:
        for term, near in zip(self._terms, self._near, strict=True):
            key = term.topology_key
            labelled = self._nodes.labelled(key)
            message = f"pod affinity needs the label {key}, which the node lacks"
            yield Rejection(Rule.POD_AFFINITY, self._nodes.all & ~labelled, message, key)
            if not self._is_free:
                message = f"pod affinity needs {term.selector} in the same {key}"
                yield Rejection(Rule.POD_AFFINITY, labelled & ~near, message, key)

    def add(self, index: int) -> None:
        if self._attracts_itself:
            self._is_free = False
            for position, term in enumerate(self._terms):
                self._near[position] |= self._nodes.domain_of(index, term.topology_key)
