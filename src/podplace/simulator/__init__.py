"""Where the scheduler would let a pod land, and why not elsewhere. No I/O."""

from podplace.simulator.filtering import Fit, fit_pod
from podplace.simulator.nodes import NodeSet
from podplace.simulator.pod import Pod, read_pod
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.replicas import Room, place_replicas
from podplace.simulator.running import RunningPod
from podplace.simulator.snapshot import SNAPSHOT_KINDS, Snapshot, SnapshotBuilder

__all__ = [
    "SNAPSHOT_KINDS",
    "Fit",
    "NodeSet",
    "Pod",
    "Rejection",
    "Room",
    "Rule",
    "RunningPod",
    "Snapshot",
    "SnapshotBuilder",
    "fit_pod",
    "place_replicas",
    "read_pod",
]
