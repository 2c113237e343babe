"""Learn which keys reach which workloads: give each key a mark, and see where those come out."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from podplace.edits import value_at
from podplace.kinds.fields import field_in
from podplace.kube.keys import PREFERRED
from podplace.results import InputError, Object
from podplace.writeback.values.helm import HelmError
from podplace.writeback.values.placement_keys import Key, shape_of
from podplace.writeback.values.renders import DocumentId, Rendering, WorkloadId, selects
from podplace.writeback.values.spelling import as_written, less

_MARK: Final = re.compile(r"podplace-mark-(\d+)")
MAX_RENDERS: Final = 100


class Reach(NamedTuple):
    """`found` is what the workload has in that field, and `fixed` the part that is not the key's.

    A key of a lower `layer` hides those of a higher one, as a component's hides a global one.
    If the chart `adds_selector`, it gives a spread constraint the selector of the workload's pods.
    """

    found: Any
    fixed: Any
    layer: int
    adds_selector: bool = False


class Prober:
    """`reach` is what has been learnt.

    The `broken` keys broke the templates, and the `untried` ones came after the last render.
    `elsewhere` has the object in which a key came out other than as a workload's placement.
    """

    def __init__(self, values: Object, render: Callable[[Mapping[Key, Any]], Rendering]) -> None:
        self._values, self._render = values, render
        self.reach: dict[Key, dict[WorkloadId, Reach]] = {}
        self.broken: list[Key] = []
        self.untried: list[Key] = []
        self.elsewhere: dict[Key, DocumentId] = {}
        self._renders = 0

    def probe(self, keys: Sequence[Key]) -> None:
        """Keys that came out are taken away, to show those that they hid, until no more come."""
        layer, before = 0, -1
        while keys and len(self.reach) > before:
            before = len(self.reach)
            self._try(keys, layer)
            done = {key.path for key in (*self.reach, *self.broken, *self.untried)}
            keys = [key for key in keys if key.path not in done]
            layer += 1

    def probe_alone(self, key: Key) -> None:
        """A key that came out for one workload may have been hidden for others."""
        layers = (each.layer for own in self.reach.values() for each in own.values())
        self._try([key], max(layers, default=0) + 1)

    def probe_other_form(self, key: Key, layer: int = 0) -> bool:
        """An empty key does not show whether it takes YAML or text. Whether the other comes out."""
        if key.is_guess or value_at(self._values, key.path):
            return False
        other = key._replace(is_text=not key.is_text)
        return self._record([other], layer) and other in self.reach

    def _try(self, keys: Sequence[Key], layer: int) -> None:
        if self._renders >= MAX_RENDERS:
            self.untried += keys
        elif self._record(keys, layer):
            pass
        elif len(keys) > 1:
            self._try(keys[: len(keys) // 2], layer)
            self._try(keys[len(keys) // 2 :], layer)
        elif not self.probe_other_form(keys[0], layer):
            self.broken += keys

    def _record(self, keys: Sequence[Key], layer: int) -> bool:
        """Whether the chart renders with a mark in each of these."""
        self._renders += 1
        try:
            rendering = self._render({key: self._marked(key, n) for n, key in enumerate(keys)})
        except (HelmError, InputError):
            return False
        garbled: dict[Key, None] = {}
        for workload_id, workload in rendering.workloads.items():
            for number in _marks_in(workload.spec, len(keys)):
                key = keys[number]
                found = field_in(workload.spec, key.field)
                if number not in _marks_in(found, len(keys)):
                    continue
                if not isinstance(found, shape_of(key.field)) or "map[" in repr(found):
                    garbled[key] = None  # Such as Go's spelling of a mapping, where text is due.
                    continue
                if key.is_guess and rendering.repeats(workload_id, key.field):
                    continue  # It would hide the chart's own, and strict readers would refuse it.
                own, rest = self._own(key), _unmarked(found)
                fixed = less(as_written(rest, rest, own), own)
                adds_selector = key.field == "topologySpreadConstraints" and any(
                    number in _marks_in(each, len(keys)) and selects(each, workload.labels)
                    for each in field_in(workload.spec, key.field)
                )
                reach = Reach(rest, fixed, layer, adds_selector)
                self.reach.setdefault(key, {}).setdefault(workload_id, reach)
        for document_id, document in rendering.documents.items():
            for number in _marks_in(document.text, len(keys)):
                self.elsewhere.setdefault(keys[number], document_id)
        if garbled and len(keys) == 1:
            return False
        for key in garbled:
            self._try([key], layer)
        return True

    def _own(self, key: Key) -> Any:
        return None if key.is_text else value_at(self._values, key.path) or None

    def _marked(self, key: Key, number: int) -> Any:
        return with_mark(self._own(key), key.field, f"podplace-mark-{number}")


def with_mark(value: Any, field: str, text: str) -> Any:
    """The field's value with one more entry, which is valid and has the text in it."""
    return _joined(value, _mark(field, text))


def _mark(field: str, text: str) -> Any:
    preference = {"matchExpressions": [{"key": text, "operator": "Exists"}]}
    nodes = {PREFERRED: [{"weight": 1, "preference": preference}]}
    pods = {PREFERRED: [{"weight": 1, "podAffinityTerm": {"topologyKey": text}}]}
    spread = {"maxSkew": 1, "topologyKey": text, "whenUnsatisfiable": "ScheduleAnyway"}
    return {
        "nodeSelector": {text: "set"},
        "tolerations": [{"key": text, "operator": "Exists"}],
        "affinity": {"nodeAffinity": nodes},
        "nodeAffinity": nodes,
        "topologySpreadConstraints": [spread],
    }.get(field, pods)


def _marks_in(value: Any, count: int) -> list[int]:
    numbers = {int(each) for each in _MARK.findall(str(value))}
    return sorted(number for number in numbers if number < count)


def _joined(own: Any, added: Any) -> Any:
    if isinstance(own, dict) and isinstance(added, dict):
        return own | {key: _joined(own.get(key), each) for key, each in added.items()}
    return own + added if isinstance(own, list) and isinstance(added, list) else added


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return [each for each in value if not _MARK.search(repr(each))] or None
    if isinstance(value, dict):
        rest = ((key, _unmarked(each)) for key, each in value.items() if not _MARK.search(key))
        return {key: each for key, each in rest if each is not None} or None
    return value
