"""The namespaces that fences cover, in the terms of a webhook registration. No I/O.

It has to hold for a namespace that is made while no replica runs, so globs and selectors are
translated and not looked up. A registration can test labels only with one selector, and globs only
with CEL. "Not excluded" is an OR over both, so one policy can take several regions.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from msgspec import Struct

from podplace.cel.conditions import namespace_among, outside_system
from podplace.kube.formats import namespace_problem
from podplace.kube.keys import NAMESPACE_NAME_LABEL
from podplace.kube.logic import is_satisfiable
from podplace.kube.terms import Expression, Term
from podplace.policy.context import Context, SystemNamespaces
from podplace.policy.matcher import Matcher
from podplace.policy.policy import Policy
from podplace.policy.selection import is_out_of_bounds

MOST_REGIONS: Final = 64
"""The most regions that one policy may take. Past that, its namespaces are listed by name."""

_LONGEST_CONDITION: Final = 50_000  # Half of what the API server compiles.
_OPPOSITE: Final = {
    "In": "NotIn",
    "NotIn": "In",
    "Exists": "DoesNotExist",
    "DoesNotExist": "Exists",
}


class Region(Struct, frozen=True):
    """The namespaces for which the selector and all the CEL conditions hold."""

    selector: Term = ()
    conditions: tuple[str, ...] = ()

    def __and__(self, other: "Region") -> "Region":
        selector = tuple(dict.fromkeys(self.selector + other.selector))
        return Region(selector, self.conditions + other.conditions)


def fenced_regions(
    policies: Iterable[Policy],
    system: SystemNamespaces,
    labels: Mapping[str, Mapping[str, str]],
    also: Iterable[str] = (),
) -> list[Region]:
    """`labels` are those of each namespace that exists, and `also` more names to cover."""
    names = set(also)
    by_selector: dict[Term, list[str]] = {}
    for policy in policies:
        if policy.spec.mode != "Enforce":
            continue
        if _is_a_list_of_names(policy):
            names.update(n for n in policy.match.match.namespaces if _covers(policy, n, {}, system))
        elif (regions := _regions(policy, system)) is None:
            names.update(name for name in labels if _covers(policy, name, labels[name], system))
        else:
            for region in regions:
                by_selector.setdefault(region.selector, []).append(" && ".join(region.conditions))
    listed = Expression(NAMESPACE_NAME_LABEL, "In", tuple(sorted(names)))
    return ([Region((listed,))] if names else []) + [
        Region(selector, (condition,))
        for selector, alternatives in by_selector.items()
        for condition in _any_of(alternatives)
    ]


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
    return globs is not None and globs.pattern is None and not has_selector


def _covers(policy: Policy, name: str, labels: Mapping[str, str], system: SystemNamespaces) -> bool:
    return (
        not namespace_problem(name)  # A glob may spell what no namespace, and no selector, can.
        and not is_out_of_bounds(policy, name, Context(system=system))
        and not policy.match.namespace_miss(name, labels)
        and all(excluded.namespace_miss(name, labels) for excluded in policy.exclude)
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
    globs = matcher.match.namespaces
    return Region(matcher.namespace_selector, (namespace_among(globs),) if globs else ())


def _outside(matcher: Matcher) -> Iterator[Region]:
    """One region for each test of the match that can be the first to fail."""
    inside = _inside(matcher)
    yield from (Region(conditions=(f"!{condition}",)) for condition in inside.conditions)
    for index, failing in enumerate(inside.selector):
        opposite = Expression(failing.key, _OPPOSITE[failing.operator], failing.values)
        yield Region((*inside.selector[:index], opposite), inside.conditions)


def _any_of(alternatives: list[str]) -> Iterator[str]:
    """As few conditions as the limit on their length allows."""
    joined = ""
    for alternative in dict.fromkeys(alternatives):
        if joined and len(joined) + len(alternative) > _LONGEST_CONDITION:
            yield joined
            joined = ""
        joined += f" || {alternative}" if joined else alternative
    yield joined
