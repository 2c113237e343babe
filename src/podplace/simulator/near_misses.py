"""What a pod with nowhere to go most likely meant."""

from collections.abc import Iterator

from podplace.kube.terms import Expression
from podplace.results import nearest
from podplace.simulator.filtering import Fit
from podplace.simulator.nodes import Nodes
from podplace.simulator.snapshot import Snapshot

_MAX_VALUES_LISTED = 5


def near_misses(snapshot: Snapshot, fit: Fit) -> Iterator[str]:
    """One for each label that the pod asks for and no node has."""
    for expression in dict.fromkeys(rejection.expression for rejection in fit.rejections):
        if expression and (text := snapshot.remember(_near_miss_in, expression)):
            yield text


def _near_miss_in(snapshot: Snapshot, wanted: Expression) -> str | None:
    return near_miss(snapshot.nodes, wanted)


def near_miss(nodes: Nodes, wanted: Expression) -> str | None:
    """What the nodes have instead, if this asks for a label that none has."""
    if wanted.operator not in ("In", "Exists") or nodes.matching(wanted):
        return None
    if wanted.is_field:
        name = nearest(wanted.values[0], nodes.index_of) if wanted.values else None
        return f"no node has {wanted}" + (f"; did you mean {name}?" if name else "")
    key = wanted.key if nodes.labelled(wanted.key) else nearest(wanted.key, _label_keys(nodes))
    if key is None:
        tainted = [taint for taint in nodes.tainted if taint.key == wanted.key]
        return f"no node has {wanted}" + (f"; {tainted[0]} is a taint only" if tainted else "")
    domains = nodes.domains(key)
    closest = [value for each in wanted.values if (value := nearest(each, domains))]
    others = ", ".join(
        f"{count:,} {'has' if count == 1 else 'have'} {key}={value}"
        for value in dict.fromkeys(closest or sorted(domains)[:_MAX_VALUES_LISTED])
        for count in [domains[value].bit_count()]
    )
    return f"no node has {wanted}; {others}"


def _label_keys(nodes: Nodes) -> list[str]:
    return sorted({key for node in nodes.items for key in node.labels})
