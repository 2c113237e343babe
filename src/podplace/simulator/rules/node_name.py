"""`spec.nodeName`."""

from collections.abc import Iterator

from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.snapshot import Snapshot


def reject(snapshot: Snapshot, node_name: str) -> Iterator[Rejection]:
    if node_name:
        others = snapshot.nodes.all & ~snapshot.nodes.named([node_name])
        yield Rejection(Rule.NODE_NAME, others, f"nodeName is {node_name}", node_name)
