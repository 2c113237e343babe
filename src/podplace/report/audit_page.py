"""An audit as a page."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from podplace.audit.results import FAILING, MissingAgent, PodResult, PodVerdict, WorkloadResult
from podplace.audit.workloads import Evaluation
from podplace.report.matrix import Cell, Matrix, Row, matrix_page
from podplace.results import count_of, name_some
from podplace.simulator.pools import Pool


def audit_page(evaluation: Evaluation) -> str:
    agents = evaluation.audit.missing_agents
    notes = {
        "Summary": list(_summary(evaluation)),
        "Missing agents": [t for each in agents for t in (_agent(each), each.command) if t],
        "Problems": evaluation.audit.problems,
    }
    return matrix_page(_matrix(evaluation), notes)


def _matrix(evaluation: Evaluation) -> Matrix:
    pools, nodes = evaluation.pools(), evaluation.snapshot.nodes
    pool_of = {name: pool.name for pool in pools for name in nodes.names(pool.nodes)}

    def row(workload: WorkloadResult) -> Row:
        pods: dict[str | None, list[PodResult]] = {}
        for pod in workload.pods:
            pods.setdefault(pool_of.get(pod.node or ""), []).append(pod)
        cells = tuple(_cell(pods.get(pool.name, ())) for pool in pools)
        return Row(str(workload), workload.verdict, cells, partial(_why, workload, pods))

    legend = (
        "Each cell counts the workload's pods in that pool.",
        "! marks pods on a node that the policy rules out.",
    )
    return Matrix("Where the pods are", legend, pools, list(map(row, evaluation.audit.workloads)))


def _cell(pods: Sequence[PodResult]) -> Cell:
    if any(pod.verdict in FAILING for pod in pods):
        return Cell(len(pods), "escape")
    return Cell(len(pods), "all" if pods else "none")


def _why(
    workload: WorkloadResult, pods: dict[str | None, list[PodResult]], pool: Pool | None
) -> tuple[str, ...]:
    if pool is None:
        return tuple(_details(workload)) or ("Every pod is where it belongs.",)
    return tuple(_pod_lines(pods.get(pool.name, ()), every=True)) or ("It has no pod there.",)


def _details(workload: WorkloadResult) -> list[str]:
    stranded = ["stranded: a pod of it that is made again would not start"]
    findings = (f"{finding.severity}: {finding.message}" for finding in workload.findings)
    return [*stranded[: workload.stranded], *_pod_lines(workload.pods), *findings]


def _pod_lines(pods: Iterable[PodResult], every: bool = False) -> Iterator[str]:
    alike: dict[tuple[PodVerdict, tuple[str, ...]], list[str]] = {}
    for pod in pods:
        missed = (f"its node lacks the preferred {text}" for text in pod.missed_preferences)
        if (reasons := (*pod.reasons, *missed)) or every:
            where = f"{pod.name} on {pod.node}" if pod.node else pod.name
            alike.setdefault((pod.verdict, reasons), []).append(where)
    for (verdict, reasons), names in alike.items():
        yield ": ".join(filter(None, (verdict, name_some(names), "; ".join(reasons))))


def _agent(agent: MissingAgent) -> str:
    return (
        f"{agent.namespace}/{agent.name} has no pod on {name_some(agent.nodes)} "
        f"({agent.pool}, policy {agent.policy}): {agent.reason}"
    )


def _summary(evaluation: Evaluation) -> Iterator[str]:
    audit, counts = evaluation.audit, Counter(evaluation.audit.counts())
    parts = [f"{counts[each]:,} {each}" for each in reversed(PodVerdict) if counts[each]]
    parts += [f"{audit.uncovered:,} matched by no policy"] if audit.uncovered else []
    scope = (
        f"namespace {evaluation.namespace} (-A audits all)"
        if evaluation.namespace
        else "the cluster"
    )
    total = count_of(counts.total() + audit.uncovered, "pod")
    yield from (f"unchecked: {text}" for text in audit.unchecked)
    yield f"{total} in {scope}" + (f": {', '.join(parts)}" if parts else "")
    if evaluation.in_force.are_given:
        stranded = sum(workload.stranded for workload in audit.workloads)
        moved = sum(w.verdict is PodVerdict.STRAY and not w.stranded for w in audit.workloads)
        yield f"The given policy would move {count_of(moved, 'workload')} and strand {stranded:,}."
