"""An explanation as text."""

import textwrap
from collections.abc import Iterator

from podplace.documents import to_yaml
from podplace.explain.explanation import Explanation, PodExplanation
from podplace.results import Location


def explanation_lines(explanation: Explanation) -> Iterator[str]:
    namespace = f"{explanation.namespace}/" if explanation.namespace else ""
    component = f" ({explanation.component})" if explanation.component else ""
    yield f"{explanation.kind} {namespace}{explanation.name}{component}"
    if explanation.file:
        yield f"  at {Location(explanation.file, explanation.line or 0)}, in app {explanation.app}"

    yield "\nPolicies, highest rank first:" if explanation.policies else "\nThere is no policy."
    for policy in explanation.policies:
        name = policy.name if policy.mode == "Apply" else f"{policy.name} (mode {policy.mode})"
        verdict = "matches" if policy.matches else "does not match"
        separator = "" if not policy.reason else "; " if policy.matches else ": "
        yield f"  {name} {verdict}{separator}{policy.reason}"

    if explanation.fields:
        yield "\nWhat they ask for:"
    for origin in explanation.fields:
        yield f"  {origin.field}: {origin.value}"
        yield f"    from policy {origin.policy}, {origin.source}; {origin.status}"

    if explanation.findings:
        yield "\nFindings:"
    for finding in explanation.findings:
        yield f"  {finding.severity}: {finding.message}"

    if explanation.own and explanation.own != explanation.placement:
        yield "\nIts own placement:"
        yield textwrap.indent(to_yaml(explanation.own), "  ").rstrip()
    yield "\nResulting placement:" if explanation.placement else "\nIt has no placement."
    if explanation.placement:
        yield textwrap.indent(to_yaml(explanation.placement), "  ").rstrip()
    if explanation.pods is not None:
        yield from _pod_lines(explanation, explanation.pods)


def _pod_lines(explanation: Explanation, pods: list[PodExplanation]) -> Iterator[str]:
    if explanation.kind == "Pod" and pods and pods[0].placement:
        yield "\nThe pod has, with Kubernetes' defaults and as admitted when it was made:"
        yield textwrap.indent(to_yaml(pods[0].placement), "  ").rstrip()
    yield "\nPods:" if pods else "\nNo pod of it is running."
    for pod in pods:
        yield f"  {pod.name} is on {pod.node or 'no node'}: {pod.verdict}"
        yield from (f"    {reason}" for reason in pod.reasons)
