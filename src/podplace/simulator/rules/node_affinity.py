"""`nodeSelector` and required node affinity."""

from collections.abc import Iterator
from typing import Final

from podplace.kube.requirements import NodeRequirements
from podplace.kube.terms import NEVER, Expression
from podplace.simulator.nodes import Nodes, NodeSet
from podplace.simulator.rejection import Rejection, Rule
from podplace.simulator.snapshot import Snapshot

# A label with more values, such as the hostname, would give each node a reason of its own.
_MAX_VALUES_NAMED: Final = 32


def reject(snapshot: Snapshot, requirements: NodeRequirements) -> Iterator[Rejection]:
    nodes = snapshot.nodes
    for expression in requirements.selector:
        yield from _failing(nodes, nodes.all, "nodeSelector", expression)
    if (terms := requirements.terms) is None:
        return
    rejected = nodes.all & ~nodes.satisfying(NodeRequirements((), terms))
    if not terms:
        yield Rejection(Rule.NODE_AFFINITY, rejected, "required node affinity has no terms")
        return
    shared = set(terms[0]).intersection(*terms)
    for expression in dict.fromkeys(each for each in terms[0] if each in shared):
        yield from _failing(nodes, rejected, "node affinity", expression)
    # Where what the terms have in common is the only obstacle, the rest is no reason.
    rest = tuple(tuple(each for each in term if each not in shared) for term in terms)
    rejected &= ~nodes.satisfying(NodeRequirements((), rest))
    for number, term in enumerate(rest, start=1):
        for expression in term:
            yield from _failing(nodes, rejected, f"node affinity term {number}", expression)


def _failing(
    nodes: Nodes, among: NodeSet, source: str, expression: Expression
) -> Iterator[Rejection]:
    failing = among & ~nodes.matching(expression)
    key, needs = expression.key, f"{source} needs {expression}"
    if expression == NEVER:
        yield Rejection(Rule.NODE_AFFINITY, failing, f"{source} is empty, and so matches no node")
    elif expression.is_field or len(nodes.domains(key)) > _MAX_VALUES_NAMED:
        yield Rejection(Rule.NODE_AFFINITY, failing, needs, key, expression)
    else:
        for value, domain in sorted(nodes.domains(key).items()):
            message = f"{needs}, but the node has {key}={value}"
            yield Rejection(Rule.NODE_AFFINITY, failing & domain, message, key, expression)
        unlabelled = failing & ~nodes.labelled(key)
        message = f"{needs}, but the node has no such label"
        yield Rejection(Rule.NODE_AFFINITY, unlabelled, message, key, expression)
