"""Place a new pod, and hold a new or changed one to the fence."""

from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podplace.admission.answer import ALLOWED, Answer, AnswerCache, answer
from podplace.admission.review import (
    NamespaceView,
    Request,
    ReviewedMetadata,
    ReviewedPod,
    read_fenced_fields,
    read_pod,
    sender_of,
)
from podplace.kinds.builtin import read_builtin
from podplace.kinds.workload import SKIP_LABEL, Workload
from podplace.kube.keys import NODE_CONDITION_PREFIX, POLICIES_ANNOTATION, UNCOUNTED_LABELS
from podplace.kube.owners import Identity, identities_of
from podplace.kube.resources import extended_requests, spec_requesting
from podplace.kube.tolerations import Toleration, read_tolerations
from podplace.merge import check_fence, merge_rules
from podplace.policy.context import Context
from podplace.policy.policy import Rule
from podplace.results import Edit, Object, PodplaceError

_NO_METADATA: Final = ReviewedMetadata()


class _Subject(Struct, frozen=True, gc=False):
    """Enough of a pod to find its policies, at a fraction of a Workload's cost."""

    namespace: str
    identities: tuple[Identity, ...]
    labels: dict[str, str]

    def __str__(self) -> str:
        return "this pod"


def place_pod(request: Request, view: NamespaceView, cache: AnswerCache) -> Answer:
    """Pods differ mostly in what the merge never reads, so one answer serves many."""
    pod = read_pod(request.object)
    metadata = pod.metadata or _NO_METADATA
    labels = metadata.labels or {}
    if owner := metadata.controller:
        identities = identities_of(owner.kind, owner.name, labels)
    else:
        identities = identities_of("Pod", metadata.name or metadata.generate_name or "", labels)
    context = view.context(sender_of(request.user_info))
    rules = view.known_policies().select(_Subject(request.namespace, identities, labels), context)
    if not rules:
        return ALLOWED

    fields = _requests_read(request, rules)
    text = msgspec.json.encode(
        (
            pod.spec,
            fields,
            _labels_read(labels, rules),
            owner and owner.kind == "DaemonSet",
            metadata.annotations,
            pod.metadata is None,
        )
    )
    key = (rules, context.sender, text)
    if (placed := cache.get(key)) is None:
        placed = _place(pod, _workload(pod, request.namespace, fields), rules, context)
        cache.add(key, len(text) + 8 * len(rules), placed)
    return placed


def _labels_read(labels: dict[str, str], rules: tuple[Rule, ...]) -> object:
    """What the merge can see of the labels: the skip label, and those that spread counts by."""
    for rule in rules:
        if rule.placement.spread:
            return {key: value for key, value in labels.items() if key not in UNCOUNTED_LABELS}
    return labels.get(SKIP_LABEL)


def _requests_read(request: Request, rules: tuple[Rule, ...]) -> Object:
    """What the merge can see of the containers: behind a list, the extended resources."""
    for rule in rules:
        if rule.allowed_tolerations is not None:
            return spec_requesting(extended_requests(read_fenced_fields(request.object)))
    return {}


def _place(
    pod: ReviewedPod, workload: Workload, rules: tuple[Rule, ...], context: Context
) -> Answer:
    outcome = merge_rules(workload, rules, context)
    if not outcome.edits:
        return answer(outcome.findings)
    return answer(outcome.findings, (*outcome.edits, _annotate(pod, ",".join(outcome.applied))))


def _annotate(pod: ReviewedPod, applied: str) -> Edit:
    if pod.metadata is None:
        return Edit("set", ("metadata",), {"annotations": {POLICIES_ANNOTATION: applied}})
    if pod.metadata.annotations is None:
        return Edit("set", ("metadata", "annotations"), {POLICIES_ANNOTATION: applied})
    return Edit("set", ("metadata", "annotations", POLICIES_ANNOTATION), applied)


def check_new_pod(request: Request, view: NamespaceView) -> Answer:
    fields = read_fenced_fields(request.object)
    workload = _workload(read_pod(request.object), request.namespace, fields)
    context = view.context(sender_of(request.user_info))
    return answer(check_fence(workload, view.known_policies(), context))


def check_changed_pod(request: Request, view: NamespaceView) -> Answer:
    """Only new tolerations are judged, so a pod that is older than the fence can still be updated.

    The exception is the removal of its last scheduling gate. Until then it had no node, and could
    be narrowed to any, so it is judged as a new pod is.
    """
    fields, old_fields = map(read_fenced_fields, (request.object, request.old_object))
    is_released = old_fields.get("schedulingGates") and not fields.get("schedulingGates")
    workload = _workload(read_pod(request.object), request.namespace, fields)
    had = set(read_tolerations(_workload(read_pod(request.old_object), request.namespace, {}).spec))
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


def _workload(pod: ReviewedPod, namespace: str, pod_fields: Object) -> Workload:
    if (workload := read_builtin(pod.to_object(), namespace)) is None:
        raise PodplaceError("the pod has no spec")
    return replace(workload, pod_fields=pod_fields)
