"""Values keys that may control placement, and values files that set them."""

import io
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Final, NamedTuple

from podplace.documents import Source, load_objects, to_yaml
from podplace.edits import value_at, with_value
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.results import FieldPath, Object

_FIELDS_BY_NAME: Final = tuple(
    (re.compile(f"{pattern}$", re.I), field)
    for pattern, field in (
        ("node_?selectors?", "nodeSelector"),
        ("tolerations", "tolerations"),
        ("node_?affinity", "nodeAffinity"),
        ("pod_?anti_?affinity", "podAntiAffinity"),
        ("pod_?affinity", "podAffinity"),
        ("(?<!session)(?<!anti)affinity", "affinity"),
        ("topology_?spread(_?constraints)?", "topologySpreadConstraints"),
    )
)
_SIGNS_OF_A_COMPONENT: Final = frozenset(
    {"image", "podAnnotations", "podLabels", "replicaCount", "replicas", *PLACEMENT_FIELDS}
)
_REFERENCE: Final = re.compile(rb"\.Values((?:\)*\.\w+)+)")


class Key(NamedTuple):
    """One that `is_text` holds YAML inside a string. One that `is_guess` is named nowhere."""

    path: FieldPath
    field: str
    is_text: bool = False
    is_guess: bool = False


def known_keys(values: Object, named: Iterable[FieldPath]) -> list[Key]:
    """Those in the values, and those that the templates name."""
    paths = [(*at, name) for at, section in _sections(values, ()) for name in section]
    keys = (_key(values, path) for path in dict.fromkeys([*paths, *named]))
    return [key for key in keys if key and not any(map(field_named, key.path[:-1]))]


def guessed_keys(values: Object, known: Iterable[Key]) -> list[Key]:
    """For templates that reach a section through a variable, and so never spell out the path."""
    taken = {key.path for key in known}
    return [
        Key((*at, field), field, is_guess=True)
        for at, section in _sections(values, ())
        if _SIGNS_OF_A_COMPONENT & section.keys()
        for field in PLACEMENT_FIELDS
        if (*at, field) not in taken and field not in section
    ]


def field_named(name: str | int) -> str | None:
    return next((field for pattern, field in _FIELDS_BY_NAME if pattern.search(str(name))), None)


def values_file(values: Object, settings: Mapping[Key, Any]) -> Object:
    """The least that Helm, which merges mappings and replaces lists, needs for these settings."""
    wanted = values
    for key, value in settings.items():
        if key.is_text:
            value = to_yaml(value) if value else ""
        wanted = with_value(wanted, key.path, value)
    difference: Object = _difference(values, wanted)
    return difference


def _difference(old: Any, new: Any) -> Any:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    changed = (key for key in new if key not in old or (old[key] is not new[key] != old[key]))
    removed = dict.fromkeys(key for key in old if key not in new)
    return {key: _difference(old.get(key), new[key]) for key in changed} | removed


def _sections(value: Any, at: FieldPath) -> Iterator[tuple[FieldPath, Object]]:
    if isinstance(value, dict):
        yield at, value
        for name, each in value.items():
            # Helm copies the top chart's globals into each subchart's values.
            if not field_named(name) and not (name == "global" and at):
                yield from _sections(each, (*at, name))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _sections(each, (*at, index))


def _key(values: Object, path: FieldPath) -> Key | None:
    if not (field := field_named(path[-1])):
        return None
    for depth in range(1, len(path)):
        parent = value_at(values, path[:depth])
        if parent and not isinstance(parent, dict if isinstance(path[depth], str) else list):
            return None
    value = value_at(values, path)
    if isinstance(value, str):  # Not a choice such as `podAntiAffinity: soft`.
        is_yaml = ":" in value or (not value and field in PLACEMENT_FIELDS)
        return Key(path, field, is_text=True) if is_yaml else None
    shape = list if field in ("tolerations", "topologySpreadConstraints") else dict
    return Key(path, field) if not value or isinstance(value, shape) else None


def named_values(chart: Path) -> Iterator[tuple[str, ...]]:
    """The values that the templates name, as many placement keys are not in values.yaml.

    Paths start at the top chart's values.
    """
    paths = (path for path in chart.rglob("*") if path.is_file())
    return _named({path.relative_to(chart).as_posix(): path.read_bytes() for path in paths}, ())


def _named(files: Mapping[str, bytes], prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    subcharts: dict[str, dict[str, bytes]] = {}
    for name, content in sorted(files.items()):
        steps = name.split("/", 2)
        if steps[0] == "templates":
            for found in dict.fromkeys(_REFERENCE.findall(content)):
                path = tuple(found.decode().replace(")", "").split(".")[1:])
                yield path if path[0] == "global" else prefix + path
        elif steps[0] == "charts" and len(steps) == 3:
            subcharts.setdefault(steps[1], {})[steps[2]] = content
        elif steps[0] == "charts" and name.endswith(".tgz"):
            subcharts[name] = _unpack(content)
    dependencies = _field(files, "dependencies") or ()
    for subchart in subcharts.values():
        own = _field(subchart, "name")
        aliases = [each.get("alias") or own for each in dependencies if each.get("name") == own]
        for alias in aliases or [own]:
            yield from _named(subchart, (*prefix, str(alias)))


def _field(files: Mapping[str, bytes], name: str) -> Any:
    documents = load_objects(Source.from_bytes("Chart.yaml", files.get("Chart.yaml", b"{}")))
    return documents[0].get(name)


def _unpack(archive: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        opened = ((member.name, tar.extractfile(member)) for member in tar if member.isfile())
        return {name.partition("/")[2]: file.read() for name, file in opened if file}
