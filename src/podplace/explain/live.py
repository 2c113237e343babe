"""Explain a workload or pod in a cluster, and why its pods are where they are."""

from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from podplace.audit.judging import Case, Judge
from podplace.audit.state import read_state
from podplace.explain.explanation import Explanation, PodExplanation, explain, placement_of
from podplace.explain.targets import is_spelling_of, split_target
from podplace.kinds.builtin import read_builtin
from podplace.merge.record import own_template
from podplace.policy.selection import Policies
from podplace.results import Object, PodplaceError, count_of
from podplace.simulator import Snapshot, fit_pod, read_pod
from podplace.simulator.near_misses import near_misses
from podplace.sources.cluster import Client, resources
from podplace.sources.cluster.policies import read_rulebook
from podplace.sources.cluster.snapshots import read_snapshot

_RESOURCES: Final = (
    resources.PODS,
    resources.DEPLOYMENTS,
    resources.STATEFUL_SETS,
    resources.DAEMON_SETS,
    resources.REPLICA_SETS,
    resources.REPLICATION_CONTROLLERS,
    resources.JOBS,
    resources.CRON_JOBS,
)


class _Target(Struct, frozen=True):
    kind: str
    name: str

    def has(self, case: Case) -> bool:
        if self.kind == "Pod":
            return case.pod.name == self.name
        owner, known_as = case.group.owner, (self.kind, self.name)
        return known_as in case.subject.identities or bool(
            owner and (owner.kind, owner.name) == known_as
        )


async def explain_live(
    client: Client, target: str, namespace: str, given: Policies | None
) -> Explanation:
    obj = await _fetch(client, target, namespace)
    if obj["kind"] == "DaemonSet":
        obj["spec"]["template"] = own_template(obj["spec"]["template"])
    if not (workload := read_builtin(obj)):
        raise PodplaceError(f"{target} has no pod template")
    rulebook = await read_rulebook(client, namespace, given)
    state = await read_state(client, namespace)
    every = Judge(rulebook, state.nodes).cases(state.pods, state.owners)
    cases = list(filter(_Target(workload.kind, workload.name).has, every))
    subject = cases[0].subject if cases and workload.kind == "Pod" else workload
    snapshot = await read_snapshot(client) if not all(c.pod.node for c in cases) else None
    return replace(
        explain(subject, rulebook.policies, rulebook.context(namespace)),
        kind=workload.kind,
        name=workload.name,
        pods=[await _pod(client, case, snapshot) for case in cases],
    )


async def _fetch(client: Client, target: str, namespace: str) -> Object:
    spelling, name = split_target(target)
    for resource in _RESOURCES:
        if is_spelling_of(spelling, resource.kind):
            if obj := await client.find(resource, name, namespace):
                return obj
            raise PodplaceError(f"namespace {namespace} has no {target}; is -n missing?")
    raise PodplaceError(
        f"{spelling} is not a built-in kind of workload. Name one of its pods, or use "
        f"`kubectl get {target} -o yaml | podplace explain {target} -f - -p POLICY`"
    )


async def _pod(client: Client, case: Case, snapshot: Snapshot | None) -> PodExplanation:
    pod, result = case.pod, case.result
    reasons = list(result.reasons) if result else []
    if snapshot and not pod.node:
        if obj := await client.find(resources.PODS, pod.name, case.group.namespace):
            asking = read_pod(obj["spec"], case.group.namespace, pod.labels, {})
            fit = fit_pod(snapshot, asking)
            reasons += near_misses(snapshot, fit)
            reasons += (
                f"{count_of(r.nodes.bit_count(), 'node')}: {r.message}" for r in fit.rejections
            )
    elif not reasons:
        reasons.append("the node satisfies its placement" if result else "no policy covers it")
    verdict = result.verdict if result else "uncovered"
    placement = placement_of(pod.placing.spec)
    return PodExplanation(pod.name, pod.node or None, verdict, reasons, placement)
