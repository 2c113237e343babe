"""Give each pod its verdict."""

from collections.abc import Iterator
from typing import NamedTuple

from podplace.audit.expectation import Expectation
from podplace.audit.nodes import Node, Nodes
from podplace.audit.owners import Owner, Owners
from podplace.audit.pods import Placing, Pod, PodGroup, Pods
from podplace.audit.results import PodResult, Verdict
from podplace.audit.subjects import placing_of, subject_of
from podplace.kinds.workload import Role, Workload
from podplace.kube.keys import CONTROLLER_LABELS
from podplace.kube.requirements import NodeRequirements
from podplace.kube.tolerations import read_tolerations
from podplace.merge import merge_rules
from podplace.policy.context import Sender
from podplace.results import Object, join_words
from podplace.sources.cluster.policies import Rulebook


class Case(NamedTuple):
    """One pod with all that led to its result, which is None if no policy has a say."""

    pod: Pod
    group: PodGroup
    owner: Owner | None
    subject: Workload
    expectation: Expectation
    result: PodResult | None


class Judge:
    def __init__(self, rulebook: Rulebook, nodes: Nodes) -> None:
        self._rulebook, self._nodes = rulebook, nodes
        self._expectations: dict[object, Expectation] = {}

    def cases(self, pods: Pods, owners: Owners) -> Iterator[Case]:
        for group, members in pods.groups.items():
            owner = owners.of(group.namespace, group.owner)
            labels = None
            for pod in members:
                # Replicas share their labels, and with them their subject.
                if pod.labels is not labels or not owner:
                    labels, subject = pod.labels, subject_of(pod, group, owner)
                    expectation = self._expectation(subject, placing_of(pod, owner))
                # The DaemonSet controller rewrites its pods' placement, so the template is judged.
                placing = owner.placing if owner and owner.kind == "DaemonSet" else pod.placing
                result = self._result(pod, placing, expectation)
                yield Case(pod, group, owner, subject, expectation, result)

    def allowed_nodes(self, expectation: Expectation) -> frozenset[str]:
        return self._nodes.admitting(expectation.requirements, expectation.tolerations)

    def _expectation(self, subject: Workload, placing: Placing) -> Expectation:
        sender = Sender.NODE if subject.role is Role.MIRROR_POD else Sender.ANYONE
        context = self._rulebook.context(subject.namespace or "", sender)
        rules = self._rulebook.policies.select(subject, context)
        # Labels reach the outcome only in a spread selector, which no verdict looks at.
        key = (rules, placing, subject.spec.get("nodeName"), subject.role)
        key_of_labels = (subject.asks_to_be_skipped, _has_own_labels(subject))
        if (expectation := self._expectations.get((key, key_of_labels))) is None:
            expectation = Expectation(subject.spec, merge_rules(subject, rules, context))
            self._expectations[key, key_of_labels] = expectation
        return expectation

    def _result(self, pod: Pod, placing: Placing, expectation: Expectation) -> PodResult | None:
        outcome, node = expectation.outcome, self._nodes.by_name.get(pod.node)
        if not outcome.rules:
            strays = tuple(_barred(pod, node, expectation)) if node and pod.was_placed else ()
            return PodResult(pod.name, pod.node, Verdict.STRAY, strays) if strays else None
        verdict, reasons = self._verdict(pod, placing, node, expectation)
        missed = tuple(expectation.missed_by(node)) if node else ()
        return PodResult(pod.name, pod.node or None, verdict, reasons, missed)

    def _verdict(
        self, pod: Pod, placing: Placing, node: Node | None, expectation: Expectation
    ) -> tuple[Verdict, tuple[str, ...]]:
        if expectation.refusals:
            return Verdict.REFUSED, expectation.refusals
        if node and (strays := _why_stray(pod, node, expectation)):
            return Verdict.STRAY, strays
        if not expectation.outcome.applied:
            return Verdict.EXEMPT, ()
        lacking = expectation.lacking_in(placing)
        lacks = (f"it lacks {join_words(lacking)}",) if lacking else ()
        if pod.unschedulable and (blame := self._blame(pod, expectation, lacks)):
            return Verdict.PENDING, blame
        if not node:
            gone = pod.node and f"its node, {pod.node}, no longer exists"
            return Verdict.UNSCHEDULED, (gone or pod.unschedulable or "it has no node yet", *lacks)
        return (Verdict.UNPLACED, lacks) if lacks else (expectation.verdict_when_met, ())

    def _blame(self, pod: Pod, expectation: Expectation, lacks: tuple[str, ...]) -> tuple[str, ...]:
        """Why placement alone keeps the pod off every node, if it does."""

        def has_nodes(spec: Object) -> bool:
            return bool(self._nodes.admitting(NodeRequirements.of(spec), read_tolerations(spec)))

        if has_nodes(pod.placing.spec):
            return ()
        if self.allowed_nodes(expectation):
            return lacks or ("it has a placement that its replacement would not have",)
        if has_nodes(expectation.own):
            return ("no node satisfies the placement that the policies give it",)
        return ()


def _has_own_labels(subject: Workload) -> bool:
    return not CONTROLLER_LABELS.issuperset(subject.labels)


def _why_stray(pod: Pod, node: Node, expectation: Expectation) -> tuple[str, ...]:
    unmet = expectation.unmet_by(node) if expectation.outcome.applied else ()
    return (*unmet, *_barred(pod, node, expectation))


def _barred(pod: Pod, node: Node, expectation: Expectation) -> Iterator[str]:
    for taint in expectation.lost_taints(node, pod.placing, pod.was_placed):
        yield f"its replacement would not tolerate the taint {taint}"
