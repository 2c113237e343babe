"""The way in, and the point at which the client libraries are imported."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from podplace.sources.cluster.client import Client


@asynccontextmanager
async def connect(
    kubeconfig: str | None = None, context: str | None = None
) -> AsyncIterator[Client]:
    """The cluster of that kubeconfig, or $KUBECONFIG's, or ~/.kube/config's, or this pod's."""
    import aiohttp

    from podplace.sources.cluster.credentials import find_credentials
    from podplace.sources.cluster.transport import Transport

    credentials = find_credentials(kubeconfig, context)
    access = await credentials.load()
    headers = {"User-Agent": "podplace", "Accept": "application/json"}
    async with aiohttp.ClientSession(headers=headers) as session:
        yield Client(Transport(session, credentials, access), credentials.namespace)
