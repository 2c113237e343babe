"""The sorts of pod that one custom resource makes, each as a workload for the merge."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import replace

from podplace.edits import ValuePath, resolve, value_at, with_value
from podplace.kinds.adapter import (
    ROOT,
    TOP,
    AdapterPods,
    Paths,
    as_list,
    expand,
    parse_path,
)
from podplace.kinds.fields import Slot, path_in_pod
from podplace.kinds.workflows import CALLER, inherited_from_callers
from podplace.kinds.workload import SKIP_LABEL, Role, Workload
from podplace.kube.keys import AFFINITY_PARTS
from podplace.kube.owners import Identity
from podplace.kube.readability import METADATA, labels_of, require_shape
from podplace.kube.terms import as_text
from podplace.results import FieldPath, Object, format_path, join_words

_ITEM_NAMES: Final = ("name", "groupName", "component", "pipelineTaskName")
_PLACEHOLDER: Final = re.compile(r"\{(name|object|item|(?:label|value):[^}]+)\}")
_MAX_LABEL_LENGTH: Final = 63


class Component(Struct, frozen=True):
    """`unreachable` says why its fields cannot be written, if so.

    The `borrowed` fields have no slot: they come from another object, which is placed on its own.
    """

    workload: Workload
    slots: tuple[Slot, ...]
    site: "Site"
    unreachable: str | None
    note: str | None
    borrowed: tuple[str, ...] = ()

    def refused_fields(self, spec: Object) -> set[str]:
        """The parts of this spec's affinity that hold a field which the kind's schema refuses."""
        texts = {part: repr(value_at(spec, ("affinity", part))) for part in AFFINITY_PARTS}
        refused = [f"{name!r}:" for name in self.site.pods.refuses]
        return {part for part, text in texts.items() if any(each in text for each in refused)}


def read_spec(obj: Object, slots: Iterable[Slot], base: Object) -> Object:
    """The pod's spec as the operator would make it. `base` gives all but the slots."""
    for slot in slots:
        base = with_value(base, path_in_pod(slot.field), slot.read(obj))
    return base


def components_of(
    obj: Object,
    root_text: str,
    every: Iterable[AdapterPods],
    default_namespace: str | None,
    for_check: bool = False,
) -> Iterator[Component]:
    """`for_check` adds those whose pods are placed through another component or object.

    Raises `InputError`, with paths that start at the object.
    """
    names = set()
    for site in _sites(obj, root_text, (pods for pods in every if not pods.leader)):
        if site.is_placed() or (for_check and site.is_counted()):
            component = site.component(default_namespace)
            if not (site.pods.fallback and component.workload.component in names):
                names.add(component.workload.component)
                yield component


def leaders_of(
    obj: Object, root_text: str, every: Iterable[AdapterPods], default_namespace: str | None
) -> dict[Identity, Workload]:
    """The other objects that this one's pods take their placement from, each with those pods."""
    leaders: dict[Identity, Workload] = {}
    for site in _sites(obj, root_text, (pods for pods in every if pods.leader)):
        unnamed = Identity(str(site.pods.leader).partition("/")[0], "")
        [leader] = site.identity(site.pods.leader) or [unnamed]
        leaders.setdefault(leader, replace(site.component(default_namespace).workload, spec={}))
    return leaders


def _sites(obj: Object, root_text: str, every: Iterable[AdapterPods]) -> Iterator["Site"]:
    root = parse_path(root_text)
    for pods in every:
        is_top = (*root, *parse_path(pods.at)) == ("spec",)  # An absent spec is an empty one.
        for at in [("spec",)] if is_top else expand(obj, (*root, *parse_path(pods.at))):
            if (site := Site(obj, at, pods, root)).makes_pods():
                yield site


class Site:
    """An adapter's `pods` at one section of one object. `pod` is where their placement is."""

    def __init__(self, obj: Object, at: FieldPath, pods: AdapterPods, root: ValuePath = ()) -> None:
        self.obj, self.at, self.pods, self._root = obj, at, pods, root
        metadata = obj.get("metadata") or {}
        self._object_name = as_text(metadata.get("name") or metadata.get("generateName"))
        self._labels = self._own_labels(is_named=bool(metadata.get("name")))
        self._template = None if pods.template is None else self.path(pods.template)
        self.pod = self.path(pods.under) if self._template is None else (*self._template, "spec")
        self._case = next((case for case in pods.cases if self.meets(case.when)), pods)
        slots = (self._slot(*each) for each in pods.field_paths().items())
        self._slots = tuple(slot for slot in slots if slot)
        if pods.borrows:
            self._slots = tuple(slot for slot in self._slots if slot.own_path_in(obj))

    def path(self, text: str, start: ValuePath | None = None) -> ValuePath:
        """The whole path, of one that starts at the section, the kind's root or the object."""
        if "{item}" in text:
            text = text.replace("{item}", self._item_name())
        path = parse_path(text.replace("{name}", self.pods.name))
        if path[:1] == (TOP,):
            return path[1:]
        if path[:1] == (ROOT,):
            return (*self._root, *path[1:])
        return (*(self.at if start is None else start), *path)

    def meets(self, conditions: Mapping[str, bool | str]) -> bool:
        return all(self._holds(*each) for each in conditions.items())

    def fill(self, text: str) -> str | None:
        """With its placeholders filled in, or None if it names something that is not set."""
        values = {name: self._placeholder(name) for name in _PLACEHOLDER.findall(text)}
        if None in values.values():
            return None
        return _PLACEHOLDER.sub(lambda found: values[found[1]] or "", text)

    def identity(self, text: str | None) -> tuple[Identity, ...]:
        """That of an adapter's `Kind/name`, if it is known."""
        filled = text and self.fill(text)
        return (Identity(*filled.split("/", 1)),) if filled else ()

    def makes_pods(self) -> bool:
        pods = self.pods
        return (
            self.meets(pods.when)
            and (not pods.when_any or self._meets_any(pods.when_any))
            and not self._meets_any(pods.unless)
        )

    def is_placed(self) -> bool:
        if self.pods.check_only or not self.pods.only_if_set:
            return not self.pods.check_only
        own_labels = (path for path in self.pods.labels_from if not path.startswith(ROOT))
        return any(slot.own_path_in(self.obj) for slot in self._slots) or any(
            map(self._labels_at, own_labels)
        )

    def is_counted(self) -> bool:
        """Whether `check` must see pods that have no placement of their own."""
        pods = self.pods
        sizes = (*(each.resources for each in pods.containers), *pods.pod_fields.values())
        own = (path for paths in sizes for path in as_list(paths) if not path.startswith(ROOT))
        return (
            pods.check_only
            or any(value_at(self.obj, self.path(path)) for path in own)
            or any(self.meets(gap.when) for gap in pods.unchecked)
        )

    def component(self, default_namespace: str | None) -> Component:
        obj, pods = self.obj, self.pods
        given = {k: v for path in pods.labels_from for k, v in self._labels_at(path).items()}
        labels, unreachable = given | self._labels, pods.unreachable
        base: Object = {}
        if self._template is not None:
            template = value_at(obj, self._template)
            require_shape(template, {"metadata": METADATA, "spec": {}}, self.at)
            labels, base = labels_of(template or {}) | labels, value_at(obj, self.pod) or {}
            if not base and not pods.alongside and not pods.partial:
                missing = f"it has no {pods.template or 'template'}, which would need containers"
                unreachable = unreachable or missing
        if labels_of(obj).get(SKIP_LABEL) == "true":
            labels[SKIP_LABEL] = "true"
        workload = Workload(
            kind=obj["kind"],
            name=self._object_name,
            namespace=as_text(value_at(obj, ("metadata", "namespace"))) or default_namespace,
            identities=(Identity(obj["kind"], self._object_name), *self.identity(pods.workload)),
            labels=labels,
            spec=read_spec(obj, self._slots, base),
            spec_path=tuple(step for step in self.pod if isinstance(step, str | int)),
            role=Role.DAEMON_SET if pods.daemon_set else Role.ORDINARY,
            component=self._name(),
        )
        borrowed = tuple(pods.field_paths().keys() - {slot.field for slot in self._slots})
        note = pods.note
        if borrowed and not pods.borrows:
            theirs = join_words(sorted(borrowed))
            note = f"it keeps the {theirs} of whichever template calls it, as they differ"
        return Component(workload, self._slots, self, unreachable, note, (*borrowed, *pods.follows))

    def _placeholder(self, name: str) -> str | None:
        source, _, key = name.partition(":")
        if source == "label":
            return labels_of(self.obj).get(key)
        if source == "value":
            return as_text(value_at(self.obj, self.path(key))) or None
        if source == "item":
            return self._item_name()
        return self.pods.name if source == "name" else self._object_name

    def _own_labels(self, is_named: bool) -> dict[str, str]:
        """Less those that cannot be known, as a selector with a wrong value would match no pod."""
        return {
            key: value
            for key, text in self.pods.labels.items()
            if (is_named or "{object}" not in text)
            and (value := self.fill(text)) is not None
            and len(value) <= _MAX_LABEL_LENGTH
        }

    def _labels_at(self, path: str) -> dict[str, str]:
        found, labels = resolve(self.obj, self.path(path))
        require_shape(labels, METADATA["labels"], found)
        return labels_of({"metadata": {"labels": labels}})

    def _name_at(self, path: FieldPath) -> str:
        names = (value_at(self.obj, (*path, key)) for key in _ITEM_NAMES)
        return next((name for name in names if isinstance(name, str)), "")

    def _item_name(self) -> str:
        """The section's own name, else that of the item that the last `*` stands for."""
        below = parse_path(self.pods.at.rpartition("*")[2]) if "*" in self.pods.at else ()
        return self._name_at(self.at) or self._name_at(self.at[: len(self.at) - len(below)])

    def _name(self) -> str:
        if "*" not in self.pods.at:
            return self.pods.name
        own = self._name_at(self.at)
        return f"{self.pods.name} {own}".strip() if own else format_path(self.at[1:])

    def _slot(self, field: str, paths: list[str]) -> Slot | None:
        """None if the pods get the field from several places, which one here would all hide."""
        pods = self.pods
        shared = self._first_set(field, pods.inherits | self._case.inherits)
        slot = Slot(
            field,
            own=tuple(self.path(path, self.pod) for path in paths),
            shared=next(iter(shared), None),
            added=next(iter(self._first_set(field, pods.adds)), None),
            base=next(iter(self._first_set(field, pods.starts_from)), None),
            default=self._filled(self._case.defaults.get(field)),
            always=self._filled(self._case.always.get(field)),
            is_text=field in pods.as_text,
            is_exclusive=field in pods.exclusive,
            is_patch=field in pods.patches,
            patches_by_index=pods.patches_by_index,
            empty_is_set=field in pods.empty_is_set,
        )
        return slot if len(shared) < 2 or slot.own_path_in(self.obj) else None

    def _first_set(self, field: str, choices: Mapping[str, Paths]) -> list[ValuePath]:
        """Of the field's paths the first that is set, else the last. Only callers give several."""
        texts = as_list(choices.get(field, []))
        last = [self.path(text, self.pod) for text in texts[-1:]]
        for text in texts[:-1]:
            if text == CALLER:
                return inherited_from_callers(self.obj, self._root, self.at, field, last[0])
            if value_at(self.obj, path := self.path(text, self.pod)):
                return [path]
        return last

    def _meets_any(self, conditions: Mapping[str, bool | str]) -> bool:
        return any(self._holds(*each) for each in conditions.items())

    def _holds(self, path: str, wanted: bool | str) -> bool:
        value = value_at(self.obj, self.path(path))
        if isinstance(wanted, bool):
            return wanted == (value is not None and value is not False and value != "")
        is_nested = bool(value) and isinstance(value, dict | list)
        text = json.dumps(value, default=str, skipkeys=True) if is_nested else as_text(value)
        return re.search(wanted, text) is not None

    def _filled(self, value: Any) -> Any:
        """An item whose placeholder names something unset is left out."""
        if isinstance(value, dict):
            pairs = ((key, self._filled(each)) for key, each in value.items())
            return {key: each for key, each in pairs if each is not None}
        if isinstance(value, list):
            return [each for each in map(self._filled, value) if each is not None]
        if value == "{labels}":
            return self._labels
        return self.fill(value) if isinstance(value, str) else value
