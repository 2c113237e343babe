"""Flink's own way of sizing a JobManager or a TaskManager: slots, cores and process memory."""

import re
from typing import Any, Final

from podplace.edits import resolve
from podplace.kinds.adapter import read_count, read_resource_requirements
from podplace.kinds.components import Site
from podplace.kube.resources import read_resources
from podplace.kube.terms import as_text
from podplace.results import FieldPath, Object

# In Flink's own units `2048m` is mebibytes, where Kubernetes would read thousandths of a byte.
_MEMORY: Final = re.compile(r"([0-9]+) *([kmgt])b?", re.I)


class FlinkRole:
    """`resources` wins over the older `resource`, and that over `flinkConfiguration`."""

    def __init__(self, site: Site, seen: set[FieldPath]) -> None:
        self._site, self._seen = site, seen
        self._section = site.pods.name
        self._role = self._section.lower()

    def count(self) -> int | None:
        """The TaskManagers that the job's parallelism needs. A session starts them on demand."""
        parallelism = self._number("$.job.parallelism")
        slots = self._number(*_setting("taskmanager.numberOfTaskSlots"))
        return -(-parallelism // (slots or 1)) if parallelism else None

    def container(self) -> Object:
        path, given = self._first(f"$.{self._section}.resources")
        resources = read_resource_requirements(given, path) or {"requests": self._requests()}
        return {"name": "flink-main-container", "resources": resources}

    def _requests(self) -> Object:
        older, role = f"$.{self._section}.resource", self._role
        requests = {"cpu": "1"}
        for name, (path, value) in {
            "cpu": self._first(f"{older}.cpu", *_setting(f"kubernetes.{role}.cpu.amount")),
            "memory": self._first(f"{older}.memory", *_setting(f"{role}.memory.process.size")),
            "ephemeral-storage": self._first(f"{older}.ephemeralStorage"),
        }.items():
            if value is not None:
                own = _MEMORY.fullmatch(as_text(value)) if name == "memory" else None
                requests[name] = f"{own[1]}{own[2].upper()}i" if own else as_text(value)
                read_resources({str(path[-1]): requests[name]}, path[:-1])
        return requests

    def _number(self, *paths: str) -> int | None:
        path, value = self._first(*paths)
        return None if value is None else read_count(value, path)

    def _first(self, *paths: str) -> tuple[FieldPath, Any]:
        for text in paths:
            path, value = resolve(self._site.obj, self._site.path(text))
            if value is not None:
                self._seen.add(path)
                return path, value
        return (), None


def _setting(key: str) -> tuple[str, str]:
    """It may be one key with dots, or nested."""
    return f"$.flinkConfiguration[{key}]", f"$.flinkConfiguration.{key}"
