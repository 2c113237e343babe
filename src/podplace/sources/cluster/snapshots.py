"""A live cluster as a snapshot for the scheduler's filters."""

from typing import Final

from podplace.simulator import SNAPSHOT_KINDS, Snapshot, SnapshotBuilder
from podplace.sources.cluster.client import Client
from podplace.sources.cluster.errors import ClusterError

UNFINISHED: Final = "status.phase!=Succeeded,status.phase!=Failed"
"""A field selector for the pods that hold a place on a node, or want one."""


async def read_snapshot(client: Client) -> Snapshot:
    """Of every namespace, since all pods take room."""
    parts = SnapshotBuilder()
    for kind, api_version in SNAPSHOT_KINDS.items():
        if resource := await client.discover(api_version, kind):
            selector = UNFINISHED if kind == "Pod" else None
            async for page in client.pages(resource, fieldSelector=selector):
                for obj in page.objects(resource):
                    parts.add(obj)
    if not parts.nodes and not parts.growing_pools:
        raise ClusterError(f"{client.server} has no nodes, so there is nothing to judge by")
    return Snapshot(parts, knows_pods=True)
