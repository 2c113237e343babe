"""Place a DaemonSet's template, and hold it to the fence. Its pods are never touched."""

from typing import Final

from msgspec.structs import replace

from podplace.admission.answer import ALLOWED, Answer, answer
from podplace.admission.review import NamespaceView, Request, read_object
from podplace.edits import diff
from podplace.kinds.builtin import read_builtin
from podplace.kinds.workload import Workload
from podplace.kube.objects import METADATA, require_shape
from podplace.merge import check_fence, merge
from podplace.merge.record import own_template, with_record
from podplace.policy.context import Sender
from podplace.results import Finding, Object, PodplaceError, Severity

_TEMPLATE_PATH: Final = ("spec", "template")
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
    own = own_template(template)
    context = view.context(Sender.ANYONE)
    outcome = merge(replace(workload, spec=own["spec"]), view.known_policies(), context)
    placed, findings = with_record(own, outcome), outcome.findings
    if stored and own == own_template(stored) and placed != stored:
        # The same manifest again, as `kubectl apply` sends it: that must not start a rollout.
        placed, findings = stored, (_PLACEMENT_KEPT,)
    return answer(findings, tuple(diff(template, placed, _TEMPLATE_PATH)))


def check_daemon_set(request: Request, view: NamespaceView) -> Answer:
    daemon_set = read_object(request.object)
    if _template(daemon_set) == _stored_template(request):
        return ALLOWED
    context = view.context(Sender.ANYONE)
    return answer(check_fence(_workload(daemon_set, request), view.known_policies(), context))


def _stored_template(request: Request) -> Object | None:
    return _template(read_object(request.old_object)) if request.operation == "UPDATE" else None


def _template(daemon_set: Object) -> Object:
    require_shape(daemon_set, {"spec": {"template": {"metadata": METADATA, "spec": {}}}}, ())
    return (daemon_set.get("spec") or {}).get("template") or {}


def _workload(daemon_set: Object, request: Request) -> Workload:
    typed = {**daemon_set, "apiVersion": "apps/v1", "kind": "DaemonSet"}
    if (workload := read_builtin(typed, request.namespace)) is None:
        raise PodplaceError("the DaemonSet has no pod template")
    return workload
