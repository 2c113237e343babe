"""Keep up with a resource through a watch."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeAlias

from podplace.results import Object
from podplace.server.controller_metrics import ERRORS, WATCH_UP
from podplace.sources.cluster import Client, Resource
from podplace.sources.cluster.watching import Changed, Deleted, Interrupted, Listed, watch

Key: TypeAlias = tuple[str | None, str]
"""An object's namespace and name."""

_log = logging.getLogger(__name__)


def key_of(obj: Object) -> Key:
    return obj["metadata"].get("namespace"), obj["metadata"]["name"]


class Mirror(ABC):
    """What is known stays in use while the watch is broken.

    `is_synced` once it has been listed, `is_watching` while it keeps up, and `resumed_at` is when
    it last had to be listed again, by the monotonic clock.
    """

    def __init__(
        self, client: Client, resource: Resource, namespace: str | None = None, name: str = ""
    ) -> None:
        self.client, self.resource, self.namespace, self.name = client, resource, namespace, name
        self.is_synced = self.is_watching = False
        self.resumed_at = -math.inf
        self._events = 0
        WATCH_UP.labels(resource.plural).set_function(lambda: self.is_watching)

    @abstractmethod
    def known(self) -> Iterable[Key]: ...

    @abstractmethod
    def put(self, obj: Object) -> None: ...

    @abstractmethod
    def remove(self, key: Key) -> None: ...

    async def follow(self, on_change: Callable[[], None]) -> None:
        selector = f"metadata.name={self.name}" if self.name else None
        events = watch(self.client, self.resource, self.namespace, fieldSelector=selector)
        async for event in events:
            self._events += 1
            self.is_watching = not isinstance(event, Interrupted)
            match event:
                case Listed():
                    self._replace(event.objects)
                case Changed():
                    self.put(event.object)
                case Deleted():
                    self.remove(key_of(event.object))
                case Interrupted():
                    ERRORS.labels("watch").inc()
                    fields = {"resource": self.resource.plural, "error": str(event.error)}
                    _log.warning("watch interrupted", extra=fields)
            del event  # A whole list would otherwise be held until the next change.
            on_change()

    def _replace(self, objects: list[Object]) -> None:
        for key in set(self.known()).difference(map(key_of, objects)):
            self.remove(key)
        for obj in objects:
            self.put(obj)
        if self.is_synced:
            self.resumed_at = time.monotonic()
        self.is_synced = True
        _log.info("listed", extra={"resource": self.resource.plural, "count": len(objects)})


class ObjectMirror(Mirror):
    """Of one object. `live` is None while there is none."""

    live: Object | None = None

    def known(self) -> Iterable[Key]:
        return [key_of(self.live)] if self.live else []

    def put(self, obj: Object) -> None:
        self.live = obj

    def remove(self, key: Key) -> None:
        self.live = None

    async def record(self, writing: Awaitable[Object]) -> Object:
        """The answer to a write can come after the event of a later one, and must not hide it."""
        events = self._events
        written = await writing
        if events == self._events:
            self.live = written
        return written

    async def is_current(self) -> bool:
        stored = await self.client.find(self.resource, self.name, self.namespace)
        return _version(stored) == _version(self.live)


def _version(obj: Object | None) -> str | None:
    return obj["metadata"]["resourceVersion"] if obj else None
