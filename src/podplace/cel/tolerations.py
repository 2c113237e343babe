"""Merge tolerations. Order matters: the first that matches a NoExecute taint sets the seconds."""

from collections.abc import Iterator

from podplace.cel.affinity import action, conflict
from podplace.cel.bounds import Bounds
from podplace.cel.policy_data import toleration_data
from podplace.cel.scope import gathered
from podplace.cel.syntax import CelVariable, choose, fold, let, literal, record
from podplace.kube.tolerations import DEFAULT_TOLERATIONS

_DEFAULT_IDS = literal([toleration_data(each)["id"] for each in DEFAULT_TOLERATIONS])


def covers(a: str, b: str) -> str:
    return (
        f'(({a}.key == "" || {a}.key == {b}.key)\n'
        f'  && ({a}.effect == "" || {a}.effect == {b}.effect)\n'
        f'  && ({a}.operator == "Exists" || {_same_value(a, b)}))'
    )


def _overlaps(a: str, b: str) -> str:
    either = (f'({a}.{f} == "" || {b}.{f} == "" || {a}.{f} == {b}.{f})' for f in ("key", "effect"))
    any_value = f'{a}.operator == "Exists" || {b}.operator == "Exists"'
    return "\n  && ".join([*either, f"({any_value} || {_same_value(a, b)})"])


def _same_value(a: str, b: str) -> str:
    return f'{a}.value == {b}.value && {a}.id.split("|")[1] == {b}.id.split("|")[1]'


def toleration_variables(bounds: Bounds) -> Iterator[CelVariable]:
    claim = record(policy="rule.policy", onConflict="rule.onConflict", it="part")
    is_first = f"!claims.exists(j, other, j < i && {covers('other.it', 'claim.it')})"
    yield CelVariable(
        "plannedTolerations",
        "Those that no earlier one covers.",
        let(
            "claims",
            gathered("variables.rules", "tolerations", claim, bounds),
            f"claims.transformList(i, claim, {is_first}, claim)",
        ),
    )
    yield CelVariable(
        "plannedIds",
        "To tell them from the pod's own.",
        "variables.plannedTolerations.map(claim, claim.it.id)",
    )
    yield CelVariable(
        "removedTolerations",
        "What `remove` strips.",
        gathered("variables.placingRules", "removedTolerations", "part", bounds),
    )
    yield CelVariable(
        "keptTolerations",
        "The pod's own, less those removed and the 300-second defaults that a policy replaces.",
        "variables.tolerations.filter(t, t.id in variables.plannedIds || (\n"
        f"t.id in {_DEFAULT_IDS} ?\n"
        "  !variables.plannedTolerations.exists(claim,\n"
        '    (claim.it.key == "" || claim.it.key == t.key)\n'
        '    && claim.it.effect in ["", "NoExecute"]) :\n'
        "  !(t.key in variables.removedTolerations)))",
    )
    if bounds.has_eviction_times:
        start = record(tolerations="variables.keptTolerations", conflicts="[]")
        merged = fold(start, "variables.plannedTolerations", bounds.tolerations, _step())
    else:
        is_new = f"!variables.keptTolerations.exists(t, {covers('t', 'claim.it')})"
        added = f"variables.plannedTolerations.map(claim, {is_new}, claim.it)"
        merged = record(tolerations=f"variables.keptTolerations\n+ {added}", conflicts="[]")
    yield CelVariable(
        "placedTolerations", "With each of the policies' that is not covered.", merged
    )


def _step() -> str:
    """Rivals would set other seconds before the wanted toleration is reached."""
    is_reached = (
        f"own.exists(j, u, j < i && u.seconds == item.it.seconds && {covers('u', 'item.it')})"
    )
    rivals = (
        'own.transformList(i, t, item.it.effect == "NoExecute" && t.seconds != item.it.seconds\n'
        f"  && !(t.id in variables.plannedIds) && {_overlaps('t', 'item.it')}\n"
        f"  && !{is_reached}, t.id)"
    )
    stays = f"t.id != item.it.id && !(t.id in rivals && {covers('item.it', 't')})"
    overridden = let(
        "first",
        "own.map(t, t.id).indexOf(rivals[0])",
        "own.transformList(i, t, i < first, t) + [item.it]\n"
        f"+ own.transformList(i, t, i >= first && {stays}, t)",
    )
    tolerations = choose(
        (f'size(rivals) > 0 && {action("item.onConflict")} == "Override"', overridden),
        (f"own.exists(t, {covers('t', 'item.it')})", "own"),
        otherwise="own + [item.it]",
    )
    found = conflict(
        "item.policy", "item.onConflict", '"the toleration " + item.it.text', "rivals[0]"
    )
    conflicts = f"state.conflicts + (size(rivals) > 0 ? [{found}] : [])"
    result = record(tolerations=tolerations, conflicts=conflicts)
    return let("own", "state.tolerations", let("rivals", rivals, result))
