"""Kustomize patches that change built objects, with one patch for all that need the same."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from podplace.documents import to_yaml
from podplace.edits import diff, json_patch, value_at
from podplace.results import Edit, Object
from podplace.writeback.gitops.grafts import BY_HAND, MisfitError, grafted
from podplace.writeback.gitops.routes import Route, RouteKind


class NewPatch(NamedTuple):
    """A `body` that is a mapping is merged, and lacks the name. A list is a JSON Patch."""

    target: Object
    body: Any


def new_patch(route: Route, target: Object) -> NewPatch:
    """A merge patch is the easier to read, but it would copy a list that is there and so hide
    later changes to it. It is then a misfit, and a JSON Patch adds the items."""
    before, after = route.before, route.after
    if route.kind is RouteKind.MERGE_PATCH:
        header = {key: before[key] for key in ("apiVersion", "kind")}
        return NewPatch(target, header | grafted({}, before, after))
    edits = (each for edit in diff(before, after) for each in _appending(edit, before))
    if not (operations := json_patch(edits)):
        raise MisfitError
    return NewPatch(target, operations)


def _appending(edit: Edit, before: Object) -> Iterator[Edit]:
    """`-` is the end of a list, however long it is by then."""
    parent = edit.path[:-1]
    if edit.op == "insert" and edit.path[-1] == len(value_at(before, parent)):
        yield from (Edit("set", (*parent, "-"), item) for item in edit.value)
    else:
        yield edit


def list_items(patches: Sequence[NewPatch], is_post_renderer: bool) -> list[Object]:
    """What to add to a list of `patches`, or of `postRenderers`."""
    alike: dict[str, list[NewPatch]] = {}
    for each in patches:
        alike.setdefault(repr((each.target | {"name": ""}, each.body)), []).append(each)
    items = [_item(group) for group in alike.values()]
    return [{"kustomize": {"patches": items}}] if is_post_renderer else items


def _item(group: Sequence[NewPatch]) -> Object:
    target, body = group[0]
    names = sorted({each.target["name"] for each in group})
    pattern = names[0] if len(names) == 1 else f"({'|'.join(names)})"
    if isinstance(body, dict):  # Kustomize wants a name here, and goes by the target's.
        name = pattern if pattern.replace("-", "").isalnum() else "any"
        body = {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": {"name": name}}
        body |= group[0].body
    return {"target": target | {"name": pattern}, "patch": to_yaml(body, BY_HAND)}
