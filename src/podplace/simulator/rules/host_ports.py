"""Host ports that another pod holds."""

from collections.abc import Iterator

from podplace.simulator.nodes import NodeSet
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules.base import Attempt


class HostPortsFilter:
    def __init__(self, attempt: Attempt) -> None:
        snapshot = attempt.snapshot
        self.blocked: NodeSet = 0
        self._taken = {}
        for port in attempt.pod.host_ports:
            holders = attempt.staying(snapshot.pods.by_port.get(port.number, ()))
            self._taken[port] = snapshot.nodes.named(
                pod.node for pod in holders if any(map(port.clashes_with, pod.host_ports))
            )
            self.blocked |= self._taken[port]

    def rejections(self) -> Iterator[Rejection]:
        for port, nodes in self._taken.items():
            yield Rejection(Rule.HOST_PORT, nodes, f"host port {port} is taken", str(port.number))

    def add(self, index: int) -> None:
        self.blocked |= 1 << index
        for port in self._taken:
            self._taken[port] |= 1 << index
