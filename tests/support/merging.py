"""Merge plain objects, and judge the result without podplace's own logic."""

from podplace.edits import apply_edits
from podplace.kinds.builtin import read_builtin
from podplace.merge import merge
from podplace.policy.context import Context
from podplace.policy.policy import read_policy
from podplace.policy.selection import Policies
from tests.support.objects import REQUIRED


def as_policies(*policies):
    """From resources or bare specs. Bare ones rank in the order given."""
    return Policies(read_policy(policy, f"p{index}") for index, policy in enumerate(policies))


def merged(obj, *policies, context=None):
    return merge(read_builtin(obj), as_policies(*policies), context or Context())


def placed(obj, *policies):
    return apply_edits(obj, merged(obj, *policies).edits)


def codes(outcome):
    return [finding.code for finding in outcome.findings]


def _holds(expression, value):
    operator, values = expression["operator"], expression.get("values", [])
    if operator in ("Gt", "Lt"):
        sign = 1 if operator == "Gt" else -1
        return bool(value and value.isdigit()) and sign * (int(value) - int(values[0])) > 0
    if operator.endswith("In"):
        return (value in values) == (operator == "In")
    return (value is not None) == (operator == "Exists")


def satisfies(pod_spec, name, labels):
    """Whether a node passes the scheduler's NodeAffinity filter."""
    if any(labels.get(key) != value for key, value in pod_spec.get("nodeSelector", {}).items()):
        return False
    required = pod_spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)
    return required is None or any(
        term
        and all(_holds(e, labels.get(e["key"])) for e in term.get("matchExpressions", ()))
        and all(_holds(e, name) for e in term.get("matchFields", ()))
        for term in required["nodeSelectorTerms"]
    )
