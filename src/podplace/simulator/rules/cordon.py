"""`kubectl cordon`."""

from collections.abc import Iterator
from typing import Final

from podplace.kube.tolerations import Taint, Toleration
from podplace.simulator.pod import CORDON_KEY
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules.taints import is_tolerated
from podplace.simulator.snapshot import Snapshot

_TAINT: Final = Taint(CORDON_KEY, "", "NoSchedule")


def reject(snapshot: Snapshot, tolerations: tuple[Toleration, ...]) -> Iterator[Rejection]:
    if not is_tolerated(_TAINT, tolerations):
        yield Rejection(Rule.CORDON, snapshot.nodes.cordoned, "the node is cordoned", CORDON_KEY)
