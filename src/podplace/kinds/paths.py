"""Paths into a custom resource: `spec.groups.*.template`, `spec.workloads[name=webhook]`."""

import re
from collections.abc import Iterator
from typing import Any, Final, NamedTuple, TypeAlias

from podplace.results import FieldPath, InputError, Problem, describe_value

EACH: Final = "*"
ROOT: Final = "$"
PATTERN: Final = r"^$|^[^.\[\]]+(\[[^=\]]+=[^\]]+\])?(\.[^.\[\]]+(\[[^=\]]+=[^\]]+\])?)*$"

_STEP: Final = re.compile(r"\[([^=\]]+)=([^\]]+)\]|([^.\[\]]+)")


class Entry(NamedTuple):
    """The item of a list that has this value in this field. Writing to it adds it."""

    key: str
    value: str

    def index_in(self, items: list[Any]) -> int | None:
        """The last, which is the one that counts where entries are applied in turn."""
        found = (i for i, it in enumerate(items) if isinstance(it, dict) and self in it.items())
        return max(found, default=None)


Path: TypeAlias = tuple[str | int | Entry, ...]


def parse_path(text: str) -> Path:
    return tuple(name or Entry(key, value) for key, value, name in _STEP.findall(text))


def expand(value: Any, path: Path, at: FieldPath = ()) -> Iterator[FieldPath]:
    """The paths of the mappings that are there."""
    if not path:
        yield from [at] if isinstance(value, dict) else ()
        return
    steps = [_step_in(value, path[0])]
    if path[0] == EACH and isinstance(value, dict | list):
        steps = list(value if isinstance(value, dict) else range(len(value)))
    for step in steps:
        if step is not None:
            yield from expand(value[step], path[1:], (*at, step))


def resolve(value: Any, path: Path) -> tuple[FieldPath, Any]:
    """As much of the path as is there, and the value at its end, if any."""
    found: FieldPath = ()
    for wanted in path:
        if (step := _step_in(value, wanted)) is None:
            return found, None
        found, value = (*found, step), value[step]
    return found, value


def value_at(value: Any, path: Path) -> Any:
    return resolve(value, path)[1]


def with_value(container: Any, path: Path, value: Any, at: FieldPath = ()) -> Any:
    """A copy with the value set, and its parents made. None removes it."""
    wanted, rest = path[0], path[1:]
    shape = dict if isinstance(wanted, str) else list
    if container and not isinstance(container, shape):
        expected = "a mapping" if shape is dict else "a list"
        raise InputError(Problem(f"expected {expected}, found {describe_value(container)}", at))
    edited: Any = shape(container or ())
    step: Any = _step_in(edited, wanted)
    if step is None and value is None:
        return container
    if step is None and isinstance(wanted, Entry):
        step = len(edited)
        edited.append({wanted.key: wanted.value})
    elif step is None:
        step, edited[wanted] = wanted, None
    if rest or value is not None:
        edited[step] = with_value(edited[step], rest, value, (*at, step)) if rest else value
    else:
        del edited[step]
    return edited


def _step_in(value: Any, step: str | int | Entry) -> str | int | None:
    if isinstance(step, Entry):
        return step.index_in(value) if isinstance(value, list) else None
    if isinstance(step, int):
        return step if isinstance(value, list) and step < len(value) else None
    return step if isinstance(value, dict) and step in value else None
