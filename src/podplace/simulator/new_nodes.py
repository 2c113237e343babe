"""Whether a node that a pool has yet to add would take a pod."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from podplace.kube.keys import HOSTNAME_LABEL
from podplace.kube.logic import is_satisfiable
from podplace.kube.resources import format_quantity
from podplace.kube.terms import Expression, Term, describe_terms
from podplace.results import join_words
from podplace.simulator.filtering import Fit
from podplace.simulator.growth import GrowingPool
from podplace.simulator.pod import Pod
from podplace.simulator.rejection import Rule
from podplace.simulator.rules import taints
from podplace.simulator.rules.base import Attempt
from podplace.simulator.rules.volumes import bound_volume
from podplace.simulator.snapshot import Snapshot

_ON_EVERY_NODE: Final = ("cpu", "memory", "ephemeral-storage", "pods", "nodes")


class Growth(NamedTuple):
    """The `refusals` of a pool that would take them all are empty."""

    refusals: dict[str, list[str]]
    takes_some: bool = False

    @property
    def takes_all(self) -> bool:
        return not all(self.refusals.values())


def grow(snapshot: Snapshot, pod: Pod, stuck: Fit, count: int, claims: Sequence[str]) -> Growth:
    """For `count` more replicas. `stuck` is what today's nodes say to the first."""
    pools = snapshot.growing_pools
    refusals = {p.name: _why_pool_refuses(p, snapshot, pod, stuck, count, claims) for p in pools}
    willing = [pool for pool in pools if not refusals[pool.name]]
    if willing and (reason := _why_too_few_domains(willing, snapshot, pod, stuck, count)):
        refusals |= {pool.name: [reason] for pool in willing}
    return Growth(refusals, bool(willing))


def _why_pool_refuses(
    pool: GrowingPool, snapshot: Snapshot, pod: Pod, stuck: Fit, count: int, claims: Sequence[str]
) -> list[str]:
    if pod.node_name or pod.refusal:
        return [pod.refusal or f"nodeName is {pod.node_name}"]
    reasons = [
        taints.describe(taint, pod.tolerations)
        for taint in pool.taints
        if not taints.is_tolerated(taint, pod.tolerations)
    ]
    possible: list[Term] = [()]
    for subject, alternatives in _label_needs(snapshot, pod, stuck, claims):
        combined = (known + term for known in possible for term in alternatives)
        if narrowed := [term for term in combined if is_satisfiable(term + pool.labels_on(term))]:
            possible = narrowed
        else:
            needs = describe_terms(alternatives) if alternatives else "what no new node has"
            reasons.append(f"{subject} needs {needs}")
    if spent := _spent_limits(pool):
        reasons.append(f"the pool has reached its limit of {join_words(spent)}")
    for name, request in pod.requests.items():
        asks = f"requests {format_quantity(name, request)} {name}"
        if pool.allocatable is not None and pool.allocatable.get(name, 0) < request:
            reasons.append(f"{asks}, more than a new node has")
        elif not spent and pool.headroom.get(name, request * count) < request * count:
            reasons.append(f"{asks} for each replica, more than the pool's limits still allow")
    for claim in pod.claims:
        known = snapshot.claims.get((pod.namespace, claim))
        if known and known.is_for_one_pod:
            reasons += (r.message for r in stuck.rejections if "ReadWriteOncePod" in r.message)
    return reasons


def _spent_limits(pool: GrowingPool) -> list[str]:
    """A limit that is just reached stops only the nodes that have that resource."""
    return [
        name
        for name, left in pool.headroom.items()
        if left < 0 or (left == 0 and name in _ON_EVERY_NODE)
    ]


def _why_too_few_domains(
    pools: Sequence[GrowingPool], snapshot: Snapshot, pod: Pod, stuck: Fit, count: int
) -> str | None:
    """Replicas that repel each other need a domain each, which these pools must offer together."""
    attempt = Attempt(snapshot, pod, frozenset())
    for term in pod.anti_affinity:
        key = term.topology_key
        if key == HOSTNAME_LABEL or not attempt.selects_itself(term.selector):
            continue
        needs = [alternatives for _, alternatives in _label_needs(snapshot, pod, stuck, ())]
        offers = [_domains_on_offer(pool, key, needs) for pool in pools]
        free = {value for offer in offers for value in offer or ()}
        if None not in offers and len(free) < count:
            return (
                f"pod anti-affinity needs {count:,} more values of {key}, "
                f"and the pools that can grow offer {len(free):,}"
            )
    return None


def _domains_on_offer(pool: GrowingPool, key: str, needs: list[list[Term]]) -> list[str] | None:
    """None if the pool does not list them."""
    listed = next((e.values for e in pool.labels if e.key == key and e.operator == "In"), None)
    if listed is None:
        return None

    def suits(value: str, need: list[Term]) -> bool:
        terms = ((*term, Expression(key, "In", (value,))) for term in need)
        return any(is_satisfiable(term + pool.labels_on(term)) for term in terms)

    return [value for value in listed if all(suits(value, need) for need in needs)]


def _label_needs(
    snapshot: Snapshot, pod: Pod, stuck: Fit, claims: Sequence[str]
) -> Iterator[tuple[str, list[Term]]]:
    yield "the pod", pod.requirements.alternatives()
    for claim in (*pod.claims, *claims):
        if volume := bound_volume(snapshot, pod.namespace, claim):
            terms = [term + volume.zones for term in volume.requirements.alternatives()]
            yield f"the volume of claim {claim}", terms
    for spread in pod.spread:
        yield "spread", [(Expression(spread.topology_key, "Exists"),)]
    for rejection in stuck.rejections:
        if rejection.rule not in (Rule.POD_AFFINITY, Rule.POD_ANTI_AFFINITY, Rule.SPREAD):
            continue
        domains = snapshot.nodes.domains(rejection.key)
        closed = {value for value, nodes in domains.items() if nodes & rejection.nodes}
        if rejection.rule is Rule.POD_AFFINITY:
            others = tuple(sorted(domains.keys() - closed))
            yield "pod affinity", [(Expression(rejection.key, "In", others),)] if others else []
        elif closed:
            yield rejection.rule, [(Expression(rejection.key, "NotIn", tuple(sorted(closed))),)]
