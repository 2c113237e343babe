"""From a chart and policies to a values file that a render has confirmed."""

from collections.abc import Iterator
from typing import Final

from msgspec import Struct

from podplace.kinds.options import Kinds
from podplace.policy.selection import Policies
from podplace.results import InputError, Object, PodplaceError, format_path, join_words
from podplace.writeback.manifests import Placed, Placing, place_inventory
from podplace.writeback.values.choosing import Choice, Field, Goal, choose
from podplace.writeback.values.helm import Helm, HelmError
from podplace.writeback.values.keys import guessed_keys, known_keys, values_file
from podplace.writeback.values.probing import Prober
from podplace.writeback.values.rendering import Rendering, WorkloadId
from podplace.writeback.values.templates import named_values
from podplace.writeback.values.verifying import describe_change, other_changes, wrong_fields

_MAX_ATTEMPTS: Final = 6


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
        self.placing: Placing = place_inventory(self._before.inventory, policies)
        self._placed: dict[WorkloadId, Placed] = dict(
            zip(self._before.workloads, self.placing.workloads, strict=True)
        )
        self._goals = {
            key: Goal(each.workload.spec, each.wanted or each.outcome.spec)
            for key, each in self._placed.items()
        }

    def solve(self) -> Solution:
        prober = self._probe()
        ruled_out: set[Field] = set()
        for _ in range(_MAX_ATTEMPTS):
            choice = choose(self._goals, prober.reach, ruled_out)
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
            if any(self._unreached(choose(self._goals, prober.reach, set()))):
                prober.probe(guessed_keys(self._values, keys))
        return prober

    def _learn(self, prober: Prober, choice: Choice, wrong: set[Field]) -> bool:
        """Whether a shared key turned out to reach more than was known."""
        before = sum(map(len, prober.reach.values()))
        fields = {field for _, field in wrong}
        suspects = [key for key in choice.settings if key.field in fields]
        for key in sorted(suspects, key=lambda key: len(key.path))[:_MAX_ATTEMPTS]:
            prober.probe_alone(key)
        return sum(map(len, prober.reach.values())) > before

    def _render(self, purpose: str, values: Object, is_probe: bool = False) -> Rendering:
        return Rendering(self._helm.render(purpose, values, is_probe), self._namespace, self._kinds)

    def _wrong(self, choice: Choice, after: Rendering) -> Iterator[Field]:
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
