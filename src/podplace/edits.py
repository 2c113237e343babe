"""Read and set values by path, work out the edits between two values, and apply them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from podplace.results import Edit, FieldPath, InputError, Object, Problem, describe_value


class NamedItem(NamedTuple):
    """The item of a list that has this value in this field. Writing to it adds it."""

    key: str
    value: str

    def index_in(self, items: list[Any]) -> int | None:
        """The last, which is the one that counts where entries are applied in turn."""
        found = (i for i, it in enumerate(items) if isinstance(it, dict) and self in it.items())
        return max(found, default=None)


ValuePath: TypeAlias = tuple[str | int | NamedItem, ...]


def resolve(value: Any, path: ValuePath) -> tuple[FieldPath, Any]:
    """As much of the path as is there, and the value at its end, if any."""
    found: FieldPath = ()
    for wanted in path:
        if (step := _step_in(value, wanted)) is None:
            return found, None
        found, value = (*found, step), value[step]
    return found, value


def value_at(value: Any, path: ValuePath) -> Any:
    for wanted in path:
        if (step := _step_in(value, wanted)) is None:
            return None
        value = value[step]
    return value


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def with_value(container: Any, path: ValuePath, value: Any, at: FieldPath = ()) -> Any:
    """A copy with the value set and its parents made. None removes the value.

    What is off the path is shared with the original. `at` is the container's own path, for errors.
    """
    if not path:
        return value
    wanted, rest = path[0], path[1:]
    shape = dict if isinstance(wanted, str) else list
    if container and not isinstance(container, shape):
        expected = "a mapping" if shape is dict else "a list"
        raise InputError(Problem(f"expected {expected}, found {describe_value(container)}", at))
    edited: Any = shape(container or ())
    step: Any = _step_in(edited, wanted)
    if step is None and value is None:
        return container
    if step is None and isinstance(wanted, NamedItem):
        step = len(edited)
        edited.append({wanted.key: wanted.value})
    elif step is None:
        step, edited[wanted] = wanted, None
    if rest or value is not None:
        edited[step] = with_value(edited[step], rest, value, (*at, step)) if rest else value
    else:
        del edited[step]
    return edited


def _step_in(value: Any, step: str | int | NamedItem) -> str | int | None:
    if isinstance(step, str):
        return step if isinstance(value, dict) and step in value else None
    if not isinstance(value, list):
        return None
    if isinstance(step, NamedItem):
        return step.index_in(value)
    return step if step < len(value) else None


def apply_edits(value: Any, edits: Iterable[Edit]) -> Any:
    """The edited value. The original is not changed; parts without edits are shared with it."""
    for edit in edits:
        if not edit.path:
            value = edit.value
            continue
        parent, step = value_at(value, edit.path[:-1]).copy(), edit.path[-1]
        if edit.op == "set":
            parent[step] = edit.value
        elif edit.op == "insert":
            parent[step:step] = edit.value
        else:
            del parent[step]
        value = with_value(value, edit.path[:-1], parent)
    return value


def diff(old: Any, new: Any, path: FieldPath = ()) -> Iterator[Edit]:
    """The edits that turn `old` into `new`, touching as little as they can."""
    if old is new or old == new:
        return
    if old and new and isinstance(old, dict) and isinstance(new, dict):
        yield from _diff_mappings(old, new, path)
    elif old and new and isinstance(old, list) and isinstance(new, list):
        yield from _diff_lists(old, new, path)
    else:
        yield Edit("set", path, new)


def _diff_mappings(old: dict[str, Any], new: dict[str, Any], path: FieldPath) -> Iterator[Edit]:
    for key, value in new.items():
        if key not in old:
            yield Edit("set", (*path, key), value)
        elif old[key] is not value:
            yield from diff(old[key], value, (*path, key))
    for key in old:
        if key not in new:
            yield Edit("remove", (*path, key))


def _diff_lists(old: list[Any], new: list[Any], path: FieldPath) -> Iterator[Edit]:
    old_end, new_end = len(old), len(new)
    if new[:old_end] == old:
        yield Edit("insert", (*path, old_end), new[old_end:])
        return
    for old_index, new_index in [*reversed(_common_items(old, new)), (-1, -1)]:
        start = old_index + 1
        removed, added = old[start:old_end], new[new_index + 1 : new_end]
        paired = min(len(removed), len(added))
        if added[paired:]:
            yield Edit("insert", (*path, old_end), added[paired:])
        for index in reversed(range(start + paired, old_end)):
            yield Edit("remove", (*path, index))
        for offset in reversed(range(paired)):
            yield from diff(removed[offset], added[offset], (*path, start + offset))
        old_end, new_end = old_index, new_index


def _common_items(old: list[Any], new: list[Any]) -> list[tuple[int, int]]:
    """Index pairs of items that both lists hold in the same order, found in one pass."""
    positions: dict[str, list[int]] = {}
    for index in reversed(range(len(old))):
        positions.setdefault(repr(old[index]), []).append(index)
    pairs: list[tuple[int, int]] = []
    for new_index, item in enumerate(new):
        candidates = positions.get(repr(item), [])
        while candidates and pairs and candidates[-1] <= pairs[-1][0]:
            candidates.pop()
        if candidates:
            pairs.append((candidates.pop(), new_index))
    return pairs


def json_patch(edits: Iterable[Edit]) -> list[Object]:
    """The edits as the operations of RFC 6902."""
    patch: list[Object] = []
    for edit in edits:
        last = edit.path[-1]
        if edit.op == "remove":
            patch.append({"op": "remove", "path": _pointer(edit.path)})
        elif edit.op == "insert":
            parent = _pointer(edit.path[:-1])
            for index, item in enumerate(edit.value, start=int(last)):
                patch.append({"op": "add", "path": f"{parent}/{index}", "value": item})
        else:
            # `add` sets a mapping's key whether or not it is there, but would insert into a list.
            op = "replace" if isinstance(last, int) else "add"
            patch.append({"op": op, "path": _pointer(edit.path), "value": edit.value})
    return patch


def _pointer(path: FieldPath) -> str:
    pointer = ""
    for step in path:
        pointer += "/" + str(step).replace("~", "~0").replace("/", "~1")
    return pointer
