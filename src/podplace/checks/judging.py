"""Give one workload its verdict."""

from collections.abc import Iterator

from msgspec.structs import replace

from podplace.checks.blame import blame
from podplace.checks.controllers import REVISION_LABELS, Controller
from podplace.checks.results import Verdict, WorkloadCheck
from podplace.checks.siblings import Siblings
from podplace.kinds.workload import Role
from podplace.results import Finding, InputError, Object, Problem, Severity
from podplace.simulator import (
    NodeSet,
    Pod,
    Room,
    RunningPod,
    Snapshot,
    fit_pod,
    place_replicas,
    read_pod,
)
from podplace.simulator.filtering import fit_placement
from podplace.simulator.near_misses import near_misses
from podplace.simulator.new_nodes import Growth, grow
from podplace.simulator.replicas import MAX_REPLICAS
from podplace.writeback.manifests import Placed


class Trial:
    """One workload against one snapshot. Raises `InputError`, with paths from the object."""

    def __init__(self, placed: Placed, snapshot: Snapshot, siblings: Siblings, as_is: bool) -> None:
        self._placed, self._snapshot, self._as_is = placed, snapshot, as_is
        self._workload = workload = placed.workload
        self._namespace = workload.namespace or "default"
        self._is_daemon = workload.role is Role.DAEMON_SET
        self._controller = Controller(placed.manifest.obj, workload)
        self._spec = workload.spec if as_is else placed.outcome.spec
        self.pod = siblings.without_affinity_to_them(self._read(self._spec), workload)
        if placed.outcome.denials and not as_is:
            self.pod = replace(self.pod, refusal=f"refused: {placed.outcome.denials[0].message}")
        self._replaced = self._own_pods()

    def result(self) -> WorkloadCheck:
        room, replicas = self._daemon_room() if self._is_daemon else self._room()
        fit, nodes = room.fit, self._snapshot.nodes
        is_short = room.placed < replicas or not fit.nodes
        growth = self._growth(room, replicas) if is_short else Growth({})
        escaping = fit.nodes & ~self._allowed()
        verdict = _verdict(fit.nodes, escaping, is_short, growth)
        outcome = None if self._as_is else self._placed.outcome
        can_surge = is_short or not self._controller.rollout.surge or self._can_surge(room)
        return WorkloadCheck(
            kind=self._workload.kind,
            namespace=self._namespace,
            name=self._workload.name,
            component=self._workload.component or None,
            verdict=verdict,
            replicas=replicas,
            placed=min(room.placed, replicas),
            all_nodes=nodes,
            open=fit.nodes,
            escaping=escaping,
            missed=nodes.all & ~fit.nodes if self._is_daemon else 0,
            reasons=blame(fit.rejections, outcome),
            stuck=blame(room.stuck.rejections, outcome) if room.stuck and is_short else (),
            new_nodes=growth.refusals,
            unchecked=fit.unchecked + tuple(self._unchecked(verdict)),
            findings=self._placed.outcome.findings + (() if can_surge else (self._no_surge(),)),
            hints=tuple(near_misses(self._snapshot, fit)) if verdict is Verdict.NOWHERE else (),
        )

    def _read(self, spec: Object) -> Pod:
        labels = self._workload.labels
        if revision := REVISION_LABELS.get(self._workload.kind):
            labels = {**labels, revision: "(new)"}
        try:
            classes = self._snapshot.runtime_classes
            return read_pod(spec, self._namespace, labels, classes, self._is_daemon)
        except InputError as error:
            at = self._workload.spec_path
            raise InputError(*(Problem(p.message, at + p.path) for p in error.problems)) from None

    def _own_pods(self) -> frozenset[RunningPod]:
        pods, workload = self._snapshot.pods, self._workload
        if workload.kind == "Pod":
            return pods.named(self._namespace, workload.name)
        return pods.of_workload(self._namespace, workload.identities)

    def _room(self) -> tuple[Room, int]:
        replicas = self._controller.replicas
        count = replicas + self._imagines_the_surge()
        claims = self._controller.own_claims(MAX_REPLICAS) if self._snapshot.claims else []
        return place_replicas(self._snapshot, self.pod, count, self._replaced, claims), replicas

    def _daemon_room(self) -> tuple[Room, int]:
        """The controller makes a pod for each node that the placement allows."""
        fit = fit_pod(self._snapshot, self.pod, self._replaced)
        stuck = fit if fit.eligible & ~fit.nodes else None
        return Room(fit, fit.nodes.bit_count(), stuck), fit.eligible.bit_count()

    def _imagines_the_surge(self) -> bool:
        """With no old pods to look at, one more replica stands for the first of a rollout."""
        if self._replaced or not self._controller.rollout.surge:
            return False
        selectors = [each.selector for each in self.pod.anti_affinity]
        selectors += [each.selector for each in self.pod.spread]
        keys = {expression.key for selector in selectors for expression in selector.labels}
        return REVISION_LABELS["Deployment"] not in keys

    def _can_surge(self, room: Room) -> bool:
        return bool(fit_pod(self._snapshot, self.pod).nodes) if self._replaced else not room.stuck

    def _no_surge(self) -> Finding:
        effect = "it will be stuck, since maxUnavailable comes to 0"
        if self._controller.rollout.unavailable:
            effect = "old pods must go before new ones can start"
        message = f"a rolling update has no room to surge: {effect}"
        return Finding(Severity.WARNING, "no-surge", message)

    def _allowed(self) -> NodeSet:
        """Where the merge would let it go."""
        wanted = self._placed.wanted or self._placed.outcome.spec
        if self._placed.outcome.denials:
            return 0
        if wanted is self._spec:
            return self._snapshot.nodes.all
        return fit_placement(self._snapshot, self._read(wanted)).nodes

    def _growth(self, room: Room, replicas: int) -> Growth:
        if self._is_daemon and room.fit.eligible:
            return Growth({})  # A pod for one node gains nothing by another.
        stuck, count = room.stuck or room.fit, max(replicas - room.placed, 1)
        return grow(self._snapshot, self.pod, stuck, count, room.stuck_claims)

    def _unchecked(self, verdict: Verdict) -> Iterator[str]:
        if self._workload.component is not None:
            yield "what its operator adds to the pods, such as requests and affinity"
        if self._controller.claim_templates() and not self._snapshot.claims:
            yield "volumeClaimTemplates: the snapshot has no claims"
        if verdict is Verdict.SCALE_UP:
            yield "whether a new node is on offer, and holds it beside the DaemonSets' pods"
        elif verdict in (Verdict.NOWHERE, Verdict.TOO_FEW) and self._spec.get("priorityClassName"):
            yield "preemption: its priority may let it push other pods out"


def _verdict(nodes: NodeSet, escaping: NodeSet, is_short: bool, growth: Growth) -> Verdict:
    if escaping:
        return Verdict.ESCAPES
    if not is_short:
        return Verdict.OK
    if growth.takes_all:
        return Verdict.SCALE_UP
    return Verdict.TOO_FEW if nodes or growth.takes_some else Verdict.NOWHERE
