"""Choose how to move each workload's strays, or say why they stay."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from msgspec.structs import replace

from podplace.audit.replacements import Replacements
from podplace.audit.results import PodVerdict
from podplace.audit.verdicts import AuditedPod
from podplace.audit.workloads import Evaluation, WorkloadKey
from podplace.fix.dry_runs import require_placement
from podplace.fix.restarts import why_not_restart
from podplace.fix.results import BlockedError, Method, Move
from podplace.kinds.controllers import ONE_BY_ONE, Controller
from podplace.kube.limits import Budget
from podplace.kube.owners import Identity
from podplace.kube.pod import Owner
from podplace.results import Object, count_of, join_words
from podplace.simulator.cluster import Cluster
from podplace.simulator.filters.placement import fit_placement
from podplace.simulator.rollouts import Change, Simulation
from podplace.sources.cluster import Client

_LEFT_KINDS: Final = {
    "DaemonSet": "a DaemonSet's pods follow its template: `kubectl rollout restart` it",
    "Job": "a running Job would lose its work",
}


class Step(NamedTuple):
    move: Move
    strays: list[AuditedPod]


class Planner:
    """Each move is planned in the cluster that the ones before it leave."""

    def __init__(self, client: Client, evaluation: Evaluation, allow_downtime: bool) -> None:
        self._client, self._evaluation, self._allow_downtime = client, evaluation, allow_downtime
        self._snapshot, self._replacements = evaluation.snapshot, Replacements(evaluation.auditor)
        self._agents = evaluation.audit.missing_agents
        self._cluster = Cluster(self._snapshot)

    async def plan(self) -> list[Step]:
        with self._cluster.fork():
            return [await self._step(*each) for each in self._evaluation.strays.items()]

    async def _step(self, key: WorkloadKey, strays: list[AuditedPod]) -> Step:
        namespace, kind, name = key
        move = Move(kind, namespace, name, [each.pod.name for each in strays], Method.LEAVE)
        try:
            owners = list(map(_movable_owner, strays))
            await require_placement(self._client, strays[0])
            return Step(self._choose(move, strays, owners[0]), strays)
        except BlockedError as error:
            return Step(replace(move, reason=str(error)), strays)

    def _choose(self, move: Move, strays: list[AuditedPod], owner: Owner) -> Move:
        budgets, why_evict = self._snapshot.budgets_of(strays[0].pod), None
        own = self._snapshot.pods_of(move.namespace, Identity(move.kind, move.name))
        if deployment := self._snapshot.owner_of(move.namespace, owner.parent):
            obj, on_nodes = deployment.load(), self._evaluation.on_nodes
            why_evict = why_not_restart(self._cluster, obj, strays, budgets)
            if on_nodes is not None and any(pod.node not in on_nodes for pod in own):
                why_evict = why_evict or "a restart would also move its pods on other nodes"
            strategy = Controller.of("Deployment", obj["spec"]).strategy(len(own))
            change = self._replacements.moving(list(self._evaluation.auditor.audit(own)))
            change = change._replace(strategy=strategy)
            if not why_evict and not self._obstacles(change):
                return replace(move, method=Method.RESTART, warnings=self._take_room(change))
            why_evict = why_evict or "it has no room to surge"
        change = self._replacements.moving(strays)._replace(strategy=ONE_BY_ONE)
        if obstacles := self._obstacles(change):
            raise BlockedError(f"a replacement would have no node: {'; '.join(obstacles)}")
        try:
            warnings = tuple(self._downtime(strays, sum(pod.is_ready for pod in own), budgets))
        except BlockedError as error:
            raise BlockedError(f"{why_evict}, and {error}" if why_evict else str(error)) from None
        warnings += _waiting_update(owner.load(), strays) + self._take_room(change)
        return replace(move, method=Method.EVICT, reason=why_evict, warnings=warnings)

    def _obstacles(self, change: Change) -> list[str]:
        with self._cluster.fork():
            [rollout] = Simulation(self._cluster).run([change])
            return rollout.reasons() if rollout.homeless() else []

    def _take_room(self, change: Change) -> tuple[str, ...]:
        """Returns the warnings about where its pods may land."""
        Simulation(self._cluster).run([change])
        nodes = self._cluster.nodes
        possible = fit_placement(nodes, change.new[0].spec).nodes
        return tuple(
            f"DaemonSet {agent.namespace}/{agent.name} has no pod on "
            f"{count_of(bare.bit_count(), 'node')} where it may land"
            for agent in self._agents
            if (bare := possible & nodes.named(agent.nodes))
        )

    def _downtime(
        self, strays: list[AuditedPod], ready: int, budgets: list[Budget]
    ) -> Iterator[str]:
        """What evicting would cost. Raises `BlockedError` if that is not allowed."""
        if not any(each.pod.is_ready for each in strays):
            return
        if len(budgets) > 1:
            names = join_words(list(map(str, budgets)))
            raise BlockedError(f"Kubernetes evicts no pod that has several budgets: {names}")
        if budgets and self._snapshot.spare_pods(strays[0].pod.namespace, budgets[0], True) <= 0:
            raise BlockedError(f"{budgets[0]} allows no eviction")
        if ready == 1:
            if not self._allow_downtime:
                raise BlockedError("evicting its last ready replica needs --allow-downtime")
            yield "it will be down until its replacement is ready"


def _movable_owner(audited: AuditedPod) -> Owner:
    reference = audited.pod.owner
    if audited.pod.is_mirror:
        raise BlockedError("a mirror pod is placed by the file on its node")
    if not reference:
        raise BlockedError("nothing would replace a bare pod")
    if reference.kind in _LEFT_KINDS:
        raise BlockedError(_LEFT_KINDS[reference.kind])
    if not audited.owner:
        raise BlockedError(f"it is not known whether its {reference.kind} would replace it")
    if audited.result and audited.result.verdict is PodVerdict.REFUSED:
        raise BlockedError(audited.result.reasons[0])
    return audited.owner


def _waiting_update(owner: Object, strays: list[AuditedPod]) -> tuple[str, ...]:
    """A StatefulSet that updates `OnDelete` makes each replacement from its newest template."""
    if (owner["spec"].get("updateStrategy") or {}).get("type") != "OnDelete":
        return ()
    newest = (owner.get("status") or {}).get("updateRevision")
    if all(each.pod.labels.get("controller-revision-hash") == newest for each in strays):
        return ()
    return ("its replacements will also take the template change that is waiting for a deletion",)
