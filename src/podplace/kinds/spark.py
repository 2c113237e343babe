"""Spark's own way of sizing a driver or an executor: cores, and a heap with an overhead on top."""

import re
from typing import Any, Final

from podplace.edits import ValuePath, resolve, value_at
from podplace.kinds.adapter import read_count
from podplace.kinds.components import Site
from podplace.kube.readability import require_shape
from podplace.kube.resources import read_resources
from podplace.kube.terms import as_text
from podplace.results import FieldPath, InputError, Object, Problem, describe_value

_MIB: Final = 1024**2
_MEMORY: Final = re.compile(r"([0-9]{1,18})(b|[kmgtp]i?b?)?")
_FACTOR: Final = re.compile(r"[0-9]{1,3}\.?[0-9]*|\.[0-9]+")
_DEFAULT_HEAP_MIB: Final = 1024
_MIN_OVERHEAD_MIB: Final = 384


class SparkRole:
    """A field of the resource wins over the same setting in its `sparkConf`."""

    def __init__(self, site: Site, seen: set[FieldPath]) -> None:
        self._site, self._seen = site, seen
        self._role = "executor" if site.at[-1] == "executor" else "driver"
        self._type = value_at(site.obj, site.path("$.type"))

    def count(self, default: int | None) -> int | None:
        """With dynamic allocation, the executors that it starts with."""
        if self._role == "driver":
            return default
        numbers = [self._number("instances", "executor.instances")]
        if self._is_on("$.dynamicAllocation.enabled", "dynamicAllocation.enabled"):
            for name in ("initialExecutors", "minExecutors"):
                setting = f"dynamicAllocation.{name}"
                numbers.append(self._number(f"$.{setting}", setting))
            default = 0
        return max((each for each in numbers if each is not None), default=default)

    def container(self) -> Object:
        role, memory = self._role, f"{self._memory()}Mi"
        cores = self._quantity("coreRequest", f"kubernetes.{role}.request.cores")
        requests = {"cpu": cores or str(self._number("cores", f"{role}.cores") or 1)}
        limit = self._mebibytes("memoryLimit", None)
        limits = {"memory": f"{limit}Mi" if limit else memory}
        if core_limit := self._quantity("coreLimit", f"kubernetes.{role}.limit.cores"):
            limits["cpu"] = core_limit
        name, devices = self._setting("gpu.name", None)[1], self._number("gpu.quantity", None)
        if name and devices:
            limits[as_text(name)] = str(devices)
        resources = {"requests": requests | {"memory": memory}, "limits": limits}
        return {"name": f"spark-kubernetes-{role}", "resources": resources}

    def volumes(self) -> list[Object]:
        """A pod gets only those of the application's volumes that it mounts."""
        volumes, mounts = (self._named_items(path) for path in ("$.volumes", "volumeMounts"))
        return [volume for name, volume in volumes.items() if name in mounts]

    def _memory(self) -> int:
        role = self._role
        heap = self._mebibytes("memory", f"{role}.memory") or _DEFAULT_HEAP_MIB
        overhead = self._mebibytes("memoryOverhead", f"{role}.memoryOverhead")
        if overhead is None:
            overhead = max(int(heap * self._overhead_factor()), _MIN_OVERHEAD_MIB)
        if role == "executor" and self._type == "Python":
            overhead += self._mebibytes(None, "executor.pyspark.memory") or 0
        if role == "executor" and self._is_on(None, "memory.offHeap.enabled"):
            overhead += self._mebibytes(None, "memory.offHeap.size", plain_unit="b") or 0
        return heap + overhead

    def _overhead_factor(self) -> float:
        path, value = self._setting(None, f"{self._role}.memoryOverheadFactor")
        if value is None:
            path, value = self._setting("$.memoryOverheadFactor", "kubernetes.memoryOverheadFactor")
        if value is None:
            return 0.4 if self._type in ("Python", "R") else 0.1
        if not _FACTOR.fullmatch(as_text(value)):
            raise _expected("a fraction such as 0.1", value, path)
        return float(value)

    def _setting(self, field: str | None, setting: str | None) -> tuple[FieldPath, Any]:
        paths: list[ValuePath] = [self._site.path(field)] if field else []
        paths += [(*self._site.path("$.sparkConf"), f"spark.{setting}")] if setting else []
        for path, value in (resolve(self._site.obj, each) for each in paths):
            if value not in (None, ""):
                self._seen.add(path)
                return path, value
        return (), None

    def _is_on(self, field: str | None, setting: str) -> bool:
        return as_text(self._setting(field, setting)[1]).lower() == "true"

    def _number(self, field: str, setting: str | None) -> int | None:
        path, value = self._setting(field, setting)
        return None if value is None else read_count(value, path)

    def _quantity(self, field: str, setting: str) -> str | None:
        path, value = self._setting(field, setting)
        if value is None:
            return None
        read_resources({str(path[-1]): value}, path[:-1])
        return as_text(value)

    def _mebibytes(
        self, field: str | None, setting: str | None, plain_unit: str = "m"
    ) -> int | None:
        """In Java's units, where `512m` is 512Mi and not half a byte."""
        path, value = self._setting(field, setting)
        if value is None:
            return None
        if not (parts := _MEMORY.fullmatch(as_text(value).strip().lower())):
            raise _expected("an amount of memory such as 512m or 4g", value, path)
        unit: int = 1024 ** "bkmgtp".index((parts[2] or plain_unit)[0])
        return int(parts[1]) * unit // _MIB

    def _named_items(self, field: str) -> dict[str, Object]:
        path, items = self._setting(field, None)
        require_shape(items, [{"name": str}], path)
        return {as_text(each.get("name")): each for each in items or () if each}


def _expected(what: str, value: Any, path: FieldPath) -> InputError:
    return InputError(Problem(f"expected {what}, found {describe_value(value)}", path))
