"""Choose the fewest keys that give every workload what it should have, and no other anything."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from podplace.kinds.model import AFFINITY_PARTS
from podplace.kinds.translating import Translation, translate
from podplace.results import Object
from podplace.writeback.values.keys import Key
from podplace.writeback.values.probing import Reach, field_in, less
from podplace.writeback.values.rendering import WorkloadId

Field = tuple[WorkloadId, str]
Reaches = Mapping[Key, Mapping[WorkloadId, Reach]]


class Goal(NamedTuple):
    own: Object
    wanted: Object


class Choice(NamedTuple):
    """`expected` is what each workload gets by the `settings`."""

    settings: dict[Key, Any]
    expected: dict[WorkloadId, Translation]


def choose(goals: Mapping[WorkloadId, Goal], reach: Reaches, ruled_out: set[Field]) -> Choice:
    """Where no key can serve a field, the workload does without it, and all is chosen anew."""
    reach = {key: {w: r for w, r in own.items() if w in goals} for key, own in reach.items()}
    usable = {(w, key.field) for key, own in reach.items() for w in own} - ruled_out
    while True:
        fields: dict[WorkloadId, set[str]] = {workload: set() for workload in goals}
        for workload, field in usable:
            if field not in AFFINITY_PARTS or (workload, "affinity") not in usable:
                fields[workload].add(field)
        expected = {w: translate(*goal, fields[w]) for w, goal in goals.items()}
        needs = {
            (w, field)
            for w, own in fields.items()
            for field in own
            if field_in(expected[w].spec, field) != field_in(goals[w].own, field)
        }
        settings, unserved = _cover(needs, reach, expected)
        if not unserved:
            return Choice(settings, expected)
        usable -= unserved


def _cover(
    needs: set[Field], reach: Reaches, expected: Mapping[WorkloadId, Translation]
) -> tuple[dict[Key, Any], set[Field]]:
    """Greedily. A key can be set only if all the workloads that would see it want one value."""
    settings: dict[Key, Any] = {}
    served_in_layer: dict[Field, int] = {}
    while True:
        best: tuple[Key, Any, set[Field]] | None = None
        for key, own in reach.items():
            gained = {(w, key.field) for w in own} & needs
            if key in settings or len(gained) <= (len(best[2]) if best else 0):
                continue
            values = [
                less(field_in(expected[w].spec, key.field), each.fixed)
                for w, each in own.items()
                if served_in_layer.get((w, key.field), each.layer) >= each.layer
            ]
            if all(value == values[0] for value in values):
                best = key, values[0], gained
        if not best:
            return settings, needs
        key, settings[best[0]], gained = best
        served_in_layer |= {field: reach[key][field[0]].layer for field in gained}
        needs = needs - gained
