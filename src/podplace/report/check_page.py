"""A check as a page."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from podplace.checks.results import CheckResult, Reason, Verdict, WorkloadCheck
from podplace.report.check import headline, name_nodes
from podplace.report.matrix import Cell, Matrix, Row, matrix_page
from podplace.results import Severity
from podplace.simulator.nodes import Nodes, NodeSet
from podplace.simulator.pools import Pool


def reasons_in(pool: Pool, reasons: Sequence[Reason], nodes: Nodes) -> list[str]:
    """A reason that holds for part of the pool names those nodes."""
    return [
        str(reason) if hit == pool.nodes else f"{reason} [{name_nodes(nodes, hit)}]"
        for reason in reasons
        if (hit := reason.nodes & pool.nodes)
    ]


def remarks(workload: WorkloadCheck, with_notes: bool = True) -> Iterator[str]:
    findings = (f for f in workload.findings if with_notes or f.severity is not Severity.NOTE)
    yield from (f"{finding.severity}: {finding.message}" for finding in findings)
    yield from (f"unchecked: {text}" for text in workload.unchecked)


def check_matrix(pools: list[Pool], workloads: Iterable[WorkloadCheck]) -> Matrix:
    @cache
    def cells(open_nodes: NodeSet, escaping: NodeSet) -> tuple[Cell, ...]:
        return tuple(_cell(pool, open_nodes & pool.nodes, escaping & pool.nodes) for pool in pools)

    legend = (
        "Each cell counts the pool's nodes on which the workload can land.",
        "! marks nodes that the policy would rule out.",
    )
    rows = [Row(str(w), w.verdict, cells(w.open, w.escaping), partial(_why, w)) for w in workloads]
    return Matrix("Where each workload can land", legend, pools, rows)


def check_page(result: CheckResult) -> str:
    worst_first = sorted(result.workloads, key=lambda each: list(Verdict).index(each.verdict))
    notes = {"Not built": [f"{u}: {u.reason}" for u in result.unbuilt], "Notes": result.notes}
    notes |= {"Warnings": result.warnings, "Not checked": result.unchecked}
    return matrix_page(check_matrix(result.pools, worst_first), notes)


def _cell(pool: Pool, taking: NodeSet, escaping: NodeSet) -> Cell:
    if escaping or not taking:
        return Cell(taking.bit_count(), "escape" if escaping else "none")
    return Cell(taking.bit_count(), "all" if taking == pool.nodes else "some")


def _why(workload: WorkloadCheck, pool: Pool | None) -> tuple[str, ...]:
    if pool is None:
        growth = (f"a new node of {n}: {t}" for n, own in workload.new_nodes.items() for t in own)
        return (headline(workload), *workload.hints, *remarks(workload), *growth)
    nodes, lines = workload.all_nodes, []
    if taking := workload.open & pool.nodes:
        lines.append(f"It can land on {name_nodes(nodes, taking)}.")
    if escaping := workload.escaping & pool.nodes:
        lines.append(f"The policy would rule out {name_nodes(nodes, escaping)}.")
    first = reasons_in(pool, workload.reasons, nodes)
    later = (text for text in reasons_in(pool, workload.stuck, nodes) if text not in first)
    return (*lines, *first, *(f"For pod {workload.placed + 1}: {text}" for text in later))
