"""The sorts of pod that one custom resource makes, each as a workload for the merge."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final

from msgspec import Struct

from podplace.edits import ValuePath, resolve, value_at, with_value
from podplace.kinds.adapter import ROOT, AdapterPods, expand, parse_path
from podplace.kinds.fields import Slot, path_in_pod
from podplace.kinds.workload import SKIP_LABEL, Role, Workload
from podplace.kube.objects import METADATA, labels_of, require_shape
from podplace.kube.owners import Identity
from podplace.kube.terms import as_text
from podplace.results import FieldPath, Object, format_path

_ITEM_NAMES: Final = ("name", "groupName", "component")


class Component(Struct, frozen=True):
    """`pod` is where its fields are. `unreachable` says why they cannot be written, if so.

    The `borrowed` fields have no slot: they come from another object, which is placed on its own.
    """

    workload: Workload
    slots: tuple[Slot, ...]
    pod: ValuePath
    alongside: Mapping[str, Any]
    unreachable: str | None
    note: str | None
    borrowed: tuple[str, ...] = ()


def read_spec(obj: Object, slots: Iterable[Slot], base: Object) -> Object:
    """The pod's spec as the operator would make it. `base` gives all but the slots."""
    for slot in slots:
        base = with_value(base, path_in_pod(slot.field), slot.read(obj))
    return base


def components_of(
    obj: Object, root_text: str, every: Iterable[AdapterPods], default_namespace: str | None
) -> Iterator[Component]:
    """Raises `InputError`, with paths that start at the object."""
    root = parse_path(root_text)
    for pods in every:
        is_top = (*root, *parse_path(pods.at)) == ("spec",)  # An absent spec is an empty one.
        for at in [("spec",)] if is_top else expand(obj, (*root, *parse_path(pods.at))):
            site = _Site(obj, root, at, pods)
            if site.makes_pods():
                yield site.component(default_namespace)


def component_at(obj: Object, at: FieldPath, pods: AdapterPods, namespace: str | None) -> Component:
    return _Site(obj, (), at, pods).component(namespace)


class _Site:
    def __init__(self, obj: Object, root: ValuePath, at: FieldPath, pods: AdapterPods) -> None:
        self._obj, self._root, self._at, self._pods = obj, root, at, pods
        metadata = obj.get("metadata") or {}
        self._object_name = as_text(metadata.get("name") or metadata.get("generateName"))
        self._labels = {key: self._text(value) for key, value in pods.labels.items()}
        self._template = None if pods.template is None else self._path(pods.template, at)
        self._pod = (
            self._path(pods.under, at) if self._template is None else (*self._template, "spec")
        )
        self._slots = tuple(self._slot(*each) for each in pods.field_paths().items())
        if pods.borrows:
            self._slots = tuple(slot for slot in self._slots if slot.own_path_in(obj))

    def makes_pods(self) -> bool:
        pods = self._pods
        return (
            all(self._holds(*each) for each in pods.when.items())
            and not any(self._holds(*each) for each in pods.unless.items())
            and (not pods.only_if_set or self._sets_something())
        )

    def _sets_something(self) -> bool:
        own_labels = (path for path in self._pods.labels_from if not path.startswith(ROOT))
        return any(slot.own_path_in(self._obj) for slot in self._slots) or any(
            map(self._labels_at, own_labels)
        )

    def _labels_at(self, path: str) -> dict[str, str]:
        found, labels = resolve(self._obj, self._path(path, self._at))
        require_shape(labels, METADATA["labels"], found)
        return labels_of({"metadata": {"labels": labels}})

    def component(self, default_namespace: str | None) -> Component:
        obj, pods = self._obj, self._pods
        given = {k: v for path in pods.labels_from for k, v in self._labels_at(path).items()}
        labels, unreachable = given | self._labels, pods.unreachable
        base: Object = {}
        if self._template is not None:
            template = value_at(obj, self._template)
            require_shape(template, {"metadata": METADATA, "spec": {}}, self._at)
            labels, base = labels_of(template or {}) | labels, value_at(obj, self._pod) or {}
            if not base and not pods.alongside:
                missing = f"it has no {pods.template or 'template'}, which would need containers"
                unreachable = unreachable or missing
        if labels_of(obj).get(SKIP_LABEL) == "true":
            labels[SKIP_LABEL] = "true"
        identities = [Identity(obj["kind"], self._object_name)]
        if pods.workload:
            identities.append(Identity(*self._text(pods.workload).split("/", 1)))
        replicas = value_at(obj, self._path(pods.replicas, self._at)) if pods.replicas else None
        workload = Workload(
            kind=obj["kind"],
            name=self._object_name,
            namespace=as_text(value_at(obj, ("metadata", "namespace"))) or default_namespace,
            identities=tuple(identities),
            labels=labels,
            spec=read_spec(obj, self._slots, base),
            spec_path=tuple(step for step in self._pod if isinstance(step, str | int)),
            role=Role.DAEMON_SET if pods.daemon_set else Role.ORDINARY,
            component=self._name(),
            replicas=replicas if type(replicas) is int and replicas >= 0 else None,
        )
        borrowed = tuple(pods.field_paths().keys() - {slot.field for slot in self._slots})
        return Component(
            workload, self._slots, self._pod, pods.alongside, unreachable, pods.note, borrowed
        )

    def _name(self) -> str:
        if "*" not in self._pods.at:
            return self._pods.name
        item = value_at(self._obj, self._at)
        own = next((item[key] for key in _ITEM_NAMES if isinstance(item.get(key), str)), None)
        return f"{self._pods.name} {own}".strip() if own else format_path(self._at[1:])

    def _slot(self, field: str, paths: list[str]) -> Slot:
        pods = self._pods
        shared, added = (each.get(field) for each in (pods.inherits, pods.adds))
        return Slot(
            field,
            tuple(self._path(path, self._pod) for path in paths),
            self._path(shared, self._pod) if shared else None,
            self._path(added, self._pod) if added else None,
            self._filled(pods.defaults.get(field)),
            field in pods.as_text,
            field in pods.exclusive,
        )

    def _holds(self, path: str, wanted: bool | str) -> bool:
        value = value_at(self._obj, self._path(path, self._at))
        if isinstance(wanted, bool):
            return wanted == (value is not None and value is not False and value != "")
        return re.search(wanted, as_text(value)) is not None

    def _path(self, text: str, start: ValuePath) -> ValuePath:
        path = parse_path(text.replace("{name}", self._pods.name))
        return (*self._root, *path[1:]) if path[:1] == (ROOT,) else (*start, *path)

    def _text(self, text: str) -> str:
        return text.replace("{name}", self._pods.name).replace("{object}", self._object_name)

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._filled, value))
        return self._labels if value == "{labels}" else value
