"""DaemonSets that stay off a policy's pool, so that its pods have no logs, storage or network."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import msgspec

from podplace.audit.nodes import Nodes
from podplace.audit.owners import Owner
from podplace.audit.results import MissingAgent
from podplace.kube.requirements import NodeRequirements
from podplace.kube.terms import describe_terms
from podplace.kube.tolerations import Taint, Toleration, read_tolerations
from podplace.policy.policy import Rule
from podplace.results import Object, join_words

_TOLERATIONS: Final = "/spec/template/spec/tolerations"


def missing_agents(
    rules: Iterable[Rule], daemon_sets: Sequence[Owner], nodes: Nodes
) -> Iterator[MissingAgent]:
    """Once for each pool, however many policies use it."""
    pools: dict[frozenset[str], Rule] = {}
    for rule in rules:
        if pool := _pool_of(rule, nodes):
            pools.setdefault(pool, rule)
    for pool, rule in pools.items():
        for daemon_set in daemon_sets:
            if agent := _missing(daemon_set, rule, pool, nodes):
                yield agent


def nodes_of(daemon_set: Owner, nodes: Nodes) -> frozenset[str]:
    """Where its template lets it run."""
    spec = daemon_set.placing.spec
    return nodes.admitting(NodeRequirements.of(spec), read_tolerations(spec))


def _pool_of(rule: Rule, nodes: Nodes) -> frozenset[str]:
    tolerations = tuple(Toleration.of(item.value) for item in rule.placement.tolerations)
    allowed = [nodes.admitting(each.nodes, tolerations) for each in rule.placement.requirements]
    return frozenset.intersection(*allowed) if allowed else frozenset()


def _missing(
    daemon_set: Owner, rule: Rule, pool: frozenset[str], nodes: Nodes
) -> MissingAgent | None:
    spec, running = daemon_set.placing.spec, nodes_of(daemon_set, nodes)
    own = NodeRequirements.of(spec)
    selected = pool & nodes.admitting(own, None)
    patch = command = None
    if missed := selected - running:
        tolerations = read_tolerations(spec)
        taints = sorted(
            {t for name in missed for t in nodes.by_name[name].untolerated(tolerations)}
        )
        reason = f"it does not tolerate {join_words(map(str, taints))}"
        patch = _tolerating(taints, has_list=bool(tolerations))
        target = ("-n", daemon_set.namespace, "patch", "daemonset", daemon_set.name)
        text = msgspec.json.encode(patch).decode()
        command = shlex.join(("kubectl", *target, "--type=json", "-p", text))
    elif running and not selected:
        missed, reason = pool, f"it asks for nodes with {describe_terms(own.alternatives())}"
    else:
        return None
    described = ", ".join(map(str, rule.placement.requirements))
    namespace, name = daemon_set.namespace, daemon_set.name
    return MissingAgent(
        namespace, name, rule.policy, described, sorted(missed), reason, patch, command
    )


def _tolerating(taints: Iterable[Taint], has_list: bool) -> list[Object]:
    """A JSON Patch, since a strategic merge would replace the tolerations that are there."""
    values = [Toleration(t.key, "Equal", t.value, t.effect).to_object() for t in taints]
    # Two patches for a DaemonSet with no list would each write the whole of it.
    guard = [] if has_list else [{"op": "test", "path": _TOLERATIONS, "value": None}]
    start: list[Object] = [] if has_list else [{"op": "add", "path": _TOLERATIONS, "value": []}]
    return [
        *guard,
        *start,
        *({"op": "add", "path": f"{_TOLERATIONS}/-", "value": v} for v in values),
    ]
