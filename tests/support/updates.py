"""Updates of a workload that has a pod on each of two nodes, and whether each can finish."""

from tests.support.checking import apart, updated
from tests.support.deployments import requesting
from tests.support.objects import node, pod_spec_of, workload

NODES = [node("n1", cpu="4"), node("n2", cpu="4")]
_PORT = [{"name": "main", "image": "a", "ports": [{"containerPort": 80, "hostPort": 80}]}]


def _update(kind, finishes, change=None, **spec):
    before = workload(kind, replicas=2, **spec)
    return before, updated(before, **change or {}), finishes


def _by_revision():
    before = workload(replicas=2, affinity=apart())
    for terms in pod_spec_of(before)["affinity"]["podAntiAffinity"].values():
        terms[0]["matchLabelKeys"] = ["pod-template-hash"]
    return before, updated(before), True


def _too_large(kind):
    before = workload(kind, replicas=2, containers=requesting(cpu="1"))
    return before, workload(kind, replicas=2, containers=requesting(cpu="5")), False


_BIG = {"containers": requesting(cpu="3")}
_ONE_DOWN = {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}
_SURGING = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}
UPDATES = {
    "room to surge": _update("Deployment", True, containers=requesting(cpu="2")),
    "no room to surge": _update("Deployment", False, **_BIG),
    "no room, but one may go": _update("Deployment", True, _ONE_DOWN, **_BIG),
    "kept apart on every node": _update("Deployment", False, affinity=apart()),
    "kept apart by revision": _by_revision(),
    "a host port": _update("Deployment", False, containers=_PORT),
    "a StatefulSet with no room": _update("StatefulSet", True, **_BIG),
    "a StatefulSet that outgrows its nodes": _too_large("StatefulSet"),
    "a DaemonSet with a host port": _update("DaemonSet", True, containers=_PORT),
    "a surging DaemonSet with a host port": _update("DaemonSet", False, _SURGING, containers=_PORT),
    "a surging DaemonSet with room": _update("DaemonSet", True, _SURGING),
    "a DaemonSet that outgrows its nodes": _too_large("DaemonSet"),
}
