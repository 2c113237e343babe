"""Learn which keys reach which workloads: give each key a mark, and see where those come out."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

from podplace.edits import value_at
from podplace.kinds.fields import field_in
from podplace.kube.keys import PREFERRED
from podplace.results import InputError, Object
from podplace.writeback.values.helm import HelmError
from podplace.writeback.values.keys import Key, values_file
from podplace.writeback.values.renders import Rendering, WorkloadId

_MARK: Final = re.compile(r"podplace-mark-(\d+)")
_MAX_RENDERS: Final = 60


class Reach(NamedTuple):
    """`fixed` is what the workload has in that field whatever the key says.

    A key of a lower `layer` hides those of a higher one, as a component's hides a global one.
    """

    fixed: Any
    layer: int


class Prober:
    """`reach` is what has been learnt. The `untried` keys broke the templates."""

    def __init__(self, values: Object, render: Callable[[Object], Rendering]) -> None:
        self._values, self._render = values, render
        self.reach: dict[Key, dict[WorkloadId, Reach]] = {}
        self.untried: list[Key] = []
        self._renders = 0

    def probe(self, keys: Sequence[Key]) -> None:
        """Keys that came out are taken away, to show those that they hid, until no more come."""
        layer, before = 0, -1
        while keys and len(self.reach) > before:
            before = len(self.reach)
            self._try(keys, layer)
            keys = [key for key in keys if key not in self.reach and key not in self.untried]
            layer += 1

    def probe_alone(self, key: Key) -> None:
        """A key that came out for one workload may have been hidden for others."""
        self._try([key], max(r.layer for own in self.reach.values() for r in own.values()) + 1)

    def _try(self, keys: Sequence[Key], layer: int) -> None:
        self._renders += 1
        if self._renders > _MAX_RENDERS:
            self.untried += keys
            return
        marked = {key: self._marked(key, number) for number, key in enumerate(keys)}
        try:
            rendering = self._render(values_file(self._values, marked))
        except (HelmError, InputError):
            if len(keys) == 1:
                self.untried += keys
            else:
                self._try(keys[: len(keys) // 2], layer)
                self._try(keys[len(keys) // 2 :], layer)
            return
        for workload_id, workload in rendering.workloads.items():
            for number in dict.fromkeys(_MARK.findall(repr(workload.spec))):
                key = keys[int(number)]
                found = field_in(workload.spec, key.field)
                if number in _MARK.findall(repr(found)):
                    fixed = less(_unmarked(found), self._own(key))
                    self.reach.setdefault(key, {}).setdefault(workload_id, Reach(fixed, layer))

    def _own(self, key: Key) -> Any:
        return None if key.is_text else value_at(self._values, key.path) or None

    def _marked(self, key: Key, number: int) -> Any:
        return _joined(self._own(key), _mark(key.field, f"podplace-mark-{number}"))


def less(value: Any, other: Any) -> Any:
    """What `value` has that `other` has not, or None."""
    if isinstance(value, dict) and isinstance(other, dict):
        rest = (
            (key, less(each, other[key]) if key in other else each) for key, each in value.items()
        )
        return {key: each for key, each in rest if each is not None} or None
    if isinstance(value, list) and isinstance(other, list):
        return [each for each in value if each not in other] or None
    return None if value == other else value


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


def _joined(own: Any, mark: Any) -> Any:
    if isinstance(own, dict) and isinstance(mark, dict):
        return own | {key: _joined(own.get(key), each) for key, each in mark.items()}
    return own + mark if isinstance(own, list) and isinstance(mark, list) else mark


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return [each for each in value if not _MARK.search(repr(each))] or None
    if isinstance(value, dict):
        rest = ((key, _unmarked(each)) for key, each in value.items() if not _MARK.search(key))
        return {key: each for key, each in rest if each is not None} or None
    return value
