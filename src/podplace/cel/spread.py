"""Merge topology spread constraints."""

from collections.abc import Iterator

from podplace.cel.affinity import action, conflict
from podplace.cel.bounds import Bounds
from podplace.cel.scope import gathered
from podplace.cel.syntax import CelVariable, let, literal, record
from podplace.kube.pod_terms import SPREAD_DEFAULTS

_HAS_ITS_KEY = 'own.topologyKey + "|" + own.whenUnsatisfiable == claim.part.key'


def spread_variables(bounds: Bounds) -> Iterator[CelVariable]:
    yield CelVariable(
        "spread", "The pod's own.", "variables.spec.?topologySpreadConstraints.orValue([])"
    )
    claim = record(policy="rule.policy", onConflict="rule.onConflict", part="part")
    yield CelVariable(
        "plannedSpread",
        "The first constraint on each key, unless the pod has no labels for it to count by.",
        let(
            "claims",
            gathered("variables.placingRules", "spread", claim, bounds, "!variables.isDaemonSet"),
            "claims.transformList(i, claim,\n"
            "claims.map(c, c.part.key).indexOf(claim.part.key) == i\n"
            "&& (!claim.part.isDerived\n"
            "  || size(claim.part.constraint.labelSelector.matchLabels) > 0), claim)",
        ),
    )
    defaults = literal({name: value or 0 for name, value in SPREAD_DEFAULTS.items()})
    yield CelVariable(
        "spreadClashes",
        "Those that the pod has with other settings.",
        f"variables.plannedSpread.filter(claim, variables.spread.exists(own, {_HAS_ITS_KEY}\n"
        f"&& claim.part.settings.exists(name, value,\n"
        f"  value != own[?name].orValue({defaults}[name]))))",
    )
    overrides = f'{_HAS_ITS_KEY} && {action("claim.onConflict")} == "Override"'
    yield CelVariable(
        "placedSpread",
        "The pod's own, or what overrides them, and then the new ones.",
        f"variables.spread.map(own, (variables.spreadClashes.map(claim,\n  {overrides},\n"
        "  claim.part.constraint) + [own])[0])\n"
        f"+ variables.plannedSpread.map(claim, !variables.spread.exists(own, {_HAS_ITS_KEY}),\n"
        "  claim.part.constraint)",
    )
    own = f'"%s".format([variables.spread.filter(own, {_HAS_ITS_KEY})[0]])'
    found = conflict("claim.policy", "claim.onConflict", "claim.part.text", own)
    yield CelVariable(
        "spreadConflicts", "As messages.", f"variables.spreadClashes.map(claim, {found})"
    )
