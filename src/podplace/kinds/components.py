"""The sorts of pod that one custom resource makes, each as a workload for the merge."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final

from msgspec import Struct

from podplace.edits import ValuePath, resolve, value_at, with_value
from podplace.kinds.adapter import ROOT, AdapterPods, as_list, expand, parse_path
from podplace.kinds.fields import Slot, path_in_pod
from podplace.kinds.workload import SKIP_LABEL, Role, Workload
from podplace.kube.objects import METADATA, labels_of, require_shape
from podplace.kube.owners import Identity
from podplace.kube.terms import as_text
from podplace.results import FieldPath, Object, format_path

_ITEM_NAMES: Final = ("name", "groupName", "component")
_PLACEHOLDER: Final = re.compile(r"\{(name|object|item|label:[^}]+)\}")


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
    root = parse_path(root_text)
    for pods in every:
        is_top = (*root, *parse_path(pods.at)) == ("spec",)  # An absent spec is an empty one.
        for at in [("spec",)] if is_top else expand(obj, (*root, *parse_path(pods.at))):
            site = Site(obj, at, pods, root)
            if site.makes_pods() and (site.is_placed() or (for_check and site.is_counted())):
                yield site.component(default_namespace)


class Site:
    """An adapter's `pods` at one section of one object. `pod` is where their placement is."""

    def __init__(self, obj: Object, at: FieldPath, pods: AdapterPods, root: ValuePath = ()) -> None:
        self.obj, self.at, self.pods, self._root = obj, at, pods, root
        metadata = obj.get("metadata") or {}
        self._object_name = as_text(metadata.get("name") or metadata.get("generateName"))
        filled = ((key, self.fill(value)) for key, value in pods.labels.items())
        self._labels = {key: value for key, value in filled if value is not None}
        self._template = None if pods.template is None else self.path(pods.template)
        self.pod = self.path(pods.under) if self._template is None else (*self._template, "spec")
        self._slots = tuple(self._slot(*each) for each in pods.field_paths().items())
        if pods.borrows:
            self._slots = tuple(slot for slot in self._slots if slot.own_path_in(obj))

    def path(self, text: str, start: ValuePath | None = None) -> ValuePath:
        """The whole path, of one that starts at the section or, with `$`, at the kind's root."""
        path = parse_path(text.replace("{name}", self.pods.name))
        if path[:1] == (ROOT,):
            return (*self._root, *path[1:])
        return (*(self.at if start is None else start), *path)

    def meets(self, conditions: Mapping[str, bool | str]) -> bool:
        return all(self._holds(*each) for each in conditions.items())

    def fill(self, text: str) -> str | None:
        """With its placeholders filled in, or None if it names a label that the object lacks."""
        values = {"name": self.pods.name, "object": self._object_name, "item": self._item_name()}
        values |= {f"label:{key}": value for key, value in labels_of(self.obj).items()}
        if not values.keys() >= set(_PLACEHOLDER.findall(text)):
            return None
        return _PLACEHOLDER.sub(lambda found: values[found[1]], text)

    def identity(self, text: str | None) -> tuple[Identity, ...]:
        """That of an adapter's `Kind/name`, if it is known."""
        filled = text and self.fill(text)
        return (Identity(*filled.split("/", 1)),) if filled else ()

    def makes_pods(self) -> bool:
        unless = self.pods.unless.items()
        return self.meets(self.pods.when) and not any(self._holds(*each) for each in unless)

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
            if not base and not pods.alongside:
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
        return Component(workload, self._slots, self, unreachable, pods.note, borrowed)

    def _labels_at(self, path: str) -> dict[str, str]:
        found, labels = resolve(self.obj, self.path(path))
        require_shape(labels, METADATA["labels"], found)
        return labels_of({"metadata": {"labels": labels}})

    def _item_name(self) -> str:
        names = (value_at(self.obj, (*self.at, key)) for key in _ITEM_NAMES)
        return next((name for name in names if isinstance(name, str)), "")

    def _name(self) -> str:
        if "*" not in self.pods.at:
            return self.pods.name
        own = self._item_name()
        return f"{self.pods.name} {own}".strip() if own else format_path(self.at[1:])

    def _slot(self, field: str, paths: list[str]) -> Slot:
        pods = self.pods
        shared, added = (each.get(field) for each in (pods.inherits, pods.adds))
        return Slot(
            field,
            tuple(self.path(path, self.pod) for path in paths),
            self.path(shared, self.pod) if shared else None,
            self.path(added, self.pod) if added else None,
            self._with_labels(pods.defaults.get(field)),
            field in pods.as_text,
            field in pods.exclusive,
        )

    def _holds(self, path: str, wanted: bool | str) -> bool:
        value = value_at(self.obj, self.path(path))
        if isinstance(wanted, bool):
            return wanted == (value is not None and value is not False and value != "")
        return re.search(wanted, as_text(value)) is not None

    def _with_labels(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._with_labels(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._with_labels, value))
        return self._labels if value == "{labels}" else value
