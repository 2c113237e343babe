"""A plan as text and as a page. Both give the answer first."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from podplace.plans.results import AffectedPods, Blocker, Loss, Plan, PoolChange, Sizing, noun_for
from podplace.report.check import describe_unbuilt
from podplace.report.matrix import render_page, table, wrapped
from podplace.report.review import Annotation, Review, unbuilt_annotations
from podplace.results import count_of, join_words, name_some

_ITEMS_SHOWN: Final = 10


class Item(NamedTuple):
    title: str
    details: Sequence[str] = ()


def plan_lines(plan: Plan, width: int, verbose: bool = False) -> Iterator[str]:
    for text in _answer(plan):
        yield from wrapped(text, 0, width)
    resources = _resources(plan.pools)
    rows = [[p.name, _nodes(p), *(_fill(p, name) for name in resources)] for p in plan.pools]
    yield ""
    yield from table([["POOL", "NODES", *map(str.upper, resources)], *rows], width)
    for heading, items in _sections(plan).items():
        yield from ("", f"{heading}:")
        for title, details in items if verbose else items[:_ITEMS_SHOWN]:
            yield from wrapped(title, 2, width)
            yield from (line for text in details for line in wrapped(text, 4, width))
        if not verbose and len(items) > _ITEMS_SHOWN:
            yield f"  and {len(items) - _ITEMS_SHOWN:,} more, which -v shows"


def plan_page(plan: Plan) -> str:
    answer, resources, sections = list(_answer(plan)), _resources(plan.pools), _sections(plan)
    return render_page(
        "plan.html", plan=plan, answer=answer, resources=resources, sections=sections
    )


def plan_review(plan: Plan) -> Review:
    def of_pods(code: str, groups: Sequence[AffectedPods], when: str = "") -> Iterator[Annotation]:
        for pods in groups:
            details = [f"{count_of(pods.count, 'pod')}{when}", *pods.reasons]
            yield Annotation("error", code, str(pods), details, pods.location, pods.app)

    annotations = [*unbuilt_annotations(plan.unbuilt), *of_pods("pending", plan.pending)]
    annotations += of_pods("preempted", plan.preempted)
    for value, loss in plan.losses.items():
        groups = [*loss.pending, *loss.preempted, *loss.lost]
        annotations += of_pods("not-survived", groups, f", without {_domains(plan, [value])}")
    annotations += (
        Annotation("error", b.code, f"{b.kind} {b.namespace}/{b.name}", [b.reason, b.advice])
        for b in plan.blockers
    )
    answer = count_of(len(annotations), "fault") if annotations else "no fault"
    facts = [*_answer(plan), *plan.notes]
    return Review(plan.ok, answer, annotations, facts, plan.warnings, plan.unchecked)


def _answer(plan: Plan) -> Iterator[str]:
    counts, failed = plan.counts, [value for value, ok in plan.survives.items() if not ok]
    faults = [f"{count_of(counts.pending, 'pod')} would be Pending"] if counts.pending else []
    faults += (
        [f"{count_of(counts.preempted, 'pod')} would be preempted"] if counts.preempted else []
    )
    faults += [f"the loss of {_domains(plan, failed)} would not be survived"] if failed else []
    blocked = f"{count_of(len(plan.blockers), 'blocker')} would be in the way"
    answer = join_words(faults) if faults else "every pod would have a node"
    answer = (
        f"no more pods would lack a node than with {plan.base}"
        if plan.base and not faults
        else answer
    )
    if plan.survive and not faults:
        answer += f", whichever {noun_for(plan.survive)} is lost"
    if plan.unbuilt:
        answer = f"{count_of(len(plan.unbuilt), 'app')} cannot be built; of the rest, {answer}"
    sizings = [plan.sizing] if plan.sizing else plan.shortfalls
    needs = f": {join_words(map(_need, sizings))}" if sizings else ""
    but = f", but {blocked}" if plan.blockers and not faults else ""
    yield f"{answer[0].upper()}{answer[1:]}{but}{needs}."
    facts = [f"{counts.moved:,} of {count_of(counts.pods, 'pod')} would move"]
    facts += [blocked] if plan.blockers and faults else []
    facts += [f"the manifests would make {counts.created:,}"] if counts.created else []
    facts += (f"{name} would add {count_of(n, 'node')}" for name, n in plan.new_nodes.items())
    yield f"{join_words(facts)}."


def _domains(plan: Plan, values: Sequence[str]) -> str:
    return f"{noun_for(plan.survive or '')} {name_some(values, 'or')}"


def _need(sizing: Sizing) -> str:
    if sizing.nodes is None and sizing.nodes_for_the_rest <= sizing.today:
        return f"no number of nodes in {sizing.pool} would do"
    rest = "" if sizing.nodes is not None else ", and even that does not do for all"
    if (more := sizing.nodes_for_the_rest - sizing.today) > 0:
        return f"{sizing.pool} needs {count_of(more, 'more node')}{rest}"
    has = f"of its {count_of(sizing.today, 'node')}"
    return f"{sizing.pool} needs {sizing.nodes_for_the_rest:,} {has}"


def _resources(pools: Sequence[PoolChange]) -> list[str]:
    """Beside the usual three, the devices that some pod asks for."""
    asked = {
        name for pool in pools for fill in (pool.before, pool.after) for name in fill.requested
    }
    return ["cpu", "memory", "pods", *sorted(name for name in asked if "/" in name)]


def _nodes(pool: PoolChange) -> str:
    return _before_and_after(f"{pool.before.nodes:,}", f"{pool.after.nodes:,}")


def _fill(pool: PoolChange, resource: str) -> str:
    shares = (fill.share(resource) for fill in (pool.before, pool.after))
    return _before_and_after(*("-" if share is None else f"{share:.0%}" for share in shares))


def _before_and_after(before: str, after: str) -> str:
    return before if before == after else f"{before} -> {after}"


def _sections(plan: Plan) -> dict[str, list[Item]]:
    sections = {
        "Not built": [Item(describe_unbuilt(each)) for each in plan.unbuilt],
        "Pending": list(map(_affected, plan.pending)),
        "Preempted": list(map(_affected, plan.preempted)),
        "Losses": _losses(plan),
        "Size": list(_sizing(plan.sizing)) if plan.sizing else [],
        "Blockers": _blockers(plan.blockers),
        "Notes": list(map(Item, plan.notes)),
        "Warnings": list(map(Item, plan.warnings)),
        "Not checked": list(map(Item, plan.unchecked)),
    }
    return {heading: items for heading, items in sections.items() if items}


def _affected(pods: AffectedPods) -> Item:
    at = [f"at {pods.location}, in app {pods.app}"] if pods.location else []
    already = ", Pending today too" if pods.was_pending else ""
    return Item(f"{pods}: {count_of(pods.count, 'pod')}{already}", [*pods.reasons, *at])


def _losses(plan: Plan) -> list[Item]:
    """Those that would do the same are said once, and the harmless ones last."""
    alike: dict[Item, list[str]] = {}
    for value, loss in sorted(plan.losses.items(), key=lambda each: each[1].is_survived):
        alike.setdefault(_effect(loss), []).append(value)
    return [Item(f"without {_domains(plan, v)}: {e.title}", e.details) for e, v in alike.items()]


def _effect(loss: Loss) -> Item:
    parts = {"Pending": loss.pending, "preempted": loss.preempted, "gone for good": loss.lost}
    counts = [f"{count_of(sum(p.count for p in o), 'pod')} {k}" for k, o in parts.items() if o]
    counts += (f"{name} adds {count_of(n, 'node')}" for name, n in loss.new_nodes.items())
    every = [pods for own in parts.values() for pods in own]
    details = [f"{pods}: {'; '.join(pods.reasons[:1])}" for pods in every[:3]]
    details += [f"and {count_of(len(every) - 3, 'other workload')}"] if every[3:] else []
    return Item(join_words(counts) if counts else "every pod has a node", tuple(details))


def _sizing(sizing: Sizing) -> Iterator[Item]:
    for pods in sizing.hopeless:
        yield Item(f"no number of nodes would do for {pods}", pods.reasons)
    details = [
        f"{sizing.decided_by} decides: {sizing.reason}" if sizing.decided_by else sizing.reason
    ]
    if sizing.bound_by and sizing.lower_bound and not sizing.hopeless:  # It counts those pods too.
        bound = count_of(sizing.lower_bound, "node")
        details.append(f"by the total of {sizing.bound_by} alone, it needs at least {bound}")
    if sizing.nodes_in_any_order is None:
        details.append("the pods were tried in one order only, and another may take more nodes")
    elif sizing.nodes_in_any_order > sizing.nodes_for_the_rest:
        details.append(
            f"that is if the workloads take turns, as with audit --fix; if they all start at once, "
            f"it can take {sizing.nodes_in_any_order:,}"
        )
    rest = " for the other pods" if sizing.hopeless else ""
    needs = f"{sizing.pool} needs {count_of(sizing.nodes_for_the_rest, 'node')}{rest}"
    yield Item(f"{needs}, and has {sizing.today:,}", details)


def _blockers(blockers: Sequence[Blocker]) -> list[Item]:
    alike: dict[tuple[str, str, str], list[str]] = {}
    for each in blockers:
        alike.setdefault((each.kind, each.reason, each.advice), []).append(
            f"{each.namespace}/{each.name}"
        )
    return [
        Item(f"{kind} {name_some(names)}: {reason}", [f"To do: {advice}."])
        for (kind, reason, advice), names in alike.items()
    ]
