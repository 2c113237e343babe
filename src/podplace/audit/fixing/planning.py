"""Choose how to move one workload's strays, or say why they stay."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from msgspec.structs import replace

from podplace.audit.auditing import Audited
from podplace.audit.evaluation import WorkloadKey
from podplace.audit.fixing.budgets import Budget, budgets_of
from podplace.audit.fixing.moves import BlockedError, Method, Move
from podplace.audit.fixing.rehearsal import nowhere_to_go, rehearse
from podplace.audit.fixing.restarting import why_not_restart
from podplace.audit.judging import Case
from podplace.audit.owners import OWNER_RESOURCES
from podplace.audit.results import FAILING, Verdict
from podplace.results import Object, count_of, join_words
from podplace.simulator import NodeSet, Pod, Snapshot, fit_pod, place_replicas
from podplace.simulator.new_nodes import grow
from podplace.sources.cluster import Client, resources

_LEFT_KINDS: Final = {
    "DaemonSet": "a DaemonSet's pods follow its template: `kubectl rollout restart` it",
    "Job": "a running Job would lose its work",
}


class Plan(NamedTuple):
    move: Move
    strays: Sequence[Case] = ()
    deployment: Object | None = None


class Planner:
    def __init__(self, client: Client, audited: Audited, allow_downtime: bool) -> None:
        self._client, self._audited, self._allow_downtime = client, audited, allow_downtime

    def failing(self) -> list[WorkloadKey]:
        workloads = self._audited.audit.workloads
        return [(w.namespace, w.kind, w.name) for w in workloads if w.verdict in FAILING]

    async def plan(self, key: WorkloadKey, snapshot: Snapshot) -> Plan:
        namespace, kind, name = key
        cases = self._audited.evaluation.cases[key]
        strays = [case for case in cases if case.result and case.result.verdict in FAILING]
        move = Move(kind, namespace, name, [case.pod.name for case in strays], Method.LEAVE)
        try:
            for case in strays:
                _require_movable(case)
            return await self._plan(move, strays, snapshot)
        except BlockedError as error:
            return Plan(replace(move, reason=str(error)))

    async def _plan(self, move: Move, strays: list[Case], snapshot: Snapshot) -> Plan:
        first = strays[0]
        owner = await owner_of(self._client, first)
        pod = await rehearse(self._client, first, owner, snapshot)
        budgets = await budgets_of(self._client, move.namespace, first.pod.labels)
        why_evict = None
        if deployment := await self._deployment_of(first):
            why_evict = await self._why_not_restart(deployment, strays, pod, budgets, snapshot)
        if deployment and not why_evict:
            nodes = _room_for_rollout(snapshot, pod, first, deployment)
            warnings = self._missing_agents(snapshot, nodes)
            return Plan(replace(move, method=Method.RESTART, warnings=warnings), strays, deployment)
        try:
            downtime = tuple(self._downtime(strays, budgets))
        except BlockedError as error:
            raise BlockedError(f"{why_evict}, and {error}" if why_evict else str(error)) from None
        nodes = await self._room_after_eviction(snapshot, pod, strays, owner)
        warnings = downtime + _waiting_update(owner, strays) + self._missing_agents(snapshot, nodes)
        return Plan(replace(move, method=Method.EVICT, reason=why_evict, warnings=warnings), strays)

    async def _deployment_of(self, case: Case) -> Object | None:
        parent = case.owner.parent if case.owner else None
        if not parent or (parent.api_version, parent.kind) != ("apps/v1", "Deployment"):
            return None
        return await self._client.find(resources.DEPLOYMENTS, parent.name, case.group.namespace)

    async def _why_not_restart(
        self,
        deployment: Object,
        strays: list[Case],
        pod: Pod,
        budgets: list[Budget],
        snapshot: Snapshot,
    ) -> str | None:
        if not any(case.pod.node for case in strays):
            return "its pods are Pending"
        on_nodes = self._audited.evaluation.on_nodes
        own = snapshot.pods.of_workload(pod.namespace, strays[0].subject.identities)
        if on_nodes is not None and any(each.node not in on_nodes for each in own):
            return "a restart would also move its pods on other nodes"
        if reason := await why_not_restart(self._client, deployment, pod.claims, budgets):
            return reason
        has_room = fit_pod(snapshot, pod).nodes or not fit_pod(snapshot, pod, own).nodes
        return None if has_room else "it has no room to surge"

    def _downtime(self, strays: list[Case], budgets: list[Budget]) -> Iterator[str]:
        """What evicting would cost. Raises `BlockedError` if that is not allowed."""
        if not any(case.pod.is_ready for case in strays):
            return
        if len(budgets) > 1:
            names = join_words(list(map(str, budgets)))
            raise BlockedError(f"Kubernetes evicts no pod that has several budgets: {names}")
        if blocking := [str(budget) for budget in budgets if budget.never_allows]:
            raise BlockedError(f"{join_words(blocking)} allows no eviction")
        groups = self._audited.evaluation.state.pods.groups
        if sum(pod.is_ready for group in {c.group for c in strays} for pod in groups[group]) == 1:
            if not self._allow_downtime:
                raise BlockedError("evicting its last ready replica needs --allow-downtime")
            yield "it will be down until its replacement is ready"

    async def _room_after_eviction(
        self, snapshot: Snapshot, pod: Pod, strays: list[Case], owner: Object
    ) -> NodeSet:
        namespace = strays[0].group.namespace
        replaced = snapshot.pods.named(namespace, *(case.pod.name for case in strays))
        claims = []
        if owner["spec"].get("volumeClaimTemplates"):
            claims = [(await rehearse(self._client, c, owner, snapshot)).claims for c in strays]
            pod = replace(pod, claims=())
        room = place_replicas(snapshot, pod, len(strays), replaced, claims)
        if room.stuck:
            raise nowhere_to_go(snapshot, room.stuck, "a replacement")
        return room.fit.nodes

    def _missing_agents(self, snapshot: Snapshot, nodes: NodeSet) -> tuple[str, ...]:
        return tuple(
            f"DaemonSet {agent.namespace}/{agent.name} has no pod on "
            f"{count_of(bare.bit_count(), 'node')} where it may land"
            for agent in self._audited.audit.missing_agents
            if (bare := nodes & snapshot.nodes.named(agent.nodes))
        )


async def owner_of(client: Client, case: Case) -> Object:
    reference = case.group.owner
    assert reference
    resource = OWNER_RESOURCES[reference.api_version, reference.kind]
    owner = await client.find(resource, reference.name, case.group.namespace)
    if not owner or owner["metadata"]["uid"] != reference.uid:
        raise BlockedError(f"its {reference.kind} is gone")
    return owner


def _require_movable(case: Case) -> None:
    reference = case.group.owner
    if case.pod.is_mirror:
        raise BlockedError("a mirror pod is placed by the file on its node")
    if not reference:
        raise BlockedError("nothing would replace a bare pod")
    if reference.kind in _LEFT_KINDS:
        raise BlockedError(_LEFT_KINDS[reference.kind])
    if not case.owner:
        raise BlockedError(f"it is not known whether its {reference.kind} would replace it")
    if case.result and case.result.verdict is Verdict.REFUSED:
        raise BlockedError(case.result.reasons[0])


def _waiting_update(owner: Object, strays: list[Case]) -> tuple[str, ...]:
    """A StatefulSet that updates `OnDelete` makes each replacement from its newest template."""
    if (owner["spec"].get("updateStrategy") or {}).get("type") != "OnDelete":
        return ()
    newest = (owner.get("status") or {}).get("updateRevision")
    if all(case.pod.labels.get("controller-revision-hash") == newest for case in strays):
        return ()
    return ("its replacements will also take the template change that is waiting for a deletion",)


def _room_for_rollout(snapshot: Snapshot, pod: Pod, case: Case, deployment: Object) -> NodeSet:
    own = snapshot.pods.of_workload(pod.namespace, case.subject.identities)
    replicas = deployment["spec"]["replicas"]
    room = place_replicas(snapshot, pod, replicas, own)
    if room.stuck and not grow(snapshot, pod, room.stuck, replicas - room.placed, ()).takes_all:
        raise nowhere_to_go(snapshot, room.stuck, "a replacement")
    return room.fit.nodes
