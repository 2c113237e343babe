"""From a chart and policies to the fewest values, confirmed by a render."""

from collections.abc import Iterator, Mapping
from typing import Any, Final, NamedTuple

from msgspec import Struct

from podplace.kinds.adapter import AFFINITY_PARTS
from podplace.kinds.fields import Translation, field_in, translate
from podplace.policy.selection import Policies
from podplace.results import InputError, Object, PodplaceError, format_path, join_words
from podplace.sources.inventory import Kinds
from podplace.writeback.manifests import Placed, place_inventory
from podplace.writeback.values.helm import Helm, HelmError
from podplace.writeback.values.keys import Key, guessed_keys, known_keys, named_values, values_file
from podplace.writeback.values.probes import Prober, Reach, less
from podplace.writeback.values.renders import (
    Rendering,
    WorkloadId,
    describe_change,
    other_changes,
    wrong_fields,
)

_MAX_ATTEMPTS: Final = 6

WorkloadField = tuple[WorkloadId, str]
Reaches = Mapping[Key, Mapping[WorkloadId, Reach]]


class Goal(NamedTuple):
    own: Object
    wanted: Object


class Choice(NamedTuple):
    """`expected` is what each workload gets by the `settings`."""

    settings: dict[Key, Any]
    expected: dict[WorkloadId, Translation]


def _choose(
    goals: Mapping[WorkloadId, Goal], reach: Reaches, ruled_out: set[WorkloadField]
) -> Choice:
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
    needs: set[WorkloadField], reach: Reaches, expected: Mapping[WorkloadId, Translation]
) -> tuple[dict[Key, Any], set[WorkloadField]]:
    """Greedily. A key can be set only if all the workloads that would see it want one value."""
    settings: dict[Key, Any] = {}
    served_in_layer: dict[WorkloadField, int] = {}
    while True:
        best: tuple[Key, Any, set[WorkloadField]] | None = None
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


class Solution(Struct, frozen=True):
    """`covered` counts the workloads that a policy has a say about; `unreached` are among them."""

    values: Object
    keys: int
    covered: int
    unreached: list[str]
    warnings: list[str]


class Solver:
    def __init__(self, helm: Helm, policies: Policies, namespace: str | None, kinds: Kinds) -> None:
        self._helm, self._namespace, self._kinds = helm, namespace or "default", kinds
        documents, self._values = helm.render_with_values()
        self._before = Rendering(documents, self._namespace, kinds)
        if not self._before.workloads:
            raise PodplaceError("the chart has no workload with these values")
        self.placing = place_inventory(self._before.inventory, policies)
        self._placed: dict[WorkloadId, Placed] = dict(
            zip(self._before.workloads, self.placing.workloads, strict=True)
        )
        self._goals = {
            key: Goal(each.workload.spec, each.wanted or each.outcome.spec)
            for key, each in self._placed.items()
        }

    def solve(self) -> Solution:
        prober = self._probe()
        ruled_out: set[WorkloadField] = set()
        for _ in range(_MAX_ATTEMPTS):
            choice = _choose(self._goals, prober.reach, ruled_out)
            values = values_file(self._values, choice.settings)
            try:
                after = self._render("the new values, to verify them", values)
            except (HelmError, InputError):
                if not (guesses := [key for key in choice.settings if key.is_guess]):
                    raise
                for key in guesses:  # The chart's schema may refuse what it does not name.
                    del prober.reach[key]
                continue
            if not (wrong := set(self._wrong(choice, after))):
                covered = sum(bool(each.outcome.rules) for each in self._placed.values())
                unreached = list(self._unreached(choice))
                warnings = list(self._warnings(prober, after, bool(unreached)))
                return Solution(values, len(choice.settings), covered, unreached, warnings)
            if not self._learn(prober, choice, wrong):
                ruled_out |= wrong
        raise PodplaceError("no values were found that a render confirms: use `podplace render`")

    def _probe(self) -> Prober:
        prober = Prober(self._values, lambda values: self._render("marked keys", values, True))
        if any(goal.own != goal.wanted for goal in self._goals.values()):
            keys = known_keys(self._values, named_values(self._helm.chart))
            prober.probe(keys)
            if any(self._unreached(_choose(self._goals, prober.reach, set()))):
                prober.probe(guessed_keys(self._values, keys))
        return prober

    def _learn(self, prober: Prober, choice: Choice, wrong: set[WorkloadField]) -> bool:
        """Whether a shared key turned out to reach more than was known."""
        before = sum(map(len, prober.reach.values()))
        fields = {field for _, field in wrong}
        suspects = [key for key in choice.settings if key.field in fields]
        for key in sorted(suspects, key=lambda key: len(key.path))[:_MAX_ATTEMPTS]:
            prober.probe_alone(key)
        return sum(map(len, prober.reach.values())) > before

    def _render(self, purpose: str, values: Object, is_probe: bool = False) -> Rendering:
        return Rendering(self._helm.render(purpose, values, is_probe), self._namespace, self._kinds)

    def _wrong(self, choice: Choice, after: Rendering) -> Iterator[WorkloadField]:
        for key, expected in choice.expected.items():
            actual = after.workloads[key].spec if key in after.workloads else {}
            for field in wrong_fields(actual, expected.spec):
                yield key, field
                if field == "affinity" and all(k.field != field for k in choice.settings):
                    yield from ((key, part) for part in ("nodeAffinity", "podAntiAffinity"))

    def _unreached(self, choice: Choice) -> Iterator[str]:
        for key, (spec, lost) in choice.expected.items():
            if lost:
                state = "not placed" if spec == self._goals[key].own else "placed in part"
                missing = join_words(lost, "or")
                yield f"{self._placed[key].workload}: {state}: no key can give it its {missing}"

    def _warnings(self, prober: Prober, after: Rendering, is_short: bool) -> Iterator[str]:
        if is_short and (
            untried := [format_path(k.path) for k in prober.untried if not k.is_guess]
        ):
            yield f"the chart does not render with a test value in {join_words(untried)}"
        if changes := set(other_changes(self._before, after)):
            again = self._render("the chart again, to see what is random in it", {})
            for change in sorted(changes.difference(other_changes(self._before, again)), key=repr):
                yield f"the new values also change {describe_change(change)}"
