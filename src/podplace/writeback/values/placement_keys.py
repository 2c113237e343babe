"""Values keys that may control placement, and values files that set them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final, NamedTuple

from podplace.documents import load_value, to_yaml
from podplace.edits import value_at, with_value
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.results import FieldPath, Object, format_path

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
_POD_SPEC_NAME: Final = re.compile(r"pod_?spec$", re.I)
_SIGNS_OF_A_COMPONENT: Final = frozenset(
    {"image", "podAnnotations", "podLabels", "replicaCount", "replicas", *PLACEMENT_FIELDS}
)


class Key(NamedTuple):
    """One that `is_text` holds YAML inside a string. One that `is_guess` is named nowhere.

    `alongside` are other values that a custom resource needs with it: paths, and YAML for each.
    """

    path: FieldPath
    field: str
    is_text: bool = False
    is_guess: bool = False
    alongside: tuple[tuple[FieldPath, str], ...] = ()

    def __str__(self) -> str:
        return format_path(self.path)


class Target(NamedTuple):
    """Where a rendered object keeps a placement field, whether or not it is set."""

    data: Object
    key: Key


class ChartValues:
    """The values that Helm computed, and the paths that the chart names without setting them."""

    def __init__(self, values: Object, named: Iterable[FieldPath], texts: set[FieldPath]) -> None:
        self._values, self._texts = values, texts
        self._paths = list(dict.fromkeys([*paths_in(values), *named]))

    def known_keys(self) -> list[Key]:
        keys = (self._key(path, field) for path in self._paths if (field := field_named(path[-1])))
        plain = [key for key in keys if key and not any(map(field_named, key.path[:-1]))]
        return [*plain, *self._keys_by_component()]

    def misshapen_keys(self) -> list[Key]:
        """Such as a `topologySpreadConstraints` that is a mapping with `enabled` in it."""
        return [
            Key(path, field)
            for path in self._paths
            if (field := field_named(path[-1]))
            and isinstance(value := value_at(self._values, path), dict | list)
            and value
            and not isinstance(value, shape_of(field))
            and not _is_by_component(field, value)
        ]

    def _keys_by_component(self) -> Iterator[Key]:
        """Such as `tolerations.webhook`, where the field comes first and the component second."""
        for path in self._paths:
            parent = value_at(self._values, path[:-1])
            field = field_named(path[-2]) if len(path) > 1 else None
            if field and _is_by_component(field, parent) and (key := self._key(path, field)):
                yield key

    def guessed_keys(self) -> list[Key]:
        """For templates that reach a section through a variable, and never spell out the path."""
        sections = []
        for at, section in _sections(self._values, ()):
            sections += [at] if _SIGNS_OF_A_COMPONENT & section.keys() else []
            sections += [at, (*at, "pod")] if "containers" in section else []
        return self._guesses(Key((*at, f), f) for at in sections for f in PLACEMENT_FIELDS)

    def passed_keys(self, targets: Iterable[Target]) -> list[Key]:
        """For sections that a template copies whole into an object, such as a resource's spec.

        A section may be the source of a part of the object if it has its name or its content.
        """
        sections = [(at, section) for at, section in _sections(self._values, ()) if at and section]
        keys = []
        for data, key in targets:
            for depth in range(1, len(key.path)):
                part, name = value_at(data, key.path[:depth]), key.path[depth - 1]
                sources = [at for at, section in sections if _is_copied(section, part)]
                sources += [at for at in self._paths if at[-1] == name and name != "spec"]
                # Some charts lay a `merge` section over the pod template that they make.
                if name == "template":
                    sources += [at for at in self._paths if at[-2:] == ("podTemplate", "merge")]
                # Others append a section such as `extraPodSpec` to the pod's spec.
                if name == "spec" and depth == len(key.path) - 1:
                    sources += [at for at in self._paths if _POD_SPEC_NAME.search(str(at[-1]))]
                keys += [
                    key._replace(
                        path=at + key.path[depth:],
                        alongside=tuple((at + p[depth:], v) for p, v in key.alongside if p[depth:]),
                    )
                    for at in sources
                ]
        return self._guesses(keys)

    def _guesses(self, keys: Iterable[Key]) -> list[Key]:
        taken = {key.path for key in self.known_keys()}
        guesses = {}
        for key in keys:
            if key.path not in taken and (found := self._key(key.path, key.field)):
                guesses[key.path] = key._replace(
                    is_guess=True, is_text=key.is_text or found.is_text
                )
        return list(guesses.values())

    def _key(self, path: FieldPath, field: str) -> Key | None:
        for depth in range(1, len(path)):
            parent = value_at(self._values, path[:depth])
            if isinstance(step := path[depth], str):
                if parent and not isinstance(parent, dict):
                    return None
            elif not isinstance(parent, list) or step >= len(parent):
                return None
        value = value_at(self._values, path)
        if isinstance(value, bool):  # Such as `enablePodAntiAffinity`.
            return None
        if isinstance(value, str):  # Not a choice such as `podAntiAffinity: soft`.
            is_yaml = ":" in value or "{{" in value or (not value and field in PLACEMENT_FIELDS)
            return Key(path, field, is_text=True) if is_yaml else None
        if _is_by_component(field, value):
            return None
        if value is None or (not value and path in self._texts):
            return Key(path, field, is_text=path in self._texts)
        return Key(path, field) if not value or isinstance(value, shape_of(field)) else None


def shape_of(field: str) -> type:
    return list if field in ("tolerations", "topologySpreadConstraints") else dict


def field_named(name: str | int) -> str | None:
    return next((field for pattern, field in _FIELDS_BY_NAME if pattern.search(str(name))), None)


def paths_in(values: Object) -> list[FieldPath]:
    return [(*at, name) for at, section in _sections(values, ()) for name in section]


def with_settings(values: Object, settings: Mapping[Key, Any]) -> Object:
    for key, value in settings.items():
        if key.is_text and not isinstance(value, str):
            value = to_yaml(value) if value else ""
        values = with_value(values, key.path, value)
        for path, text in key.alongside:
            if value_at(values, path) is None:
                values = with_value(values, path, load_value(text, "the adapter"))
    return values


def values_file(old: Any, new: Any) -> Any:
    """The least that Helm, which merges mappings and replaces lists, needs to get `new`."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    changed = (key for key in new if key not in old or (old[key] is not new[key] != old[key]))
    removed = dict.fromkeys(key for key in old if key not in new)
    return {key: values_file(old.get(key), new[key]) for key in changed} | removed


def _is_by_component(field: str, value: Any) -> bool:
    if not value or not isinstance(value, dict) or field not in PLACEMENT_FIELDS:
        return False
    return all(
        isinstance(each, shape_of(field)) and not field_named(k) for k, each in value.items()
    )


def _is_copied(section: Object, part: Any) -> bool:
    """Whether at least half of what the section sets is in this part of an object."""
    if not isinstance(part, dict):
        return False
    given = [key for key, value in section.items() if value]
    return 0 < len(given) <= 2 * sum(part.get(key) == section[key] for key in given)


def _sections(value: Any, at: FieldPath) -> Iterator[tuple[FieldPath, Object]]:
    if isinstance(value, dict):
        yield at, value
        for name, each in value.items():
            # Helm copies the top chart's globals into each subchart's values.
            is_placement = (field := field_named(name)) and not _is_by_component(field, each)
            if not is_placement and not (name == "global" and at):
                yield from _sections(each, (*at, name))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _sections(each, (*at, index))
