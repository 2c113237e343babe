"""What would stop pods from being moved, or would lose data if they were."""

from collections.abc import Iterator, Sequence

from podplace.kube.keys import CORDON_TAINT
from podplace.kube.limits import Budget
from podplace.kube.pod import Pod
from podplace.kube.terms import describe_terms
from podplace.kube.tolerations import Taint, is_tolerated
from podplace.plans.results import Blocker
from podplace.results import join_words
from podplace.simulator.cluster import Cluster
from podplace.simulator.filters.placement import fit_placement
from podplace.simulator.filters.volumes import data_on_node, reach_of, volume_of
from podplace.simulator.rollouts import Rollout


def find_blockers(
    cluster: Cluster, drained: Sequence[Pod], strays: Sequence[Pod], rollouts: Sequence[Rollout]
) -> list[Blocker]:
    """For the running pods that are on `drained` nodes, and those that a policy would move."""
    moving = [pod for pod in dict.fromkeys((*drained, *strays)) if _is_evicted(pod)]
    # A Deployment is moved by a rolling restart, which asks no budget.
    restarted = {pod for pod in strays if pod.identities[0].kind == "Deployment"} - set(drained)
    blockers = list(_of_budgets(cluster, [pod for pod in moving if pod not in restarted]))
    for pod in moving:
        blockers += _of_pod(cluster, pod)
    blockers += filter(None, (_coming_back(pod) for pod in drained if _is_evicted(pod)))
    names = {(pod.namespace, pod.name) for pod in moving}
    for pod in (pod for rollout in rollouts for pod in rollout.homeless()):
        blockers += _of_volumes(cluster, pod) if (pod.namespace, pod.name) in names else ()
    return blockers


def _is_evicted(pod: Pod) -> bool:
    return bool(pod.node) and not (pod.is_daemon or pod.is_mirror or pod.is_terminating)


def _blocker(pod: Pod, code: str, reason: str, advice: str) -> Blocker:
    return Blocker("Pod", pod.namespace, pod.name, code, reason, advice)


def _of_pod(cluster: Cluster, pod: Pod) -> Iterator[Blocker]:
    if not pod.owner:
        advice = "give it a controller, or delete it and make it again yourself"
        yield _blocker(pod, "bare-pod", "it is a bare pod, so nothing would make it again", advice)
    if places := data_on_node(cluster, pod):
        advice = "copy the data to the new node, or accept that it is lost"
        yield _blocker(pod, "host-path", f"its data in {join_words(places)} stays behind", advice)
    if pod.keep_mark:
        advice = "let it finish, or remove that annotation"
        yield _blocker(pod, "do-not-disrupt", f"it is marked {pod.keep_mark}", advice)
    if len(budgets := cluster.snapshot.budgets_of(pod)) > 1:
        reason = (
            f"Kubernetes evicts no pod that has several budgets: {join_words(map(str, budgets))}"
        )
        yield _blocker(pod, "several-budgets", reason, "leave it in only one of them")


def _coming_back(pod: Pod) -> Blocker | None:
    if pod.owner and is_tolerated(Taint(CORDON_TAINT, "", "NoSchedule"), pod.spec.tolerations):
        reason = "it tolerates the cordon, so its replacement may land on a drained node"
        advice = "give its toleration a key, or delete each node as soon as it is drained"
        return _blocker(pod, "tolerates-cordon", reason, advice)
    return None


def _of_budgets(cluster: Cluster, evicted: Sequence[Pod]) -> Iterator[Blocker]:
    snapshot = cluster.snapshot
    has_ready_pod: dict[tuple[str, Budget], bool] = {}
    for pod in evicted:
        for budget in snapshot.budgets_of(pod):
            key = pod.namespace, budget
            has_ready_pod[key] = has_ready_pod.get(key, False) or pod.is_ready
    for (namespace, budget), is_asked in has_ready_pod.items():
        if snapshot.spare_pods(namespace, budget, if_all_ready=True) <= 0:
            reason = "this disruption budget allows no eviction, even with every pod ready"
            advice = "add a replica, or loosen the budget"
        elif is_asked and snapshot.spare_pods(namespace, budget) <= 0:
            reason = "this disruption budget allows no eviction today, since pods are not ready"
            advice = "mend those pods first"
        else:
            continue
        yield Blocker("PodDisruptionBudget", namespace, budget.name, "budget", reason, advice)


def _of_volumes(cluster: Cluster, pod: Pod) -> Iterator[Blocker]:
    """Those that no node which the pod may use can reach."""
    eligible = fit_placement(cluster.nodes, pod.spec).nodes & cluster.present
    for name in pod.claims:
        volume = volume_of(cluster, pod.namespace, name)
        if volume and eligible and not eligible & reach_of(cluster.nodes, volume):
            needs = describe_terms(volume.alternatives() or [()])
            reason = f"the volume of claim {name} needs {needs}, and the pod has no node there"
            advice = "keep or add a node there, or copy the data to a new volume"
            yield _blocker(pod, "volume", reason, advice)
