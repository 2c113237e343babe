"""The fence: what `mode: Enforce` refuses in the final pod, whatever made it so."""

from collections.abc import Iterator

from podplace.kinds.workload import Workload
from podplace.kube.keys import NODE_FAILURE_TAINTS
from podplace.kube.logic import limit_combinations
from podplace.kube.requirements import NodeRequirements
from podplace.kube.tolerations import Toleration, read_tolerations
from podplace.merge.resolution import resolve
from podplace.merge.scope import Scope, ScopedRules, scope_rules
from podplace.policy.context import Context
from podplace.policy.policy import Rule
from podplace.policy.selection import Policies
from podplace.results import Finding, Object, Severity

ALWAYS_ALLOWED = tuple(Toleration(key, "Exists", "", "NoExecute") for key in NODE_FAILURE_TAINTS)


def check_fence(workload: Workload, policies: Policies, context: Context) -> tuple[Finding, ...]:
    """The denials for a workload as it stands. Nothing is merged first."""
    rules = [
        r for r in policies.select(workload, context) if r.is_cluster_wide and r.mode != "Warn"
    ]
    if not (fences := {rule.policy for rule in rules if rule.mode == "Enforce"}):
        return ()
    scoped, findings = scope_rules(workload, rules, context)
    denials = [f for f in findings if f.severity is Severity.DENIAL and f.policy in fences]
    return (*denials, *breaches(workload.spec, scoped))


def breaches(spec: Object, scoped: ScopedRules) -> Iterator[Finding]:
    if not (fences := [rule for rule, _ in scoped if rule.mode == "Enforce"]):
        return
    if node := spec.get("nodeName"):
        message = f"does not allow nodeName ({node}), which bypasses the scheduler: remove it"
        yield _denial(fences[0].policy, "fence-node-name", message)
    else:
        yield from _unmet_requirements(spec, fences)
    granted = [
        Toleration.of(item.value)
        for rule, _ in scoped
        for item in rule.placement.tolerations
        if rule.is_cluster_wide
    ]
    for rule in fences:
        if rule.allowed_tolerations is not None:
            allowed = (*rule.allowed_tolerations, *ALWAYS_ALLOWED, *granted)
            for toleration in dict.fromkeys(read_tolerations(spec)):
                if not any(a.covers(toleration) and a.outlasts(toleration) for a in allowed):
                    message = (
                        f"does not allow the toleration {toleration}: "
                        "remove it, or have it added to allowedTolerations"
                    )
                    yield _denial(rule.policy, "fence-toleration", message)


def _unmet_requirements(spec: Object, fences: list[Rule]) -> Iterator[Finding]:
    own = NodeRequirements.of(spec)
    limit_combinations(len(own.terms or ()))
    for resolved in resolve(tuple((rule, Scope.EVERYTHING) for rule in fences)).requirements:
        if not own.implies(resolved.part.nodes.alternatives()):
            message = f"requires {resolved.part}, but the pod's nodeSelector and affinity do not"
            yield _denial(resolved.part.policy, "fence-unplaced", message)


def _denial(policy: str, code: str, message: str) -> Finding:
    return Finding(Severity.DENIAL, code, f"policy {policy} {message}", policy)
