"""A survey as text: the answer, the pools, each cause once, and what was not examined."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from podplace.report.matrix import table, wrapped
from podplace.results import count_of, join_words, name_some
from podplace.surveys.results import Risk, RiskCode, Survey, SurveyedPool

TITLES: Final = {
    RiskCode.NO_MATCHING_NODE: "No node would take a new pod",
    RiskCode.MISSING_AGENT: "Agents missing from a pool",
    RiskCode.ONE_NODE: "Every replica on one node",
    RiskCode.ALL_ON_SPOT: "Every replica on spot nodes",
    RiskCode.ONE_ZONE: "Every replica in one zone",
    RiskCode.CATCH_ALL_TOLERATION: "On a tainted pool only through a catch-all toleration",
    RiskCode.UNTAINTED_POOL: "Strangers on a pool that has no taint",
}
_MOST_LINES: Final = 80


class _Limits(NamedTuple):
    """How many are shown: pools, causes of one risk, and workloads of one cause."""

    pools: int
    causes: int
    workloads: int


_SHORTER_AND_SHORTER: Final = (
    _Limits(20, 5, 5),
    _Limits(15, 3, 3),
    _Limits(12, 3, 1),
    _Limits(10, 2, 1),
    _Limits(10, 1, 1),
    _Limits(5, 1, 1),
)


def survey_lines(survey: Survey, width: int, verbose: bool = False) -> list[str]:
    """Without `verbose`, as much as fits one screen."""
    causes = risks_by_cause(survey.risks)
    for limits in (None,) if verbose else _SHORTER_AND_SHORTER:
        lines = list(_lines(survey, causes, width, limits))
        if len(lines) <= _MOST_LINES:
            break
    return lines


def risks_by_cause(risks: Sequence[Risk]) -> dict[RiskCode, list[list[Risk]]]:
    """Within a code the commonest cause is first, and within a cause the largest workload."""
    alike: dict[RiskCode, dict[str, list[Risk]]] = {}
    for risk in risks:
        alike.setdefault(risk.code, {}).setdefault(risk.reason, []).append(risk)
    return {
        code: [
            sorted(c, key=lambda r: -r.pods) for c in sorted(own.values(), key=len, reverse=True)
        ]
        for code, own in alike.items()
    }


def survey_answer(survey: Survey) -> Iterator[str]:
    counts, scope = survey.counts, f" in {survey.namespace}" if survey.namespace else ""
    workloads = count_of(counts.workloads, "workload") + scope
    if counts.at_risk:
        yield f"{counts.at_risk:,} of {workloads} {'is' if counts.at_risk == 1 else 'are'} at risk."
    elif counts.pods:
        but = ", but not everything was examined" if survey.unchecked else ""
        yield f"No risk was found in {workloads}{but}."
    else:
        yield "No pods were seen, so nothing is known of the risks."
    facts = [f"{count_of(counts.nodes, 'node')} in {count_of(len(survey.pools), 'pool')}"]
    facts = facts if counts.nodes else []
    pending = f", of which {counts.pending:,} Pending" if counts.pending else ""
    facts += [f"{count_of(counts.pods, 'pod')}{scope}{pending}"] if counts.pods else []
    single = (
        f" {count_of(counts.single_replica, 'workload has', 'workloads have')} only one replica."
    )
    if facts:
        yield f"Seen: {join_words(facts)}.{single if counts.single_replica else ''}"


def _lines(
    survey: Survey, causes: dict[RiskCode, list[list[Risk]]], width: int, limits: _Limits | None
) -> Iterator[str]:
    for text in survey_answer(survey):
        yield from wrapped(text, 0, width)
    if survey.pools:
        yield ""
        yield from _pools(survey, width, limits)
    for code, own in causes.items():
        workloads = len({(r.kind, r.namespace, r.name) for cause in own for r in cause})
        yield from ("", f"{TITLES[code]}: {count_of(workloads, 'workload')}")
        shown = own[: limits and limits.causes]
        for cause, following in zip(shown, [*shown[1:], None], strict=True):
            yield from wrapped(f"{cause[0].reason}:", 2, width)
            yield from _workloads(cause, width, limits)
            if not following or following[0].next_step != cause[0].next_step:
                yield from wrapped(f"Next: {cause[0].next_step}.", 2, width)
        if hidden := own[len(shown) :]:
            yield f"  -v shows {count_of(len(hidden), 'other cause')}."
    if survey.unchecked:
        yield from ("", "Not checked:")
        yield from (line for text in survey.unchecked for line in wrapped(text, 2, width))


def _workloads(cause: list[Risk], width: int, limits: _Limits | None) -> Iterator[str]:
    shown = cause[: limits and limits.workloads]
    for risk in shown:
        more = (
            f", and {len(cause) - len(shown):,} more"
            if risk is shown[-1] and cause[len(shown) :]
            else ""
        )
        yield from wrapped(
            f"{risk.kind} {risk.namespace}/{risk.name} ({_extent(risk)}){more}", 4, width
        )
        if risk.command and not limits:
            yield f"      {risk.command}"


def _extent(risk: Risk) -> str:
    if risk.code is RiskCode.MISSING_AGENT:
        return f"{count_of(risk.pods, 'node')} of {name_some(risk.pools or ['no pool'])}"
    pods = count_of(risk.pods, "pod") if risk.pods else "no pods now"
    if risk.where:
        return f"{pods} {'in zone' if risk.code is RiskCode.ONE_ZONE else 'on'} {risk.where}"
    return f"{pods} on {name_some(risk.pools)}" if risk.pools else pods


def _pools(survey: Survey, width: int, limits: _Limits | None) -> Iterator[str]:
    shown = survey.pools[: limits and limits.pools]
    devices = sorted({name for pool in shown for name in pool.requested if "/" in name})
    resources = ["cpu", "memory", *devices[: limits and 1]]
    head = ["POOL", "NODES", "ZONES", "TAINT", *(r.rpartition("/")[2].upper() for r in resources)]
    rows = [
        [
            pool.name,
            _nodes(pool),
            f"{len(pool.zones) or '-'}",
            "yes" if pool.taints else "no",
            *(_share(survey, pool, name) for name in resources),
        ]
        for pool in shown
    ]
    taken = sum(max(map(len, column)) + 2 for column in zip(head, *rows, strict=True))
    room = max(width - taken, 20)
    rows = [[*row, _namespaces(pool, room)] for row, pool in zip(rows, shown, strict=True)]
    yield from table([[*head, "USED BY"], *rows], width)
    if hidden := survey.pools[len(shown) :]:
        nodes = count_of(sum(pool.nodes for pool in hidden), "node")
        yield f"-v shows {count_of(len(hidden), 'more pool')}, with {nodes}."
    for pool in () if limits else survey.pools:
        yield from ("", f"{pool.name}:")
        facts = {
            "labels": [f"{key}={value}" for key, value in pool.labels.items()],
            "taints": pool.taints,
            "nodes": [f"{count:,} in {zone}" for zone, count in pool.zones.items()],
            "pods": [f"{count:,} of {name}" for name, count in pool.namespaces.items()],
        }
        for name, texts in facts.items():
            yield from wrapped(f"{name}: {', '.join(texts)}", 2, width) if texts else ()


def _nodes(pool: SurveyedPool) -> str:
    spot = sum(node.is_spot for node in pool.members)
    if spot in (0, pool.nodes):
        return f"{pool.nodes:,}{' spot' if spot else ''}"
    return f"{pool.nodes:,} ({spot:,} spot)"


def _share(survey: Survey, pool: SurveyedPool, resource: str) -> str:
    """What is requested. It is a floor if some pods could not be seen."""
    if (share := pool.share(resource)) is None:
        return "-"
    if survey.sees_all_pods:
        return f"{share:.0%}"
    return f">={share:.0%}" if share else "?"


def _namespaces(pool: SurveyedPool, room: int) -> str:
    """Those with the most pods, as many as there is room for."""
    names = list(pool.namespaces)
    for count in range(min(len(names), 4), 0, -1):
        more = f" +{len(names) - count:,}" if names[count:] else ""
        if len(text := ", ".join(names[:count]) + more) <= room:
            return text
    return count_of(len(names), "namespace") if names else "-"
