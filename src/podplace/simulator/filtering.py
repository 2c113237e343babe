"""Put one pod through every rule. Unlike the scheduler, do not stop at a node's first failure."""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

from podplace.kube.keys import NAMESPACE_NAME_LABEL
from podplace.kube.requirements import NodeRequirements
from podplace.kube.tolerations import Toleration
from podplace.simulator.nodes import NodeSet
from podplace.simulator.pod import Pod
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules import cordon, node_affinity, node_name, taints, volumes
from podplace.simulator.rules.base import Attempt, Filter
from podplace.simulator.rules.host_ports import HostPortsFilter
from podplace.simulator.rules.pod_affinity import PodAffinityFilter
from podplace.simulator.rules.pod_anti_affinity import AntiAffinityFilter, reject_for_others
from podplace.simulator.rules.resources import ResourcesFilter
from podplace.simulator.rules.spread import SpreadFilter
from podplace.simulator.running import RunningPod
from podplace.simulator.snapshot import Snapshot


class Fit(Struct, frozen=True):
    """The pod can land on `nodes`; every other node is in a rejection.

    `eligible` is where its placement alone lets it go, whatever is running there.
    """

    nodes: NodeSet
    eligible: NodeSet
    rejections: tuple[Rejection, ...]
    unchecked: tuple[str, ...] = ()

    def reasons(self, nodes: NodeSet) -> list[str]:
        """Every reason that holds for one of these nodes."""
        return [rejection.message for rejection in self.rejections if rejection.nodes & nodes]


class Filtering:
    """The rules' state for one pod, to which replicas can be added."""

    def __init__(self, attempt: Attempt) -> None:
        pod = attempt.pod
        self.attempt = attempt
        self._placement = fit_placement(attempt.snapshot, pod)
        self._fixed: list[Rejection] = []
        self.resources = ResourcesFilter(attempt)
        self.between_pods: list[Filter] = [HostPortsFilter(attempt)] if pod.host_ports else []
        if pod.refusal:
            self._fixed.append(Rejection(Rule.ADMISSION, attempt.snapshot.nodes.all, pod.refusal))
        if pod.claims:
            self._fixed += volumes.reject(attempt, pod.claims)
            self.between_pods += volumes.sole_use_filters(attempt)
        if not pod.node_name:  # Only the scheduler knows these rules, and it would not be asked.
            self._fixed += reject_for_others(attempt)
            self.between_pods += [PodAffinityFilter(attempt)] if pod.affinity else []
            self.between_pods += [AntiAffinityFilter(attempt)] if pod.anti_affinity else []
            self.between_pods += [SpreadFilter(attempt, spread) for spread in pod.spread]
        self._possible = without(self._placement.nodes, self._fixed)

    def open_nodes(self) -> NodeSet:
        blocked = self.resources.blocked
        for each in self.between_pods:
            blocked |= each.blocked
        return self._possible & ~blocked if blocked else self._possible

    def add(self, index: int) -> None:
        self.resources.add(index)
        for each in self.between_pods:
            each.add(index)

    def fit(self) -> Fit:
        changing = (each.rejections() for each in self.between_pods)
        others = chain(self.resources.rejections(), *changing, self._fixed)
        rejections = self._placement.rejections + tuple(each for each in others if each.nodes)
        unchecked = self.attempt.pod.unchecked + tuple(_unchecked(self.attempt))
        return Fit(self.open_nodes(), self._placement.nodes, rejections, unchecked)


def fit_pod(snapshot: Snapshot, pod: Pod, replaced: frozenset[RunningPod] = frozenset()) -> Fit:
    """Where one more such pod can land, once the `replaced` pods have gone."""
    return Filtering(Attempt(snapshot, pod, replaced)).fit()


def fit_placement(snapshot: Snapshot, pod: Pod) -> Fit:
    """By name, cordon, taints and node affinity alone. Pods with one placement share the work."""
    return snapshot.remember(_fit_placement, pod.node_name, pod.requirements, pod.tolerations)


def _fit_placement(
    snapshot: Snapshot,
    name: str,
    requirements: NodeRequirements,
    tolerations: tuple[Toleration, ...],
) -> Fit:
    every = chain(
        node_name.reject(snapshot, name),
        node_affinity.reject(snapshot, requirements),
        taints.reject(snapshot, tolerations, is_bound=bool(name)),
        () if name else cordon.reject(snapshot, tolerations),
    )
    rejections = tuple(rejection for rejection in every if rejection.nodes)
    nodes = without(snapshot.nodes.all, rejections)
    return Fit(nodes, nodes, rejections)


def without(nodes: NodeSet, rejections: Iterable[Rejection]) -> NodeSet:
    for rejection in rejections:
        nodes &= ~rejection.nodes
    return nodes


def _unchecked(attempt: Attempt) -> Iterator[str]:
    snapshot, pod = attempt.snapshot, attempt.pod
    yield from volumes.unchecked(attempt, pod.claims)
    if not snapshot.knows_pods:
        needing_pods = (
            ("host ports", pod.host_ports),
            ("pod affinity", pod.affinity),
            ("pod anti-affinity", pod.anti_affinity),
            ("spread", pod.spread),
        )
        for rule, is_used in needing_pods:
            if is_used:
                yield f"{rule} against other pods: the snapshot has none"
    elif not snapshot.namespace_labels and any(
        expression.key != NAMESPACE_NAME_LABEL
        for term in pod.affinity + pod.anti_affinity
        for expression in term.selector.namespace_labels or ()
    ):
        yield "a namespaceSelector: the snapshot has no namespaces"
