"""Place a DaemonSet's template, and hold it to the fence. Its pods are never touched."""

from collections.abc import Hashable
from typing import Final

from msgspec.structs import replace

from podplace.admission.answer import ALLOWED, Answer, answer, in_few_operations
from podplace.admission.review import NamespaceView, Request, read_object
from podplace.edits import diff, value_at, with_value
from podplace.kinds.builtin import read_builtin
from podplace.kinds.workload import Workload
from podplace.kube.keys import PLACEMENT_FIELDS, POLICIES_ANNOTATION, RECORD_ANNOTATION
from podplace.kube.normal_form import normal_form
from podplace.kube.readability import METADATA, require_shape
from podplace.merge import check_fence, merge_rules
from podplace.merge.record import exported_policies, own_template, with_record, without_records
from podplace.policy.context import Sender
from podplace.results import Finding, Object, PodplaceError, Severity, join_words

_TEMPLATE_PATH: Final = ("spec", "template")
_POLICIES_PATH: Final = ("metadata", "annotations", POLICIES_ANNOTATION)
_TEMPLATE: Final = {"metadata": METADATA, "spec": {"affinity": {}}}
_PLACEMENT_KEPT: Final = Finding(
    Severity.WARNING,
    "placement-kept",
    "the template keeps the placement of its last rollout; "
    "`kubectl rollout restart` applies the current policies",
)


def place_daemon_set(request: Request, view: NamespaceView) -> Answer:
    daemon_set, stored = read_object(request.object), _stored_template(request)
    template = _template(daemon_set)
    if template == stored:
        return ALLOWED
    workload = _workload(daemon_set, request)
    context = view.context(Sender.ANYONE)
    rules = view.known_policies().select(workload, context)
    # An export that is in force has run before the webhook, and has left its policies' names.
    placing = {rule.policy for rule in rules if rule.mode != "Warn"}
    others = sorted(exported_policies(template) - placing)
    undo = own_template if placing and not others else _without_the_webhooks_record
    own = undo(template)
    outcome = merge_rules(replace(workload, spec=own["spec"]), rules, context)
    placed, findings = with_record(own, outcome), outcome.findings
    if placing and others:
        findings += (_export_kept(others),)
        placed = with_value(placed, _POLICIES_PATH, ",".join(outcome.applied) or None)
    if stored and _is_same_manifest(own, undo(stored), stored):
        # The same manifest again, as `kubectl apply` sends it: that must not start a rollout.
        if _placement(placed) != _placement(stored):
            findings = (_PLACEMENT_KEPT,)
        placed = stored
    edits = tuple(diff(template, placed, _TEMPLATE_PATH))
    return answer(findings, in_few_operations(edits, placed["spec"], (*_TEMPLATE_PATH, "spec")))


def _without_the_webhooks_record(template: Object) -> Object:
    return without_records(template, [RECORD_ANNOTATION])


def _export_kept(names: list[str]) -> Finding:
    message = (
        f"the template keeps what an exported admission policy added for {join_words(names)}; "
        "if that export is gone, the next rollout takes it out"
    )
    return Finding(Severity.WARNING, "export-kept", message)


def _placement(template: Object) -> Hashable:
    return normal_form({field: value_at(template, ("spec", field)) for field in PLACEMENT_FIELDS})


def _is_same_manifest(own: Object, stored_own: Object, stored: Object) -> bool:
    if stored_own is stored:
        return own == stored
    # Undoing a record can take an empty `affinity` with it, so that one does not count.
    return _without_empty_affinity(own) == _without_empty_affinity(stored_own)


def _without_empty_affinity(template: Object) -> object:
    parts = value_at(template, ("spec", "affinity")) or {}
    return with_value(template, ("spec", "affinity"), {k: v for k, v in parts.items() if v})


def check_daemon_set(request: Request, view: NamespaceView) -> Answer:
    daemon_set = read_object(request.object)
    if _template(daemon_set) == _stored_template(request):
        return ALLOWED
    context = view.context(Sender.ANYONE)
    return answer(check_fence(_workload(daemon_set, request), view.known_policies(), context))


def _stored_template(request: Request) -> Object | None:
    return _template(read_object(request.old_object)) if request.operation == "UPDATE" else None


def _template(daemon_set: Object) -> Object:
    require_shape(daemon_set, {"spec": {"template": _TEMPLATE}}, ())
    return (daemon_set.get("spec") or {}).get("template") or {}


def _workload(daemon_set: Object, request: Request) -> Workload:
    typed = {**daemon_set, "apiVersion": "apps/v1", "kind": "DaemonSet"}
    if (workload := read_builtin(typed, request.namespace)) is None:
        raise PodplaceError("the DaemonSet has no pod template")
    return workload
