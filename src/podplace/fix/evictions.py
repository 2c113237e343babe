"""Move pods through the Eviction API, each only once the one before has been replaced."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from http import HTTPStatus
from typing import Final, NamedTuple

from podplace.audit.verdicts import AuditedPod
from podplace.fix.results import BlockedError, StalledError
from podplace.kube.limits import Budget
from podplace.kube.pod import Pod, PodReader
from podplace.kube.terms import read_label_selector, read_labels
from podplace.results import Object, join_words
from podplace.sources.cluster import ApiError, Client, resources
from podplace.sources.cluster.snapshot import UNFINISHED

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 2.0


async def attempts(seconds: float) -> AsyncIterator[None]:
    """Yields at once, and again after ever longer pauses until the time is up."""
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    while True:
        yield
        if (left := deadline - time.monotonic()) <= 0:
            return
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 1.5, _LONGEST_PAUSE)


class Eviction(NamedTuple):
    """Of the pod of `audited`, whose controller is `owner`."""

    client: Client
    audited: AuditedPod
    owner: Object
    timeout: float
    allow_downtime: bool
    budgets: list[Budget]

    async def run(self, wrong_nodes: Collection[str]) -> None:
        if (before := await self._evict()) is None:
            return
        async for _ in attempts(self.timeout):
            for pod in await self._replicas():
                if pod.uid not in before and pod.node and pod.node in wrong_nodes:
                    raise StalledError(f"its replacement {pod.name} went astray, to {pod.node}")
                if pod.uid not in before and pod.is_ready:
                    return
        raise StalledError(
            f"no replacement for {self.audited.pod.name} was ready within {self.timeout:g} s"
        )

    async def _evict(self) -> set[str] | None:
        """The UIDs of the replicas as they were, or None if the pod has gone by itself."""
        obstacle = ""
        async for _ in attempts(self.timeout):
            replicas = await self._replicas()
            if not (pod := next((p for p in replicas if p.uid == self.audited.pod.uid), None)):
                return None
            ready = sum(each.is_ready for each in replicas)
            if pod.is_ready and ready < self.owner["spec"]["replicas"]:
                obstacle = "its other replicas were not all ready"
            elif pod.is_ready and ready == 1 and not self.allow_downtime:
                raise BlockedError("evicting its last ready replica needs --allow-downtime")
            elif not (obstacle := await self._ask(pod)):
                return {each.uid for each in replicas}
        raise BlockedError(f"{obstacle} within {self.timeout:g} s")

    async def _ask(self, pod: Pod) -> str:
        """What stood in the way, if anything."""
        namespace = self.audited.pod.namespace
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        path = resources.PODS.path(namespace, pod.name, "eviction")
        try:
            await self.client.request("POST", path, eviction)
        except ApiError as error:
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                return "the pod did not stop changing"
            if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                raise BlockedError(f"the eviction of {pod.name} failed: {error.detail}") from None
            names = list(map(str, self.budgets)) or ["the API server"]
            return f"{join_words(names)} allowed no eviction"
        return ""

    async def _replicas(self) -> list[Pod]:
        selector = self.owner["spec"]["selector"]
        read = read_labels if self.owner["kind"] == "ReplicationController" else read_label_selector
        reader, pods = PodReader(), list[Pod]()
        labels = ",".join(map(str, read(selector)))
        async for page in self.client.pages(
            resources.PODS,
            self.audited.pod.namespace,
            labelSelector=labels,
            fieldSelector=UNFINISHED,
        ):
            pods += filter(None, map(reader.pod, page.items or ()))
        return [p for p in pods if p.owner == self.audited.pod.owner and not p.is_terminating]
