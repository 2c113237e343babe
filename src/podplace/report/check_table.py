"""A check as text: workloads by pools, and then the reasons."""

from collections import Counter
from collections.abc import Iterator, Sequence

from podplace.checks.results import CheckResult, Reason, Verdict, WorkloadCheck
from podplace.report.check_details import headline, name_nodes, reasons_in, remarks
from podplace.report.check_matrix import check_matrix
from podplace.report.matrix import letter_of, matrix_lines
from podplace.report.text import wrapped
from podplace.results import Severity, count_of
from podplace.simulator.pools import Pool


def check_lines(result: CheckResult, width: int, verbose: bool = False) -> Iterator[str]:
    yield from matrix_lines(check_matrix(result.pools, result.workloads), width)
    explained: dict[tuple[Reason, ...], WorkloadCheck] = {}
    for workload in result.workloads:
        details = [f"hint: {hint}" for hint in workload.hints]
        if workload.missed:
            details.append(f"no pod on {name_nodes(workload.all_nodes, workload.missed)}")
        if verbose or workload.verdict in (Verdict.NOWHERE, Verdict.TOO_FEW):
            details += _reasons(workload, result.pools, explained)
        details += (t for t in remarks(workload) if verbose or not t.startswith(Severity.NOTE))
        if details or workload.verdict is not Verdict.OK:
            yield ""
            yield from wrapped(f"{workload}: {headline(workload)}", 0, width)
            for text in details:
                yield from wrapped(text, 2, width)
    yield ""
    for text in result.unchecked:
        yield from wrapped(f"unchecked: {text}", 0, width)
    counts = Counter(workload.verdict for workload in result.workloads)
    verdicts = ", ".join(f"{counts[each]:,} {each}" for each in reversed(Verdict) if counts[each])
    yield f"{count_of(len(result.workloads), 'workload')}: {verdicts}"


def _reasons(
    workload: WorkloadCheck,
    pools: Sequence[Pool],
    explained: dict[tuple[Reason, ...], WorkloadCheck],
) -> Iterator[str]:
    reasons = workload.stuck or workload.reasons
    if reasons and (first := explained.setdefault(reasons, workload)) is not workload:
        yield f"for the same reasons as {first}"
    else:
        letters: dict[str, list[str]] = {}
        for index, pool in enumerate(pools):
            for text in reasons_in(pool, reasons, workload.all_nodes):
                letters.setdefault(text, []).append(letter_of(index))
        yield from (f"{', '.join(hit)}: {text}" for text, hit in letters.items())
    for name, own in workload.new_nodes.items():
        yield from (f"a new node of {name}: {text}" for text in own)
