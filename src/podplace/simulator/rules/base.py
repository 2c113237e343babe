"""What the rules have in common."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from msgspec import Struct

from podplace.simulator.nodes import NodeSet
from podplace.simulator.pod import Pod
from podplace.simulator.pod_terms import PodSelector
from podplace.simulator.rejection import Rejection
from podplace.simulator.running import RunningPod
from podplace.simulator.snapshot import Snapshot


class Attempt(Struct, frozen=True):
    """A pod that looks for a node, in a cluster from which the `replaced` pods have gone."""

    snapshot: Snapshot
    pod: Pod
    replaced: frozenset[RunningPod]

    def staying(self, pods: Sequence[RunningPod]) -> Sequence[RunningPod]:
        return [pod for pod in pods if pod not in self.replaced] if self.replaced else pods

    def selected_by(self, selector: PodSelector) -> Sequence[RunningPod]:
        return self.staying(self.snapshot.pods.selected_by(selector))

    def selects_itself(self, selector: PodSelector) -> bool:
        return self.snapshot.pods.selects(selector, self.pod.namespace, self.pod.labels)

    def domains_of(self, pods: Sequence[RunningPod], topology_key: str) -> NodeSet:
        """The nodes that share a topology domain with one of the pods."""
        nodes, found = self.snapshot.nodes, 0
        for name in {pod.node for pod in pods}:
            found |= nodes.domain_of(nodes.index_of[name], topology_key)
        return found


class Filter(Protocol):
    """A rule whose answer changes as replicas land. `blocked` is the nodes of its rejections."""

    @property
    def blocked(self) -> NodeSet: ...

    def rejections(self) -> Iterator[Rejection]: ...

    def add(self, index: int) -> None:
        """One more replica is on the node at `index`."""
