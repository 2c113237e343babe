"""Which policy, if any, is behind a rejection."""

from collections.abc import Iterable
from typing import Final

from podplace.checks.results import Reason
from podplace.kube.keys import REQUIRED
from podplace.kube.terms import Expression
from podplace.merge import Outcome
from podplace.policy.placement import Item, Removal, Requirement
from podplace.simulator import Rejection, Rule

_RULES_OF_PATHS: Final = {
    ("topologySpreadConstraints",): Rule.SPREAD,
    ("affinity", "podAffinity", REQUIRED): Rule.POD_AFFINITY,
    ("affinity", "podAntiAffinity", REQUIRED): Rule.POD_ANTI_AFFINITY,
}


def blame(rejections: Iterable[Rejection], outcome: Outcome | None) -> tuple[Reason, ...]:
    causes: dict[Expression | tuple[Rule, str], str] = {}
    for decision in outcome.decisions if outcome else ():
        if decision.is_change:
            causes |= dict.fromkeys(_effects(decision.part), decision.policy)
    return tuple(
        Reason(r.rule, r.nodes, r.message, causes.get(r.expression or (r.rule, r.key)))
        for r in rejections
    )


def _effects(part: Requirement | Item | Removal) -> list[Expression | tuple[Rule, str]]:
    if isinstance(part, Requirement):
        return list(part.nodes.expressions)
    if isinstance(part, Removal):
        return [(Rule.TAINT, part.key)]
    rules = (rule for path, rule in _RULES_OF_PATHS.items() if path == part.path)
    return [(rule, part.value["topologyKey"]) for rule in rules]
