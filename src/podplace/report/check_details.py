"""The sentences that say why a workload got its verdict. The table and the page share them."""

from collections.abc import Iterator, Sequence
from typing import Final

from podplace.checks.results import Reason, Verdict, WorkloadCheck
from podplace.results import count_of, join_words
from podplace.simulator import NodeSet
from podplace.simulator.nodes import Nodes
from podplace.simulator.pools import Pool

_NODES_NAMED: Final = 3


def headline(workload: WorkloadCheck) -> str:
    has = f"{workload.placed:,} of {count_of(workload.replicas, 'pod')} can land"
    match workload.verdict:
        case Verdict.NOWHERE:
            return "no node will take it"
        case Verdict.ESCAPES:
            nodes = name_nodes(workload.all_nodes, workload.escaping)
            return f"it can land where the policy would not let it: {nodes}"
        case Verdict.TOO_FEW:
            return f"only {has}"
        case Verdict.SCALE_UP:
            return f"{has} now; {join_words(workload.growing_pools, 'or')} would add a node"
    return f"it can land on {count_of(workload.open.bit_count(), 'node')}"


def name_nodes(nodes: Nodes, chosen: NodeSet) -> str:
    count = chosen.bit_count()
    first: list[str] = []
    while chosen and len(first) < _NODES_NAMED:
        lowest = chosen & -chosen
        first.append(nodes.items[lowest.bit_length() - 1].name)
        chosen ^= lowest
    return join_words([*first, f"{count - len(first):,} more"] if chosen else first)


def reasons_in(pool: Pool, reasons: Sequence[Reason], nodes: Nodes) -> list[str]:
    """A reason that holds for part of the pool names those nodes."""
    return [
        str(reason) if hit == pool.nodes else f"{reason} [{name_nodes(nodes, hit)}]"
        for reason in reasons
        if (hit := reason.nodes & pool.nodes)
    ]


def remarks(workload: WorkloadCheck) -> Iterator[str]:
    yield from (f"{finding.severity}: {finding.message}" for finding in workload.findings)
    yield from (f"unchecked: {text}" for text in workload.unchecked)
