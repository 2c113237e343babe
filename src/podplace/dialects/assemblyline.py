"""Assemblyline's chart values: one spelling for its core pods, another for its scaler's."""

from collections.abc import Iterator
from typing import Any, Final

from podplace.dialects import Imported
from podplace.documents import to_yaml
from podplace.edits import value_at, with_value
from podplace.kinds.fields import translate
from podplace.kinds.workload import Workload
from podplace.kube.keys import PREFERRED, REQUIRED_TERMS_PATH
from podplace.kube.objects import POD_SPEC, require_shape
from podplace.kube.owners import Identity
from podplace.kube.requirements import NodeRequirements
from podplace.kube.terms import Expression, Term, as_text, extend_term, read_expression
from podplace.merge import merge
from podplace.policy.context import Context
from podplace.policy.selection import Policies
from podplace.results import InputError, Object, PodplaceError, Problem, join_words

_SCALER: Final = ("configuration", "core", "scaler")
_SELECTOR: Final = (*_SCALER, "linux_node_selector")
_TOLERATIONS: Final = (*_SCALER, "service_defaults", "tolerations")
_SERVICE_LABELS: Final = {"section": "service"}
_OPERATORS: Final = ("In", "NotIn", "Exists", "DoesNotExist")
_SELECTOR_SHAPE: Final = {
    "label": [{"key": str, "operator": str, "values": [str]}],
    "field": [{"key": str, "value": str}],
}
_SERVICES_MATCH: Final = {"podSelector": {"matchLabels": _SERVICE_LABELS}}
# The Jobs that install services have the services' label, and the placement of core pods.
_INSTALL_JOBS_MATCH: Final = {"kinds": ["Job"]}


def is_assemblyline(values: Object) -> bool:
    return "configuration" in values or {"nodeAffinity", "tolerations"} >= values.keys()


def import_assemblyline(values: Object) -> Imported:
    require_shape(
        values.get("nodeAffinity"),
        value_at(POD_SPEC, ("affinity", "nodeAffinity")),
        ("nodeAffinity",),
    )
    core = {
        "affinity": values.get("nodeAffinity") and {"nodeAffinity": values["nodeAffinity"]},
        "tolerations": values.get("tolerations") or None,
    }
    tolerations = value_at(values, _TOLERATIONS)
    require_shape(tolerations, [{}], _TOLERATIONS)
    term = _read_selector(value_at(values, _SELECTOR))
    services = {
        "affinity": with_value({}, REQUIRED_TERMS_PATH[1:], [extend_term({}, term)])
        if term
        else None,
        "tolerations": [
            _renamed(t or {}, "toleration_seconds", "tolerationSeconds") for t in tolerations or ()
        ]
        or None,
    }
    spec: Object = {field: value for field, value in core.items() if value}
    if {field: value for field, value in services.items() if value} != spec:
        spec["overrides"] = [{"match": _INSTALL_JOBS_MATCH}, {"match": _SERVICES_MATCH, **services}]
    notes = [
        "the policy also covers the subcharts' pods, which these values did not",
        "the scaler sizes itself from linux_node_selector, so keep that value as well",
    ]
    carried = (("nodeAffinity",), ("tolerations",), _SELECTOR, _TOLERATIONS)
    return Imported({"assemblyline": spec}, notes, carried)


def export_assemblyline(policies: Policies, namespace: str | None) -> tuple[Object, list[str]]:
    """The values, and notes on what they cannot carry."""
    if problems := list(_too_fine(policies)):
        raise InputError(*problems)
    core, lost = _placed(policies, namespace, {"section": "core"})
    services, lost_for_services = _placed(policies, namespace, _SERVICE_LABELS)
    if not core and not services:
        raise PodplaceError("no policy gives Assemblyline's pods a placement; is -n missing?")
    values = {
        "nodeAffinity": value_at(core, ("affinity", "nodeAffinity")),
        "tolerations": core.get("tolerations"),
    }
    values = {key: value for key, value in values.items() if value}
    alternatives = NodeRequirements.of(services).alternatives()
    if len(alternatives) != 1 or any(e.operator not in _OPERATORS for e in alternatives[0]):
        raise PodplaceError(
            "the scaler takes one term of In, NotIn, Exists and DoesNotExist, and the policy's "
            "required node affinity is not that: use the webhook (`podplace manifests`)"
        )
    tolerations = [
        _renamed(t, "tolerationSeconds", "toleration_seconds")
        for t in services.get("tolerations", ())
    ]
    values = with_value(values, _SELECTOR, _write_selector(alternatives[0]) or None)
    values = with_value(values, _TOLERATIONS, tolerations or None)
    if value_at(services, ("affinity", "nodeAffinity", PREFERRED)):
        lost_for_services.append("preferred node affinity")
    notes = [
        f"the {pods} pods take no {join_words(parts, 'or')}"
        for pods, parts in (("core", lost), ("service", lost_for_services))
        if parts
    ]
    return values, [*notes, "the subcharts have keys of their own: `podplace values` writes those"]


def _too_fine(policies: Policies) -> Iterator[Problem]:
    for policy in policies:
        for matcher in policy.matchers:
            by_other_label = any(each.key != "section" for each in matcher.pod_selector)
            by_kind = matcher.kinds and matcher.match.to_object() != _INSTALL_JOBS_MATCH
            if matcher.names or by_kind or by_other_label:
                message = (
                    f"policy {policy.id} tells workloads apart, and these values only tell core "
                    "pods from those with the label section=service: use the webhook"
                )
                yield Problem(message, location=policy.location)
                break


def _placed(
    policies: Policies, namespace: str | None, labels: dict[str, str]
) -> tuple[Object, list[str]]:
    name = f"assemblyline-{labels['section']}"
    workload = Workload(
        "Deployment", name, namespace, (Identity("Deployment", name),), labels, {}, ()
    )
    return translate({}, merge(workload, policies, Context()).spec, ["nodeAffinity", "tolerations"])


def _read_selector(selector: Any) -> Term:
    require_shape(selector, _SELECTOR_SHAPE, _SELECTOR)
    selector = selector or {}
    if wrong := sorted(selector.keys() - _SELECTOR_SHAPE.keys()):
        pasted = selector.get("affinity") or selector
        spec = {"affinity": pasted if "nodeAffinity" in pasted else {"nodeAffinity": pasted}}
        require_shape(spec, POD_SPEC, _SELECTOR)
        terms = NodeRequirements.of(spec).terms or [(Expression("dedicated", "In", ("pool",)),)]
        example = to_yaml({"linux_node_selector": _write_selector(terms[0])}).rstrip()
        message = (
            f"the scaler knows only `label` and `field` here, so {wrong[0]} has no effect. "
            f"It takes one term, not a Kubernetes nodeAffinity. The right form is:\n{example}"
        )
        raise InputError(Problem(message, _SELECTOR))
    labels = tuple(read_expression(each or {}) for each in selector.get("label") or ())
    return labels + tuple(
        Expression(as_text(each.get("key")), operator, (as_text(each.get("value")),), True)
        for each in filter(None, selector.get("field") or ())
        for operator in ["In" if each.get("equal", True) else "NotIn"]
    )


def _write_selector(term: Term) -> Object:
    parts = {
        "label": [
            {"key": e.key, "operator": e.operator, "values": list(e.values)}
            for e in term
            if not e.is_field
        ],
        "field": [
            {"key": e.key, "equal": e.operator == "In", "value": e.values[0]}
            for e in term
            if e.is_field
        ],
    }
    return {name: items for name, items in parts.items() if items}


def _renamed(toleration: Object, old: str, new: str) -> Object:
    return {new if k == old else k: v for k, v in toleration.items() if v is not None}
