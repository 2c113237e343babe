"""What an object shows by itself, with no schema: full pod templates, and objects inside it."""

import re
from collections.abc import Iterator
from typing import Any, Final

from podplace.kube.formats import DNS_LABEL
from podplace.results import FieldPath, Object

# What is below these describes other objects' pods, as in a Kyverno rule.
_DESCRIBING: Final = re.compile(r"patch|pattern|mutate|validate|match", re.I)
_NOT_WANTED_STATE: Final = ("metadata", "status")


def template_paths(obj: Object) -> Iterator[FieldPath]:
    """The full pod templates below the object's `spec`."""
    for path, value in _mappings(obj.get("spec"), ("spec",)):
        if len(path) > 1 and _is_template(value):
            yield path


def wrapped_objects(obj: Object) -> Iterator[tuple[FieldPath, Object]]:
    """The whole objects inside it. A reference, such as a `scaleTargetRef`, has no `spec`."""
    content = {key: value for key, value in obj.items() if key not in _NOT_WANTED_STATE}
    for path, value in _mappings(content, ()):
        is_typed = all(isinstance(value.get(key), str) for key in ("apiVersion", "kind"))
        if path and is_typed and isinstance(value.get("spec"), dict):
            yield path, value


def _mappings(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Object]]:
    if isinstance(value, dict):
        yield path, value
        for key, each in value.items():
            if isinstance(each, dict | list) and not _DESCRIBING.search(key):
                yield from _mappings(each, (*path, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _mappings(each, (*path, index))


def _is_template(value: Object) -> bool:
    spec = value.get("spec")
    containers = spec.get("containers") if isinstance(spec, dict) else None
    return (
        value.keys() <= {"metadata", "spec"}
        and isinstance(containers, list)
        and bool(containers)
        and all(
            isinstance(each, dict) and DNS_LABEL.fullmatch(str(each.get("name", "")))
            for each in containers
        )
    )
