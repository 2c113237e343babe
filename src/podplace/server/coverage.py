"""The namespaces that fences cover, in the terms of a webhook registration. No I/O.

It has to hold for a namespace that is made while no replica runs, so globs and selectors are
translated and not looked up. A registration can test labels only with one selector, and globs only
with CEL. "Not excluded" is an OR over both, so one policy can take several regions.

Each region is a webhook, and a registration has room for only so many. Regions that differ in one
list are joined. If there are still too many, more namespaces are covered, and never fewer.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from podplace.cel.conditions import namespace_among, outside_system
from podplace.kube.formats import namespace_problem
from podplace.kube.keys import NAMESPACE_NAME_LABEL
from podplace.kube.logic import is_satisfiable
from podplace.kube.terms import Expression, Term
from podplace.policy.context import Context, SystemNamespaces
from podplace.policy.matcher import Matcher
from podplace.policy.policy import Policy
from podplace.policy.selection import is_out_of_bounds

MOST_REGIONS: Final = 100
MOST_BYTES: Final = 512 * 1024  # A third of what etcd stores as one object.

_LONGEST_CONDITION: Final = 50_000  # Half of what the API server compiles.
_OPPOSITE: Final = {
    "In": "NotIn",
    "NotIn": "In",
    "Exists": "DoesNotExist",
    "DoesNotExist": "Exists",
}


class Region(Struct, frozen=True):
    """The namespaces for which the selector and the CEL conditions hold, among `globs` if any."""

    selector: Term = ()
    conditions: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()

    def __and__(self, other: "Region") -> "Region":
        """`other` has no globs."""
        selector = tuple(dict.fromkeys(self.selector + other.selector))
        return Region(selector, self.conditions + other.conditions, self.globs)


class Coverage(Struct, frozen=True):
    """Its regions have no globs. Unless it `is_exact`, they take in unfenced namespaces too."""

    regions: list[Region]
    is_exact: bool


def fenced_regions(
    fences: Sequence[Policy], system: SystemNamespaces, also: Iterable[str] = ()
) -> Coverage:
    """`also` are more names to cover."""
    names, others = set(also), []
    in_bounds = Region(
        conditions=(outside_system(system, named_system_namespaces(fences, system, names)),)
    )
    for fence in fences:
        if _is_a_list_of_names(fence):
            names.update(
                name for name in fence.match.match.namespaces if _covers(fence, name, system)
            )
        else:
            others.append(fence)
    listed = (
        [Region((Expression(NAMESPACE_NAME_LABEL, "In", tuple(sorted(names))),))] if names else []
    )
    pieces = [_regions(fence, system) for fence in others]
    # A fence whose exclusions take too many regions is covered without them.
    regions = [
        region
        for fence, own in zip(others, pieces, strict=True)
        for region in ([_inside(fence.match) & in_bounds] if own is None else own)
    ]
    if _fits(joined := listed + _joined(regions)):
        return Coverage(joined, is_exact=None not in pieces)
    uses = Counter(each.key for fence in others for each in fence.match.namespace_selector)
    wider = listed + _joined([_by_one_test(fence.match, uses) & in_bounds for fence in others])
    return Coverage(wider if _fits(wider) else [in_bounds], is_exact=False)


def _fits(regions: list[Region]) -> bool:
    return (
        len(regions) <= MOST_REGIONS
        and len(msgspec.json.encode(regions)) <= MOST_BYTES
        and all(len(each) <= 1.5 * _LONGEST_CONDITION for r in regions for each in r.conditions)
    )


def _by_one_test(matcher: Matcher, uses: Counter[str]) -> Region:
    """Takes in all that the match does. Its test is the likeliest to be joined with others."""
    needs = [each for each in matcher.namespace_selector if each.operator in ("In", "Exists")]
    if matcher.match.namespaces or not needs:
        return Region(globs=tuple(matcher.match.namespaces))
    return Region((max(needs, key=lambda each: uses[each.key]),))


def _joined(regions: list[Region]) -> list[Region]:
    """The same namespaces in few regions, each with one condition."""
    globs: dict[Region, list[tuple[str, ...]]] = {}
    for region in _with_values_joined(regions):
        globs.setdefault(replace(region, globs=()), []).append(region.globs)
    by_selector: dict[Term, list[str]] = {}
    for region, lists in globs.items():
        among = _among(sorted({glob for each in lists for glob in each})) if all(lists) else [""]
        by_selector.setdefault(region.selector, []).extend(
            " && ".join(filter(None, (each, *region.conditions))) for each in among
        )
    return [
        Region(selector, (condition,))
        for selector, alternatives in by_selector.items()
        for condition in _any_of(alternatives)
    ]


def _with_values_joined(regions: list[Region]) -> Iterator[Region]:
    """`team=a` and `team=b` are `team in (a,b)`, where all else about two regions is the same."""
    choices = {each for region in regions for each in region.selector if each.operator == "In"}
    variety = Counter(each.key for each in choices)
    values: dict[tuple[str, Region], set[str]] = {}
    for region in regions:
        if not (own := [each for each in region.selector if each in choices]):
            yield region
            continue
        varying = max(own, key=lambda each: variety[each.key])
        rest = replace(region, selector=tuple(e for e in region.selector if e != varying))
        values.setdefault((varying.key, rest), set()).update(varying.values)
    for (key, rest), accepted in values.items():
        yield rest & Region((Expression(key, "In", tuple(sorted(accepted))),))


def _among(globs: list[str]) -> list[str]:
    """Conditions, each short enough, of which one holds if one of the globs matches."""
    if len(condition := namespace_among(globs)) <= _LONGEST_CONDITION or len(globs) == 1:
        return [condition]
    return _among(globs[: len(globs) // 2]) + _among(globs[len(globs) // 2 :])


def named_system_namespaces(
    policies: Iterable[Policy], system: SystemNamespaces, also: Iterable[str] = ()
) -> list[str]:
    """The system namespaces that some policy may cover."""
    names = set(also)
    for policy in policies:
        names.update([policy.namespace] if policy.namespace else policy.match.named_namespaces)
    return sorted(filter(system.includes, names))


def _is_a_list_of_names(policy: Policy) -> bool:
    globs = policy.match.namespaces
    has_selector = any(each.namespace_selector for each in (policy.match, *policy.exclude))
    return globs is not None and not globs.patterns and not has_selector


def _covers(policy: Policy, name: str, system: SystemNamespaces) -> bool:
    return (
        not namespace_problem(name)  # A glob may spell what no namespace, and no selector, can.
        and not is_out_of_bounds(policy, name, Context(system=system))
        and not policy.match.namespace_miss(name, {})
        and all(excluded.namespace_miss(name, {}) for excluded in policy.exclude)
    )


def _regions(policy: Policy, system: SystemNamespaces) -> list[Region] | None:
    """The policy's regions, or None if too many. They do not overlap, so a pod is reviewed once."""
    in_bounds = outside_system(system, named_system_namespaces([policy], system))
    regions = [_inside(policy.match) & Region(conditions=(in_bounds,))]
    for excluded in policy.exclude:
        pieces = (a & b for a, b in itertools.product(regions, _outside(excluded)))
        regions = [region for region in pieces if is_satisfiable(region.selector)]
        if len(regions) > MOST_REGIONS:
            return None
    too_long = any(sum(map(len, region.conditions)) > _LONGEST_CONDITION for region in regions)
    return None if too_long else regions


def _inside(matcher: Matcher) -> Region:
    return Region(matcher.namespace_selector, globs=tuple(matcher.match.namespaces))


def _outside(matcher: Matcher) -> Iterator[Region]:
    """One region for each test of the match that can be the first to fail."""
    globs, selector = matcher.match.namespaces, matcher.namespace_selector
    among = (namespace_among(globs),) if globs else ()
    yield from (Region(conditions=(f"!{condition}",)) for condition in among)
    for index, failing in enumerate(selector):
        opposite = Expression(failing.key, _OPPOSITE[failing.operator], failing.values)
        yield Region((*selector[:index], opposite), among)


def _any_of(alternatives: list[str]) -> Iterator[str]:
    """As few conditions as the limit on their length allows."""
    joined = ""
    for alternative in dict.fromkeys(alternatives):
        if joined and len(joined) + len(alternative) > _LONGEST_CONDITION:
            yield joined
            joined = ""
        joined += f" || {alternative}" if joined else alternative
    yield joined
