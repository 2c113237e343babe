"""The stored policies of one kind."""

import logging
from collections.abc import Iterable

from msgspec.structs import replace

from podplace.results import Object, Problem
from podplace.server.controller_metrics import INVALID_POLICIES
from podplace.server.mirror import Key, Mirror, key_of
from podplace.sources.cluster import Client, Resource
from podplace.sources.cluster.policy_status import StoredPolicy, read_stored_policy

_log = logging.getLogger(__name__)


class PolicyMirror(Mirror):
    def __init__(self, client: Client, resource: Resource) -> None:
        super().__init__(client, resource)
        self.stored: dict[Key, StoredPolicy] = {}
        INVALID_POLICIES.labels(resource.kind).set_function(
            lambda: sum(bool(each.problems) for each in self.stored.values())
        )

    def known(self) -> Iterable[Key]:
        return self.stored

    def put(self, obj: Object) -> None:
        key = key_of(obj)
        before = self.stored.get(key)
        if before and not before.problems and _source(before.object) == _source(obj):
            self.stored[key] = replace(before, object=obj)
            return
        self.stored[key] = stored = _read(obj)
        if not before or _revision(before.object) != _revision(obj):
            fields = {
                "policy": "/".join(filter(None, key)),
                "generation": obj["metadata"]["generation"],
                "generationInForce": stored.generation_in_force,
            }
            if stored.problems:
                _log.warning("policy invalid: see its status", extra=fields)
            else:
                _log.info("policy loaded", extra=fields)

    def remove(self, key: Key) -> None:
        if self.stored.pop(key, None):
            _log.info("policy removed", extra={"policy": "/".join(filter(None, key))})

    async def is_current(self) -> bool:
        listed = await self.client.list(self.resource)
        return set(map(_revision, listed)) == {_revision(s.object) for s in self.stored.values()}


def _read(obj: Object) -> StoredPolicy:
    try:
        return read_stored_policy(obj)
    except Exception:  # Tenants write policies, and none of them may stop the server for all.
        _log.exception("policy unreadable", extra={"policy": obj["metadata"]["name"]})
        return StoredPolicy(obj, None, None, (Problem("podplace cannot read it: see its log"),))


def _revision(obj: Object) -> tuple[str, int]:
    return obj["metadata"]["uid"], obj["metadata"]["generation"]


def _source(obj: Object) -> object:
    """All that a valid policy depends on. kubectl's annotation can hold nulls of its spec."""
    return _revision(obj), obj["metadata"].get("annotations")
