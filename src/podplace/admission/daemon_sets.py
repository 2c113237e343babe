"""Place a DaemonSet's template, and hold it to the fence. Its pods are never touched."""

from collections.abc import Hashable
from typing import Final

from msgspec.structs import replace

from podplace.admission.answer import ALLOWED, Answer, answer
from podplace.admission.review import NamespaceView, Request, read_object
from podplace.edits import diff, value_at, with_value
from podplace.kinds.builtin import read_builtin
from podplace.kinds.workload import Workload
from podplace.kube.keys import PLACEMENT_FIELDS, RECORD_ANNOTATION
from podplace.kube.normal_form import normal_form
from podplace.kube.objects import METADATA, require_shape
from podplace.merge import check_fence, merge_rules
from podplace.merge.record import own_template, with_record, without_records
from podplace.policy.context import Sender
from podplace.policy.policy import Rule
from podplace.results import Finding, Object, PodplaceError, Severity

_TEMPLATE_PATH: Final = ("spec", "template")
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
    own = _own(template, rules)
    outcome = merge_rules(replace(workload, spec=own["spec"]), rules, context)
    placed, findings = with_record(own, outcome), outcome.findings
    if stored and _is_same_manifest(own, stored, rules):
        # The same manifest again, as `kubectl apply` sends it: that must not start a rollout.
        if _placement(placed) != _placement(stored):
            findings = (_PLACEMENT_KEPT,)
        placed = stored
    return answer(findings, tuple(diff(template, placed, _TEMPLATE_PATH)))


def _own(template: Object, rules: tuple[Rule, ...]) -> Object:
    """An export may still be in force, so its work stays unless a policy here takes over."""
    if any(rule.mode != "Warn" for rule in rules):
        return own_template(template)
    return without_records(template, [RECORD_ANNOTATION])


def _placement(template: Object) -> Hashable:
    return normal_form({field: value_at(template, ("spec", field)) for field in PLACEMENT_FIELDS})


def _is_same_manifest(own: Object, stored: Object, rules: tuple[Rule, ...]) -> bool:
    if (stored_own := _own(stored, rules)) is stored:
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
