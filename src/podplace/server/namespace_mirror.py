"""The namespaces' labels, and the fences that their annotations ask for."""

import logging
from collections.abc import Iterable, Mapping

from podplace.results import InputError, Object
from podplace.server.mirror import Key, Mirror
from podplace.server.state import State
from podplace.sources.cluster import Client, resources

_log = logging.getLogger(__name__)


class NamespaceMirror(Mirror):
    """`malformed` names those whose annotations cannot be read. Their pods are refused."""

    def __init__(self, client: Client, state: State) -> None:
        super().__init__(client, resources.NAMESPACES)
        self._state = state
        self.labels: dict[str, Mapping[str, str]] = {}
        self.malformed: set[str] = set()

    def known(self) -> Iterable[Key]:
        return ((None, name) for name in self.labels)

    def put(self, obj: Object) -> None:
        name, policy, error = obj["metadata"]["name"], None, None
        self.malformed.discard(name)
        if self._state.namespace_annotations and name != self._state.system.own:
            from podplace.policy.namespace_annotations import compile_annotations

            try:
                policy = compile_annotations(obj)
            except InputError as problems:
                error = str(problems)
            except Exception:  # No one namespace may stop the server for all.
                _log.exception("annotation unreadable", extra={"namespace": name})
                error = f"podplace cannot read the annotations of namespace {name}: see its log"
            if error:
                self.malformed.add(name)
                _log.warning("annotation malformed", extra={"namespace": name, "error": error})
        self.labels[name] = obj["metadata"].get("labels") or {}
        self._state.set_namespace(name, self.labels[name], policy, error)

    def remove(self, key: Key) -> None:
        self.labels.pop(key[1], None)
        self.malformed.discard(key[1])
        self._state.delete_namespace(key[1])

    async def look_up(self, name: str) -> None:
        """For a namespace whose first pod has come before its watch event."""
        obj = await self.client.find(self.resource, name)
        if obj and name not in self.labels:  # What the watch has said since is newer.
            self.put(obj)
