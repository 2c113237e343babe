"""The patches that bear on a built object, and the line at which a person would change it."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, Final

from podplace.edits import value_at
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.kube.readability import annotations_of, labels_of
from podplace.kube.terms import as_text
from podplace.results import FieldPath, InputError, Location
from podplace.sources.gitops.apps import BuiltObject, Patch, Position

REPLICA_KEYS: Final = ("replicas", "replicaCount", "minReplicas", "instances")


def patches_on(built: BuiltObject) -> list[Patch]:
    """Weakest first. kustomize does not tell, so this goes by kinds, names and plain selectors."""
    patches = (patch for overlay in built.origin.overlays for patch in overlay.patches)
    return [patch for patch in patches if _targets(patch, built)]


def _targets(patch: Patch, built: BuiltObject) -> bool:
    target = patch.target if isinstance(patch.target, dict) else None
    if target is None:
        name = value_at(patch.body, ("metadata", "name"))
        target = {"kind": value_at(patch.body, ("kind",)), "name": as_text(name) or "(none)"}
    names = {built.name}
    if built.origin.is_manifest:
        names.add(as_text(built.position_of("metadata", "name").value))
    return (
        _fits(target.get("kind"), {built.kind or ""})
        and _fits(target.get("name"), names)
        and selects(target.get("labelSelector"), labels_of(built.data))
        and selects(target.get("annotationSelector"), annotations_of(built.data))
    )


def _fits(pattern: Any, names: set[str]) -> bool:
    """It knows `a|b` and `.*`. Python's engine could take for ever on another's expression."""
    globs = re.sub(r"[()^$\\]", "", as_text(pattern) or "*").replace(".*", "*").split("|")
    return any(fnmatchcase(name, each) for name in names for each in globs)


def selects(selector: Any, labels: dict[str, str]) -> bool:
    pairs = (
        re.fullmatch(r" *([\w./-]+) *(!?)==? *(\S*) *", p) for p in as_text(selector).split(",")
    )
    return all((labels.get(pair[1]) == pair[3]) != bool(pair[2]) for pair in pairs if pair)


def where_to_edit(built: BuiltObject, *, replicas: bool = False) -> Location:
    """The strongest setting of its placement or its replicas; else where the object is defined."""
    for keys in (REPLICA_KEYS, PLACEMENT_FIELDS)[not replicas :]:
        for position in _strongest_first(built):
            with suppress(InputError):  # A string that is no YAML until it is substituted.
                if found := list(_paths_to(position.value, keys, ())):
                    return position.at(*max(found, key=lambda p: _likeness(p, built))).location
    return built.locate(("kind",))


def _strongest_first(built: BuiltObject) -> Iterator[Position]:
    yield from (patch.position for patch in reversed(patches_on(built)))
    if built.origin.is_manifest:
        yield built.origin.position
    for source in reversed(built.origin.release.values if built.origin.release else ()):
        if source.position and not source.flag:
            yield from (*reversed(source.patches), source.position)
    if built.origin.release and built.origin.position == built.origin.release.chart.defaults:
        yield built.origin.position


def _paths_to(value: Any, keys: Collection[str], at: FieldPath) -> Iterator[FieldPath]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _paths_to(item, keys, (*at, index))
    elif isinstance(value, dict):
        if "op" in value and set(as_text(value.get("path")).split("/")) & set(keys):
            yield (*at, "path")
        for key, child in value.items():
            yield from [(*at, key)] if key in keys else _paths_to(child, keys, (*at, key))


def _likeness(path: FieldPath, built: BuiltObject) -> tuple[int, int, bool]:
    """A chart's section for a workload is usually named like it."""
    name = built.name.replace("-", "").lower()
    sections = [str(step).replace("-", "").lower() for step in path[:-1]]
    matched = sum(len(each) for each in sections if each in name)
    return matched, -len(path), path[-1] == "nodeSelector"
