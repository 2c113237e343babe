"""Bound volumes: their node affinity, their zone labels, and `ReadWriteOncePod`."""

from collections.abc import Iterable, Iterator

from podplace.kube.terms import Expression, describe_terms
from podplace.simulator.nodes import Nodes, NodeSet
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.rules.base import Attempt
from podplace.simulator.snapshot import Snapshot
from podplace.simulator.storage import ZONE_LABELS, Volume


def bound_volume(snapshot: Snapshot, namespace: str, claim_name: str) -> Volume | None:
    claim = snapshot.claims.get((namespace, claim_name))
    return snapshot.volumes.get(claim.volume) if claim else None


def reject(attempt: Attempt, claims: Iterable[str]) -> Iterator[Rejection]:
    snapshot, namespace = attempt.snapshot, attempt.pod.namespace
    nodes = snapshot.nodes
    for name in claims:
        if not (volume := bound_volume(snapshot, namespace, name)):
            continue
        subject = f"the volume of claim {name}"
        if (terms := volume.requirements.terms) is not None:
            elsewhere = nodes.all & ~nodes.satisfying(volume.requirements)
            yield Rejection(
                Rule.VOLUME, elsewhere, f"{subject} needs {describe_terms(terms)}", name
            )
        for zone in volume.zones:
            yield Rejection(Rule.VOLUME, _outside(nodes, zone), f"{subject} is in {zone}", name)


def _outside(nodes: Nodes, zone: Expression) -> NodeSet:
    """A node with no zone label at all is taken to be in the cluster's only zone."""
    zoned = 0
    for key in ZONE_LABELS:
        zoned |= nodes.labelled(key)
    by_new_name = nodes.matching(Expression(ZONE_LABELS[zone.key], "In", zone.values))
    return zoned & ~(nodes.matching(zone) | by_new_name & ~nodes.labelled(zone.key))


def unchecked(attempt: Attempt, claims: Iterable[str]) -> Iterator[str]:
    for name in claims:
        claim = attempt.snapshot.claims.get((attempt.pod.namespace, name))
        if not claim:
            yield f"claim {name} is not in the snapshot"
        elif not claim.volume:
            yield f"claim {name} is not bound yet"
        elif claim.volume not in attempt.snapshot.volumes:
            yield f"volume {claim.volume} of claim {name} is not in the snapshot"


class SoleUseFilter:
    """A claim that only one pod may use."""

    def __init__(self, attempt: Attempt, claim: str) -> None:
        self._claim, self._all = claim, attempt.snapshot.nodes.all
        users = attempt.snapshot.pods.by_claim.get((attempt.pod.namespace, claim), ())
        self.blocked: NodeSet = self._all if attempt.staying(users) else 0

    def rejections(self) -> Iterator[Rejection]:
        message = f"claim {self._claim} is ReadWriteOncePod, and another pod has it"
        yield Rejection(Rule.VOLUME, self.blocked, message, self._claim)

    def add(self, index: int) -> None:
        self.blocked = self._all


def sole_use_filters(attempt: Attempt) -> Iterator[SoleUseFilter]:
    for name in attempt.pod.claims:
        claim = attempt.snapshot.claims.get((attempt.pod.namespace, name))
        if claim and claim.is_for_one_pod:
            yield SoleUseFilter(attempt, name)
