"""Read what an audit needs of a cluster, a page at a time."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from podplace.audit.nodes import Nodes
from podplace.audit.owners import OWNER_RESOURCES, Owners
from podplace.audit.pods import Pods
from podplace.results import Object
from podplace.sources.cluster import Client, ClusterError, resources
from podplace.sources.cluster.snapshots import UNFINISHED

Progress: TypeAlias = Callable[[int, int | None], None]
"""Told how many pods are read, and of how many if the API server says."""


class State(Struct):
    pods: Pods
    owners: Owners
    nodes: Nodes
    node_objects: list[Object]


async def read_state(
    client: Client, namespace: str | None, progress: Progress = lambda *_: None
) -> State:
    """Pods come first, so that the owners and nodes that they name are not too new to be listed."""
    pods = await read_pods(client, namespace, progress)
    owners = await read_owners(client, namespace, pods)
    async for page in client.pages(resources.DAEMON_SETS):
        owners.add("DaemonSet", page.items or ())
    if not (nodes := await read_nodes(client)):
        raise ClusterError(f"{client.server} has no nodes, so there is nothing to judge pods by")
    return State(pods, owners, Nodes(nodes), nodes)


async def read_pods(
    client: Client, namespace: str | None, progress: Progress = lambda *_: None
) -> Pods:
    pods, read = Pods(), 0
    # With a selector the API server does not say how many remain, so that is asked apart.
    total = await client.count(resources.PODS, namespace)
    async for page in client.pages(resources.PODS, namespace, fieldSelector=UNFINISHED):
        pods.add(page.items or ())
        read += len(page.items or ())
        progress(read, total)
    return pods


async def read_owners(client: Client, namespace: str | None, pods: Pods) -> Owners:
    """Of every kind but DaemonSet, and only the kinds that have pods."""
    references = [group.owner for group in pods.groups if group.owner]
    owners = Owners(reference.uid for reference in references)
    kinds = {(reference.api_version, reference.kind) for reference in references}
    for key, resource in OWNER_RESOURCES.items():
        if key in kinds and resource != resources.DAEMON_SETS:
            async for page in client.pages(resource, namespace):
                owners.add(resource.kind, page.items or ())
    return owners


async def read_nodes(client: Client) -> list[Object]:
    nodes = []
    async for page in client.pages(resources.NODES):
        for node in page.objects(resources.NODES):
            node.get("status", {}).pop("images", None)  # Most of a node's size.
            nodes.append(node)
    return nodes
