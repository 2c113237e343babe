"""Move a Deployment by a rolling restart. It is one write, so an interruption leaves no mess."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final

from podplace.audit.verdicts import AuditedPod
from podplace.fix.evictions import attempts
from podplace.fix.results import BlockedError, StalledError
from podplace.kinds.controllers import Controller
from podplace.kube.limits import Budget
from podplace.results import Object, count_of
from podplace.simulator.cluster import Cluster
from podplace.simulator.filters.volumes import disks_for_one_node
from podplace.sources.cluster import Client, resources

_RESTARTED_AT: Final = "kubectl.kubernetes.io/restartedAt"


def why_not_restart(
    cluster: Cluster, deployment: Object, strays: Sequence[AuditedPod], budgets: Sequence[Budget]
) -> str | None:
    spec, pod = deployment["spec"], strays[0].pod
    if not any(each.pod.node for each in strays):
        return "its pods are Pending"
    if not _has_one_revision(deployment):
        raise BlockedError("a rollout is under way or waiting; try again once it has ended")
    if spec.get("paused"):
        return "it is paused"
    strategy = Controller.of("Deployment", spec).strategy(spec["replicas"])
    if not strategy.surge:
        return "its strategy does not surge"
    # A rollout asks no disruption budget, so it must stay within them by itself.
    if strategy.unavailable >= spec["replicas"]:
        return "its maxUnavailable would let every replica go down"
    for budget in budgets:
        if strategy.unavailable > max(cluster.snapshot.spare_pods(pod.namespace, budget), 0):
            return f"its maxUnavailable would break {budget}"
    for name, _ in disks_for_one_node(cluster, pod):
        return f"claim {name} cannot be on two nodes at once"
    return None


async def restart(client: Client, namespace: str, name: str, timeout: float) -> None:
    annotations = {_RESTARTED_AT: datetime.now(UTC).isoformat()}
    patch = {"spec": {"template": {"metadata": {"annotations": annotations}}}}
    await client.patch(resources.DEPLOYMENTS, name, namespace, patch)
    async for _ in attempts(timeout):
        deployment = await client.get(resources.DEPLOYMENTS, name, namespace)
        available = deployment["status"].get("availableReplicas", 0)
        if _has_one_revision(deployment) and available >= deployment["spec"]["replicas"]:
            return
    raise StalledError(
        f"its rollout did not end within {timeout:g} s, and goes on by itself, with "
        f"{count_of(available, 'pod')} available: see "
        f"`kubectl -n {namespace} rollout status deployment/{name}`"
    )


def _has_one_revision(deployment: Object) -> bool:
    status = deployment.get("status") or {}
    is_seen = status.get("observedGeneration", 0) >= deployment["metadata"]["generation"]
    return bool(is_seen and status.get("updatedReplicas", 0) == status.get("replicas", 0) > 0)
