"""An Argo template with no placement of its own has that of the DAG or steps that call it."""

from collections.abc import Iterator
from typing import Final

from podplace.edits import ValuePath, value_at
from podplace.kinds.adapter import expand, parse_path
from podplace.results import FieldPath, Object

CALLER: Final = "$caller"
_CALLS: Final = (parse_path("dag.tasks.*"), parse_path("steps.*.*"))


def inherited_from_callers(
    obj: Object, root: ValuePath, at: FieldPath, field: str, general: ValuePath
) -> list[ValuePath]:
    """Each place that the template at `at` gets the field from, in one call or another.

    Only the direct caller counts. Where it does not set the field, the workflow's `general` does.
    """
    sources: list[ValuePath] = [
        (*caller, field) if value_at(obj, (*caller, field)) else general
        for caller in _callers(obj, root, at)
    ]
    name = value_at(obj, (*at, "name"))
    if name and name in (value_at(obj, (*root, key)) for key in ("entrypoint", "onExit")):
        sources.append(general)
    return list(dict.fromkeys(sources)) or [general]


def _callers(obj: Object, root: ValuePath, at: FieldPath) -> Iterator[FieldPath]:
    if at[-1:] == ("inline",):
        yield at[: len(root) + 2]
        return
    name = value_at(obj, (*at, "name"))
    for template in expand(obj, (*root, "templates", "*")) if name else ():
        calls = (call for path in _CALLS for call in expand(obj, (*template, *path)))
        if any(value_at(obj, (*call, "template")) == name for call in calls):
            yield template
