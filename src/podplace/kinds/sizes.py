"""How many pods each component of a custom resource makes, and what they ask of a node.

What the resource says of this and no adapter field reads is named in `Workload.unchecked`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Final

from msgspec.structs import replace

from podplace.edits import ValuePath, resolve, value_at
from podplace.kinds.adapter import (
    AdapterContainer,
    AdapterSpec,
    Paths,
    as_list,
    read_count,
    read_resource_requirements,
)
from podplace.kinds.components import Component, Site
from podplace.kinds.fields import overlay
from podplace.kinds.flink import FlinkRole
from podplace.kinds.spark import SparkRole
from podplace.kinds.workload import Role
from podplace.kube.owners import Identity
from podplace.kube.readability import require_shape
from podplace.kube.resources import read_resources
from podplace.results import FieldPath, Object, format_path, join_words

_CONTAINER_LISTS: Final = ("containers", "initContainers")
_CONTAINER: Final = {"name": str, "ports": [{"containerPort": int, "hostPort": int}]}
_SETTINGS: Final = ("priorityClassName", "runtimeClassName", "schedulerName", "hostNetwork")
_MAX_WORKLOADS: Final = 1000
# Names for a number of pods. An autoscaler's maximum and a database's quorum are not that.
_COUNT: Final = re.compile(
    r"(?!max|.*sync)\w*replica(s|_?count)|instances|shards|size|parallelism", re.I
)
_STORAGE: Final = re.compile(
    r"(?!ephemeral|tiered|object|v[ml]storage)\w*(storage(_?class(name)?|_requirements)?|persistence)"
    r"|\w*claim(Templates?|Spec)|volume(Spec)?|dataVolumeTemplates|diskSize|tablespaces",
    re.I,
)
_NOT_OF_PODS: Final = ("metadata", "labels", "annotations", "config", "env", "replicated")


def read_sizes(components: Sequence[Component], adapter: AdapterSpec | None) -> list[Component]:
    """Those of one object, with `replicas`, `pod_fields` and `unchecked` in their workloads.

    With no adapter, only what sits beside one component's placement is taken as its own.
    Raises `InputError`, with paths that start at the object.
    """
    obj = components[0].site.obj
    is_dormant = adapter is not None and obj["kind"] in adapter.dormant
    seen: set[FieldPath] = set()
    readers = [_SizeReader(each, seen) for each in components]
    sharing = Counter(section for each in components for section in _sections(each.site))
    for reader in readers:
        if adapter:
            reader.read_by_adapter()
        else:
            reader.read_beside([each for each in _sections(reader.site) if sharing[each] == 1])
    for topic, path in _unread(obj.get("spec"), ("spec",), seen):
        nearest = max(readers, key=lambda reader: _depth_above(reader.site.at, path))
        nearest.unread[topic].append(format_path(path))
    return [reader.component(is_dormant) for reader in readers]


class _SizeReader:
    """It adds to `seen` each path that it accounts for."""

    def __init__(self, component: Component, seen: set[FieldPath]) -> None:
        self.site, self._component, self._seen = component.site, component, seen
        self.unread: dict[str, list[str]] = defaultdict(list)
        self._replicas: int | None = None
        self._fields: Object = {}
        self._identities: list[Identity] = []
        if self.site.pods.template is not None:
            self._set([self.site.pod])

    def read_by_adapter(self) -> None:
        pods = self.site.pods
        self._replicas = self._count()
        for container in pods.containers:
            self._add_own(container)
        for field, paths in pods.pod_fields.items():
            self._read_field(field, self._at(paths))
        if pods.formula == "spark":
            role = SparkRole(self.site, self._seen)
            self._replicas = self._replicas if self._is_stopped() else role.count(self._replicas)
            self._add("containers", role.container())
            self._add_volumes(role.volumes())
        elif pods.formula == "flink":
            manager = FlinkRole(self.site, self._seen)
            self._replicas = manager.count() if self._replicas is None else self._replicas
            self._add("containers", manager.container())

    def read_beside(self, sections: Sequence[ValuePath]) -> None:
        def beside(name: str) -> list[tuple[FieldPath, Any]]:
            found = (resolve(self.site.obj, (*section, name)) for section in sections)
            return [(path, value) for path, value in found if value is not None]

        for path, value in beside("replicas")[:1]:
            if type(value) is int:
                self._replicas = read_count(value, path)
                self._seen.add(path)
        if self.site.pods.template is not None:
            return
        for path, value in beside("resources")[:1]:
            if isinstance(value, dict) and value.keys() <= {"requests", "limits"}:
                resources = read_resource_requirements(value, path)
                self._add("containers", {"name": "main", "resources": resources})
                self._seen.add(path)
        for field in _SETTINGS:
            found = [each for each in beside(field) if isinstance(each[1], str | bool)][:1]
            self._seen.update(path for path, _ in found)
            self._read_field(field, found)

    def component(self, is_dormant: bool) -> Component:
        workload, unreachable = self._component.workload, self._component.unreachable
        replicas = 0 if is_dormant else self._replicas
        if workload.role is Role.DAEMON_SET and replicas:
            replicas = None
        unchecked = [gap.what for gap in self.site.pods.unchecked if self.site.meets(gap.when)]
        if unreachable and not (self._fields.get("containers") or workload.spec.get("containers")):
            unchecked.append(f"its pods, which were not read: {unreachable}")
        elif replicas is None and workload.role is not Role.DAEMON_SET:
            unchecked.append("how many pods it makes")
        unchecked += (f"{topic} in {join_words(paths)}" for topic, paths in self.unread.items())
        sized = replace(
            workload,
            identities=(*workload.identities, *self._identities),
            replicas=replicas,
            pod_fields=self._fields,
            unchecked=tuple(unchecked),
        )
        return replace(self._component, workload=sized)

    def _set(self, paths: Sequence[ValuePath]) -> list[tuple[FieldPath, Any]]:
        """Those that are set, with their values. One that another hides is accounted for too."""
        found = (resolve(self.site.obj, path) for path in paths)
        values = [(path, value) for path, value in found if value not in (None, "")]
        self._seen.update(path for path, _ in values)
        return values

    def _at(self, paths: Paths) -> list[tuple[FieldPath, Any]]:
        return self._set([self.site.path(path) for path in as_list(paths)])

    def _numbers(self, paths: Paths) -> list[int]:
        return [read_count(value, path) for path, value in self._at(paths)]

    def _is_stopped(self) -> bool:
        return any(map(self.site.meets, self.site.pods.count.zero_when))

    def _count(self) -> int | None:
        count = self.site.pods.count
        number = next(iter(self._numbers(self.site.pods.replicas)), count.default)
        least, most = self._numbers(count.at_least), self._numbers(count.at_most)
        times = max([1, *self._numbers(count.times or [])])
        times = min([times, *self._numbers(count.times_at_most or [])])
        if further := count.further_workloads:
            for index in range(1, min(times, _MAX_WORKLOADS)):
                self._identities += self.site.identity(further.replace("{index}", str(index)))
        if self._is_stopped():
            return 0
        if number is None:
            return None
        return min([max([number, *least]), *most]) * times * count.factor

    def _add_own(self, container: AdapterContainer) -> None:
        own_name = self.site.fill(container.name) or container.name
        paths = [path.replace("{container}", own_name) for path in as_list(container.resources)]
        given = [read_resource_requirements(value, path) for path, value in self._at(paths)]
        if not self.site.meets(container.when):
            return
        resources = given[0] if given else container.defaults
        if container.keeps_defaults:
            resources = _with_kept_defaults(container, given[0] if given else {})
        for name, text in container.requests.items():
            for path, value in self._at(text):
                read_resources({str(path[-1]): value}, path[:-1])
                if not given or name not in resources.get("requests", {}):
                    resources = overlay(resources, {"requests": {name: value}})
        field = "initContainers" if container.init else "containers"
        self._add(field, {"name": own_name, "resources": resources})

    def _read_field(self, field: str, found: list[tuple[FieldPath, Any]]) -> None:
        """Lists are joined. Of other values, the first counts."""
        for path, value in found:
            if field in _CONTAINER_LISTS:
                for container in _read_containers(value, path):
                    self._add(field, container)
            elif field == "volumes":
                require_shape(value, [{"persistentVolumeClaim": {"claimName": str}}], path)
                self._add_volumes(list(filter(None, value)))
            else:
                require_shape(value, str, path)
                self._fields.setdefault(field, value)

    def _add_volumes(self, volumes: list[Object]) -> None:
        if volumes:
            own = self._component.workload.spec.get("volumes")
            require_shape(own, [{}], (*self._component.workload.spec_path, "volumes"))
            self._fields.setdefault("volumes", list(own or ())).extend(volumes)

    def _add(self, field: str, container: Object) -> None:
        """After the template's containers. One with the name of another is a patch to that."""
        if field not in self._fields:
            workload = self._component.workload
            own = workload.spec.get(field)
            self._fields[field] = _read_containers(own, (*workload.spec_path, field))
        containers = self._fields[field]
        for index, other in enumerate(containers):
            if container.get("name") and other.get("name") == container["name"]:
                containers[index] = overlay(other, container)
                return
        containers.append(container)


def _read_containers(value: Any, path: FieldPath) -> list[Object]:
    require_shape(value, [_CONTAINER], path)
    containers = []
    for index, each in enumerate(value or ()):
        if each:
            own = read_resource_requirements(each.get("resources"), (*path, index, "resources"))
            containers.append(each | {"resources": own})
    return containers


def _with_kept_defaults(container: AdapterContainer, given: Object) -> Object:
    limited = given.get("limits", {}) if container.limits_drop_defaults else {}
    kept = {
        part: {name: amount for name, amount in amounts.items() if name not in limited}
        for part, amounts in container.defaults.items()
    }
    merged: Object = overlay(kept, given)
    return merged


def _sections(site: Site) -> list[ValuePath]:
    """From the placement outward, as far as the component's own section."""
    outermost = len(site.at) - (site.pods.template == "")  # A template by itself has no section.
    return [site.pod[:end] for end in range(len(site.pod), outermost - 1, -1)]


def _depth_above(at: FieldPath, path: FieldPath) -> int:
    return len(at) if path[: len(at)] == at else -1


def _unread(value: Any, at: FieldPath, seen: set[FieldPath]) -> Iterator[tuple[str, FieldPath]]:
    """What looks as if it bears on the pods' fit, and has not been seen."""
    if at in seen or not value or at[-1] in _NOT_OF_PODS:
        return
    if False in (value_at(value, ("enabled",)), value_at(value, ("enable",))):
        return
    name = str(at[-1])
    if _STORAGE.fullmatch(name):
        is_local = value_at(value, ("type",)) == "ephemeral" or resolve(value, ("emptyDir",))[0]
        yield from () if is_local else [("the storage", at)]
    elif isinstance(value, dict) and (value.get("requests") or value.get("limits")):
        yield "the requests", at
    elif isinstance(value, dict | list):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unread(each, (*at, step), seen)
    elif _COUNT.fullmatch(name) and value is not True:
        yield "the count", at
    elif name in _SETTINGS:
        yield "the setting", at
