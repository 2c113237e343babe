"""Place a new pod, and hold a new or changed one to the fence."""

from collections.abc import Callable
from typing import Final, Self, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podplace.admission.answer import ALLOWED, Answer, Result, answer, in_few_operations
from podplace.admission.memory import Memory
from podplace.admission.review import (
    NamespaceView,
    Request,
    ReviewedMetadata,
    ReviewedPod,
    read_fenced_fields,
    read_object,
    read_pod,
    sender_of,
)
from podplace.kinds.builtin import role_of_pod
from podplace.kinds.workload import SKIP_LABEL, Workload
from podplace.kube.keys import NODE_CONDITION_PREFIX, POLICIES_ANNOTATION, UNCOUNTED_LABELS
from podplace.kube.owners import Identity, identities_of
from podplace.kube.readability import POD_SPEC, require_shape
from podplace.kube.resources import extended_requests, spec_requesting
from podplace.kube.tolerations import Toleration, read_tolerations
from podplace.merge import check_fence, check_rules, merge_rules
from podplace.policy.context import Context, Sender
from podplace.policy.policy import Rule
from podplace.results import Edit, Object, PodplaceError

_NO_METADATA: Final = ReviewedMetadata()
_encode: Final = msgspec.json.Encoder().encode

_Decide: TypeAlias = Callable[[ReviewedPod, Workload, tuple[Rule, ...], Context], Answer]


class _Subject(Struct, frozen=True, gc=False):
    """Enough of a pod to find its policies, at a fraction of a Workload's cost."""

    pod: ReviewedPod
    name: str
    namespace: str
    identities: tuple[Identity, ...]
    labels: dict[str, str]
    owner_kind: str | None

    @classmethod
    def of(cls, text: msgspec.Raw, namespace: str) -> Self:
        pod = read_pod(text)
        metadata = pod.metadata or _NO_METADATA
        name, labels = metadata.name or metadata.generate_name or "", metadata.labels or {}
        if owner := metadata.controller:
            identities = identities_of(owner.kind, owner.name, labels)
            return cls(pod, name, namespace, identities, labels, owner.kind)
        return cls(pod, name, namespace, identities_of("Pod", name, labels), labels, None)

    def workload(self, pod_fields: Object) -> Workload:
        if self.pod.spec is None:
            raise PodplaceError("the pod has no spec")
        spec = read_object(_encode(self.pod.spec))
        require_shape(spec, POD_SPEC, ("spec",))
        # Stands for all that was not decoded: an edit would replace an empty spec whole.
        spec["containers"] = []
        annotations = (self.pod.metadata or _NO_METADATA).annotations
        is_mirror = annotations is not None and annotations.mirror is not None
        return Workload(
            kind="Pod",
            name=self.name,
            namespace=self.namespace,
            identities=self.identities,
            labels=self.labels,
            spec=spec,
            spec_path=("spec",),
            role=role_of_pod(is_mirror, self.owner_kind),
            pod_fields=pod_fields,
        )

    def __str__(self) -> str:
        return "this pod"


def place_pod(memory: Memory, request: Request, view: NamespaceView) -> Answer:
    return _review(_place, memory, request, view)


def check_new_pod(memory: Memory, request: Request, view: NamespaceView) -> Answer:
    return _review(_check, memory, request, view)


def _review(decide: _Decide, memory: Memory, request: Request, view: NamespaceView) -> Answer:
    subject = _Subject.of(request.object, request.namespace)
    if not (rules := _select(memory, subject, view)):
        return ALLOWED
    context = view.context(sender_of(request.user_info))
    decided = _remembered(decide, memory, subject, rules, context, {})
    # Extended resources can only allow more tolerations, so most pods' containers are never read.
    if decided.result is not Result.DENIED or all(r.allowed_tolerations is None for r in rules):
        return decided
    requesting = spec_requesting(extended_requests(read_fenced_fields(request.object)))
    return _remembered(decide, memory, subject, rules, context, requesting)


def _remembered(
    decide: _Decide,
    memory: Memory,
    subject: _Subject,
    rules: tuple[Rule, ...],
    context: Context,
    pod_fields: Object,
) -> Answer:
    """Pods differ mostly in what the merge and the fence never read, so one answer serves many."""
    pod = subject.pod
    text = _encode(
        (
            pod.spec,
            pod_fields,
            _labels_read(subject.labels, rules),
            subject.owner_kind == "DaemonSet",
            pod.metadata and [pod.metadata.annotations],
        )
    )
    key = (decide, rules, context.sender, text)
    if (decided := memory.answers.get(key)) is None:
        decided = decide(pod, subject.workload(pod_fields), rules, context)
        size = len(text) + len(decided.fields) + 8 * len(rules) + 64 * len(decided.codes)
        memory.answers.add(key, decided, size)
    return decided


def _select(memory: Memory, subject: _Subject, view: NamespaceView) -> tuple[Rule, ...]:
    """Replicas have the same policies, and so has one pod in both phases."""
    policies = view.known_policies()
    key = _encode((subject.namespace, view.namespace_labels, subject.identities, subject.labels))
    if (rules := memory.selections.get(key)) is None:
        rules = policies.select(subject, view.context(Sender.ANYONE))
        memory.selections.add(key, rules, len(key) + 8 * len(rules))
    return rules


def _labels_read(labels: dict[str, str], rules: tuple[Rule, ...]) -> object:
    """What the merge can see of the labels: the skip label, and those that spread counts by."""
    for rule in rules:
        if rule.placement.spread:
            return {key: value for key, value in labels.items() if key not in UNCOUNTED_LABELS}
    return labels.get(SKIP_LABEL)


def _place(
    pod: ReviewedPod, workload: Workload, rules: tuple[Rule, ...], context: Context
) -> Answer:
    outcome = merge_rules(workload, rules, context)
    if not outcome.edits:
        return answer(outcome.findings)
    edits = in_few_operations(outcome.edits, outcome.spec, workload.spec_path)
    return answer(outcome.findings, (*edits, _annotate(pod, ",".join(outcome.applied))))


def _annotate(pod: ReviewedPod, applied: str) -> Edit:
    if pod.metadata is None:
        return Edit("set", ("metadata",), {"annotations": {POLICIES_ANNOTATION: applied}})
    if pod.metadata.annotations is None:
        return Edit("set", ("metadata", "annotations"), {POLICIES_ANNOTATION: applied})
    return Edit("set", ("metadata", "annotations", POLICIES_ANNOTATION), applied)


def _check(_: ReviewedPod, workload: Workload, rules: tuple[Rule, ...], context: Context) -> Answer:
    denials = check_rules(workload, rules, context)
    return answer(denials) if denials else ALLOWED


def check_changed_pod(request: Request, view: NamespaceView) -> Answer:
    """Only new tolerations are judged, so a pod that is older than the fence can still be updated.

    The exception is the removal of its last scheduling gate. Until then it had no node, and could
    be narrowed to any, so it is judged as a new pod is.
    """
    fields, old_fields = map(read_fenced_fields, (request.object, request.old_object))
    is_released = old_fields.get("schedulingGates") and not fields.get("schedulingGates")
    workload = _Subject.of(request.object, request.namespace).workload(fields)
    had = set(
        read_tolerations(_Subject.of(request.old_object, request.namespace).workload({}).spec)
    )
    if is_released:
        # The DaemonSet controller adds these, and whoever lifts the gate cannot take them off.
        had = {each for each in had if each.key.startswith(NODE_CONDITION_PREFIX)}
    judged = [t for t in workload.spec.get("tolerations") or () if Toleration.of(t) not in had]
    if not judged and not is_released:
        return ALLOWED
    context = view.context(sender_of(request.user_info))
    spec = (workload.spec if is_released else {}) | {"tolerations": judged}
    denials = check_fence(replace(workload, spec=spec), view.known_policies(), context)
    return answer(each for each in denials if is_released or each.code == "fence-toleration")
