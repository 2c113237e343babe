"""Whether there is room for all the replicas of a pod, which get in each other's way."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from podplace.simulator.filtering import Filtering, Fit, without
from podplace.simulator.nodes import NodeSet, first_index, indexes
from podplace.simulator.pod import Pod
from podplace.simulator.rejection import Rejection
from podplace.simulator.rules import volumes
from podplace.simulator.rules.base import Attempt
from podplace.simulator.running import RunningPod
from podplace.simulator.snapshot import Snapshot

MAX_REPLICAS: Final = 150_000
"""As many pods as Kubernetes supports in a cluster."""


class Room(Struct, frozen=True):
    """`fit` is for the first replica. If not all were `placed`, `stuck` is for one that was not.

    `stuck_claims` are the claims of that replica alone.
    """

    fit: Fit
    placed: int
    stuck: Fit | None = None
    stuck_claims: tuple[str, ...] = ()


def place_replicas(
    snapshot: Snapshot,
    pod: Pod,
    count: int,
    replaced: frozenset[RunningPod] = frozenset(),
    own_claims: Sequence[tuple[str, ...]] = (),
) -> Room:
    """Place them one by one, as the scheduler does: no replica is moved to make way for another.

    `own_claims` lists the claims of each replica that has some to itself, as in a StatefulSet.
    """
    attempt = Attempt(snapshot, pod, replaced)
    filtering = Filtering(attempt)
    fit = filtering.fit()
    if own_claims:
        return _place_with_claims(filtering, fit, count, own_claims)
    if not fit.nodes:
        return Room(fit, 0, fit if count else None)
    if count <= 1 or (not filtering.between_pods and _has_room(filtering, fit.nodes, count)):
        return Room(fit, count)
    best = _place(filtering, fit, count, fit.nodes)
    # Replicas that want each other are bound to the domain of the first, so try each domain.
    starts = fit.nodes
    while best.stuck and pod.affinity and _is_first_of_series(attempt):
        start = first_index(starts)
        starts &= ~snapshot.nodes.domain_of(start, pod.affinity[0].topology_key) & ~(1 << start)
        if not starts:
            break
        best = max(best, _place(Filtering(attempt), fit, count, starts), key=lambda r: r.placed)
    return best


def _is_first_of_series(attempt: Attempt) -> bool:
    selectors = [term.selector for term in attempt.pod.affinity]
    return all(map(attempt.selects_itself, selectors)) and not attempt.selected_by(selectors[0])


def _has_room(filtering: Filtering, nodes: NodeSet, count: int) -> bool:
    """For replicas that compete for nothing but resources."""
    if nodes.bit_count() >= count:
        return True
    for index in indexes(nodes):
        room = filtering.resources.room(index)
        if room is None or (count := count - room) <= 0:
            return True
    return False


def _place(filtering: Filtering, fit: Fit, count: int, starts: NodeSet) -> Room:
    nodes = starts
    for placed in range(1, min(count, MAX_REPLICAS)):
        filtering.add(first_index(nodes))
        if not (nodes := filtering.open_nodes()):
            return Room(fit, placed, filtering.fit())
    return Room(fit, count)


def _place_with_claims(
    filtering: Filtering, fit: Fit, count: int, own_claims: Sequence[tuple[str, ...]]
) -> Room:
    attempt = filtering.attempt
    everywhere = attempt.snapshot.nodes.all
    replicas: list[tuple[NodeSet, tuple[str, ...], tuple[Rejection, ...]]] = []
    for claims in own_claims:
        rejections = tuple(each for each in volumes.reject(attempt, claims) if each.nodes)
        replicas.append((without(everywhere, rejections), claims, rejections))
    replicas.sort(key=lambda replica: replica[0].bit_count())  # Those with least choice go first.
    replicas += [(everywhere, (), ())] * (min(count, MAX_REPLICAS) - len(replicas))

    reachable = 0
    for nodes, _, _ in replicas:
        reachable |= nodes
    for_all = (replace(each, nodes=each.nodes & ~reachable) for *_, own in replicas for each in own)
    fit = Fit(
        fit.nodes & reachable,
        fit.eligible,
        fit.rejections + tuple(each for each in for_all if each.nodes),
        fit.unchecked + tuple(volumes.unchecked(attempt, (c for own in own_claims for c in own))),
    )

    # A replica that spread holds back may fit once the others have landed.
    waiting = replicas
    while True:
        still_waiting = []
        for replica in waiting:
            if nodes := filtering.open_nodes() & replica[0]:
                filtering.add(first_index(nodes))
            else:
                still_waiting.append(replica)
        if not still_waiting:
            return Room(fit, count)
        if len(still_waiting) == len(waiting):
            _, claims, rejections = waiting[0]
            last = filtering.fit()
            stuck = replace(last, nodes=0, rejections=last.rejections + rejections)
            return Room(fit, len(replicas) - len(waiting), stuck, claims)
        waiting = still_waiting
