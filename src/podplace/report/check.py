"""A check as text and as a page: workloads by pools, and the reasons behind each verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Final

from podplace.checks.results import CheckResult, Reason, Unbuilt, Verdict, WorkloadCheck
from podplace.report.matrix import Cell, Matrix, Row, letter_of, matrix_lines, matrix_page, wrapped
from podplace.results import Severity, count_of, join_words, name_some
from podplace.simulator.fit import Filter
from podplace.simulator.nodes import Nodes, NodeSet
from podplace.simulator.pools import Pool

_NODES_NAMED: Final = 3
_EXPLAINED: Final = (Verdict.NOWHERE, Verdict.TOO_FEW)


def headline(workload: WorkloadCheck) -> str:
    has = f"{workload.placed:,} of {count_of(workload.replicas, 'pod')} can land"
    match workload.verdict:
        case Verdict.NOWHERE:
            return "no pod of it would be made" if _refusals(workload) else "no node will take it"
        case Verdict.ESCAPES:
            places = [name_nodes(workload.all_nodes, workload.escaping)] * bool(workload.escaping)
            places += (f"a new node of {name}" for name in workload.escaping_pools)
            return f"it can land where the policy would not let it: {'; '.join(places)}"
        case Verdict.TOO_FEW:
            return f"only {has}"
        case Verdict.SCALE_UP if not workload.replicas:
            pools = join_words(workload.growing_pools, "or")
            return f"it has no pods now; a new node of {pools} would take one"
        case Verdict.SCALE_UP:
            return f"{has} now; {join_words(workload.growing_pools, 'or')} would add a node"
    if not workload.open:
        return "every pod of it has a node"
    return f"it can land on {count_of(workload.open.bit_count(), 'node')}"


def _refusals(workload: WorkloadCheck) -> list[str]:
    return [
        str(each) for each in workload.stuck or workload.reasons if each.rule == Filter.ADMISSION
    ]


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
    notes = {"Not built": list(map(describe_unbuilt, result.unbuilt)), "Notes": result.notes}
    notes |= {"Warnings": result.warnings, "Not checked": result.unchecked}
    return matrix_page(check_matrix(result.pools, worst_first), notes)


def describe_unbuilt(unbuilt: Unbuilt) -> str:
    return f"{unbuilt.location}: {unbuilt}: {unbuilt.reason}"


def reasons_against(workload: WorkloadCheck, pools: Sequence[Pool]) -> Iterator[str]:
    """Why some of its pods have no node, with each pool called by its name."""
    if workload.verdict is not Verdict.ESCAPES:
        yield from _reasons(workload, pools, {}, [pool.name for pool in pools])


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


def check_lines(result: CheckResult, width: int, verbose: bool = False) -> Iterator[str]:
    if result.workloads:
        yield from matrix_lines(check_matrix(result.pools, result.workloads), width)
    explained: dict[tuple[Reason, ...], WorkloadCheck] = {}
    for workload, *others in [[w] for w in result.workloads] if verbose else _alike(result):
        details = [f"hint: {hint}" for hint in workload.hints]
        if workload.missed:
            details.append(f"no pod on {name_nodes(workload.all_nodes, workload.missed)}")
        if verbose or workload.verdict in _EXPLAINED:
            details += _reasons(workload, result.pools, explained)
        details += remarks(workload, with_notes=verbose)
        if details or workload.verdict is not Verdict.OK:
            yield ""
            yield from wrapped(f"{workload}: {headline(workload)}", 0, width)
            details += [f"the same for {name_some(list(map(str, others)))}"] if others else []
            for text in details:
                yield from wrapped(text, 2, width)
            if workload.location:
                yield f"  at {workload.location}, in app {workload.app}"
    yield from [""] if result.workloads else ()
    for text in result.notes:
        yield from wrapped(f"note: {text}", 0, width)
    for each in result.unbuilt:
        yield from wrapped(f"unbuilt: {describe_unbuilt(each)}", 0, width)
    for text in result.unchecked:
        yield from wrapped(f"unchecked: {text}", 0, width)
    counts = Counter(workload.verdict for workload in result.workloads)
    verdicts = ", ".join(f"{counts[each]:,} {each}" for each in reversed(Verdict) if counts[each])
    unbuilt = f"; {count_of(len(result.unbuilt), 'app')} not built" if result.unbuilt else ""
    yield f"{count_of(len(result.workloads), 'workload')}{': ' * bool(counts)}{verdicts}{unbuilt}"


def _alike(result: CheckResult) -> Iterable[list[WorkloadCheck]]:
    """The workloads, in groups of which there is the same to say."""
    groups: dict[object, list[WorkloadCheck]] = {}
    for each in result.workloads:
        why = (
            (each.stuck or each.reasons, str(each.new_nodes)) if each.verdict in _EXPLAINED else ()
        )
        key = headline(each), each.hints, each.missed, why, *remarks(each, with_notes=False)
        groups.setdefault(key, []).append(each)
    return groups.values()


def _reasons(
    workload: WorkloadCheck,
    pools: Sequence[Pool],
    explained: dict[tuple[Reason, ...], WorkloadCheck],
    names: Sequence[str] = (),
) -> Iterator[str]:
    reasons = workload.stuck or workload.reasons
    if refusals := _refusals(workload):
        yield from refusals
    elif reasons and (first := explained.setdefault(reasons, workload)) is not workload:
        yield f"for the same reasons as {first}"
    else:
        letters: dict[str, list[str]] = {}
        for index, pool in enumerate(pools):
            for text in reasons_in(pool, reasons, workload.all_nodes):
                letters.setdefault(text, []).append(names[index] if names else letter_of(index))
        yield from (f"{', '.join(hit)}: {text}" for text, hit in letters.items())
    for name, own in workload.new_nodes.items():
        yield from (f"a new node of {name}: {text}" for text in own)
