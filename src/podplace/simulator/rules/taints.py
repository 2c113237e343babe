"""Taints that the pod does not tolerate."""

from collections.abc import Iterator

from podplace.kube.tolerations import Taint, Toleration
from podplace.simulator.nodes import NodeSet
from podplace.simulator.pod import CORDON_KEY
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.snapshot import Snapshot


def is_tolerated(taint: Taint, tolerations: tuple[Toleration, ...]) -> bool:
    return any(toleration.tolerates(taint) for toleration in tolerations)


def untolerated(snapshot: Snapshot, tolerations: tuple[Toleration, ...]) -> NodeSet:
    found = 0
    for taint, nodes in snapshot.nodes.tainted.items():
        if not is_tolerated(taint, tolerations):
            found |= nodes
    return found


def describe(taint: Taint, tolerations: tuple[Toleration, ...]) -> str:
    near = ", ".join(dict.fromkeys(str(each) for each in tolerations if each.key == taint.key))
    hint = f" (it tolerates {near})" if near and not taint.key.startswith("node.") else ""
    return f"taint {taint} is not tolerated{hint}"


def reject(
    snapshot: Snapshot, tolerations: tuple[Toleration, ...], is_bound: bool
) -> Iterator[Rejection]:
    """A pod that is bound by `nodeName` gets past NoSchedule; the kubelet enforces NoExecute."""
    for taint, nodes in snapshot.nodes.tainted.items():
        if (is_bound and taint.effect != "NoExecute") or is_tolerated(taint, tolerations):
            continue
        if taint == Taint(CORDON_KEY, "", "NoSchedule"):
            nodes &= ~snapshot.nodes.cordoned  # The cordon is the reason, and is given once.
        yield Rejection(Rule.TAINT, nodes, describe(taint, tolerations), taint.key)
