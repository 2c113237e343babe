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
    read_pod,
    sender_of,
)
from podplace.kinds.builtin import read_builtin
from podplace.kinds.workload import SKIP_LABEL, Workload
from podplace.kube.keys import POLICIES_ANNOTATION, UNCOUNTED_LABELS
from podplace.kube.owners import Identity, identities_of
from podplace.kube.tolerations import Toleration, read_tolerations
from podplace.merge import check_fence, merge_rules
from podplace.policy.context import Context
from podplace.policy.policy import Rule
from podplace.results import Edit, PodplaceError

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

    text = msgspec.json.encode(
        (
            pod.spec,
            _labels_read(labels, rules),
            owner and owner.kind == "DaemonSet",
            metadata.annotations,
            pod.metadata is None,
        )
    )
    key = (rules, context.sender, text)
    if (placed := cache.get(key)) is None:
        placed = _place(pod, request.namespace, rules, context)
        cache.add(key, len(text) + 8 * len(rules), placed)
    return placed


def _labels_read(labels: dict[str, str], rules: tuple[Rule, ...]) -> object:
    """What the merge can see of the labels: the skip label, and those that spread counts by."""
    for rule in rules:
        if rule.placement.spread:
            return {key: value for key, value in labels.items() if key not in UNCOUNTED_LABELS}
    return labels.get(SKIP_LABEL)


def _place(pod: ReviewedPod, namespace: str, rules: tuple[Rule, ...], context: Context) -> Answer:
    outcome = merge_rules(_workload(pod, namespace), rules, context)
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
    workload = _workload(read_pod(request.object), request.namespace)
    context = view.context(sender_of(request.user_info))
    return answer(check_fence(workload, view.known_policies(), context))


def check_changed_pod(request: Request, view: NamespaceView) -> Answer:
    """Only new tolerations are judged: a pod that is older than the fence can still be updated.

    No other update can widen where a pod may run. Even a gated pod can only be narrowed.
    """
    new, old = read_pod(request.object), read_pod(request.old_object)
    workload = _workload(new, request.namespace)
    had = set(read_tolerations(_workload(old, request.namespace).spec))
    added = [t for t in workload.spec.get("tolerations") or () if Toleration.of(t) not in had]
    if not added:
        return ALLOWED
    context = view.context(sender_of(request.user_info))
    additions = replace(workload, spec={"tolerations": added})
    denials = check_fence(additions, view.known_policies(), context)
    return answer(denial for denial in denials if denial.code == "fence-toleration")


def _workload(pod: ReviewedPod, namespace: str) -> Workload:
    if (workload := read_builtin(pod.to_object(), namespace)) is None:
        raise PodplaceError("the pod has no spec")
    return workload
