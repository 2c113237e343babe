"""How far the loops must be unrolled for a set of policies, and the limits on that."""

from collections.abc import Callable, Iterator, Sequence
from typing import Final, NamedTuple

from podplace.policy.policy import Policy, Rule
from podplace.results import InputError, Problem

MOST_STEPS: Final = 16
USE_THE_WEBHOOK: Final = "use the webhook (`podplace manifests`)"


class Bounds(NamedTuple):
    """The most policies, requirements and so on that can apply to any one pod."""

    policies: int
    requirements: int
    alternatives: int
    keys: int
    tolerations: int
    has_os: bool
    has_override: bool
    has_eviction_times: bool


def measure(policies: Sequence[Policy], has_os: bool) -> Bounds:
    groups = list(_overlapping(policies))

    def most(count: Callable[[Rule], int], what: str | None = None) -> int:
        own = {policy.id: max(map(count, policy.rules)) for policy in policies}
        total, names = max(((sum(own[name] for name in g), g) for g in groups), default=(0, []))
        if what and total > MOST_STEPS:
            message = (
                f"one pod could get {total} {what}, from policy {', '.join(names)}, and an "
                f"admission policy can take {MOST_STEPS}: list `match.namespaces` without globs, "
                f"so that fewer policies overlap, or {USE_THE_WEBHOOK}"
            )
            raise InputError(Problem(message))
        return total

    rules = [rule for policy in policies for rule in policy.rules]
    requirements = [each for rule in rules for each in rule.placement.requirements]
    items = (item.value for rule in rules for item in rule.placement.tolerations)
    has_times = any(item.get("effect") == "NoExecute" for item in items)
    alternatives = max((len(each.nodes.terms or "1") for each in requirements), default=0)
    if alternatives > MOST_STEPS:
        message = f"an admission policy can take {MOST_STEPS} nodeSelectorTerms: {USE_THE_WEBHOOK}"
        raise InputError(Problem(message, ("affinity",)))
    keys = most(lambda rule: sum(len(each.keys) for each in rule.placement.requirements))
    return Bounds(
        policies=most(lambda _: 1, "policies"),
        requirements=most(lambda r: len(r.placement.requirements), "required node labels"),
        alternatives=alternatives,
        keys=min(keys, len({key for each in requirements for key in each.keys})),
        tolerations=most(lambda r: len(r.placement.tolerations), "tolerations" * has_times),
        has_os=has_os,
        has_override=any(rule.on_conflict == "Override" for rule in rules),
        has_eviction_times=has_times,
    )


def _overlapping(policies: Sequence[Policy]) -> Iterator[list[str]]:
    """For each namespace that is named, and for all others, the policies that may cover it."""
    named = {policy.id: _namespaces(policy) for policy in policies}
    for namespace in sorted({name for own in named.values() for name in own or ()}):
        yield [
            policy.id
            for policy in policies
            if policy.namespace in (None, namespace)
            and (not policy.match.namespaces or namespace in policy.match.namespaces)
        ]
    yield [name for name, own in named.items() if own is None]


def _namespaces(policy: Policy) -> frozenset[str] | None:
    if policy.namespace:
        return frozenset([policy.namespace])
    globs = policy.match.namespaces
    return globs.exact if globs and not globs.patterns else None
