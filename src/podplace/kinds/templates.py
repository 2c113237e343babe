"""Recognise full pod templates in an object whose schema is unknown or silent."""

import re
from collections.abc import Iterator
from typing import Any, Final

from podplace.results import FieldPath

_CONTAINER_NAME: Final = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
# What is below these describes other objects' pods, as in a Kyverno rule.
_DESCRIBING: Final = re.compile(r"patch|pattern|mutate|validate|match", re.I)


def template_paths(value: Any, path: FieldPath) -> Iterator[FieldPath]:
    if isinstance(value, dict) and len(path) > 1 and _is_template(value):
        yield path
    elif isinstance(value, dict):
        for key, each in value.items():
            if isinstance(each, dict | list) and not _DESCRIBING.search(key):
                yield from template_paths(each, (*path, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from template_paths(each, (*path, index))


def _is_template(value: dict[str, Any]) -> bool:
    spec = value.get("spec")
    containers = spec.get("containers") if isinstance(spec, dict) else None
    return (
        value.keys() <= {"metadata", "spec"}
        and isinstance(containers, list)
        and bool(containers)
        and all(
            isinstance(each, dict) and _CONTAINER_NAME.fullmatch(str(each.get("name", "")))
            for each in containers
        )
    )
