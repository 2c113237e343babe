"""Move a Deployment by a rolling restart. It is one write, so an interruption leaves no mess."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final

from podplace.audit.fixing.budgets import Budget
from podplace.audit.fixing.moves import BlockedError, StalledError
from podplace.audit.fixing.waiting import attempts
from podplace.kinds.rollout import read_rollout
from podplace.results import Object, count_of
from podplace.sources.cluster import Client, resources

_RESTARTED_AT: Final = "kubectl.kubernetes.io/restartedAt"


async def why_not_restart(
    client: Client, deployment: Object, claims: Sequence[str], budgets: Sequence[Budget]
) -> str | None:
    spec, namespace = deployment["spec"], deployment["metadata"]["namespace"]
    if not _has_one_revision(deployment):
        raise BlockedError("a rollout is under way or waiting; try again once it has ended")
    if spec.get("paused"):
        return "it is paused"
    rollout = read_rollout(spec, spec["replicas"])
    if not rollout.surge:
        return "its strategy does not surge"
    # A rollout asks no disruption budget, so it must stay within them by itself.
    if rollout.unavailable >= spec["replicas"]:
        return "its maxUnavailable would let every replica go down"
    for budget in budgets:
        if rollout.unavailable > budget.allowed:
            return f"its maxUnavailable would break {budget}"
    for name in claims:
        claim = await client.find(resources.CLAIMS, name, namespace)
        if claim and not {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"]):
            return f"claim {name} cannot be on two nodes at once"
    return None


async def restart(client: Client, deployment: Object, timeout: float) -> None:
    name, namespace = deployment["metadata"]["name"], deployment["metadata"]["namespace"]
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
