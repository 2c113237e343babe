"""HTTP to one API server, with fresh credentials and a deadline on everything."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from ipaddress import ip_address, ip_network
from typing import Final
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from podplace.sources.cluster.credentials import Access, Credentials
from podplace.sources.cluster.errors import ApiError, ClusterError, UnreachableError

_CONNECT_SECONDS: Final = 10
_ATTEMPTS: Final = 5
_LONGEST_RETRY_AFTER: Final = 10


class Transport:
    def __init__(
        self, session: aiohttp.ClientSession, credentials: Credentials, access: Access
    ) -> None:
        self.server = access.server
        self._session, self._credentials, self._access = session, credentials, access
        self._refreshing = asyncio.Lock()
        self._proxy = access.proxy or proxy_from_environment(access.server)
        if self._proxy and not self._proxy.startswith("http"):
            raise ClusterError(
                "only HTTP and HTTPS proxies are supported: run `kubectl proxy`, "
                "and give podplace a kubeconfig with its address"
            )

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        timeout: float,
        body: bytes | None = None,
        content_type: str = "application/json",
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """The body of a successful answer. `timeout` also covers reading it."""
        rejected = None
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                access = await self._fresh_access(rejected)
                async with self._session.request(
                    method,
                    self.server + path,
                    params=query,
                    data=body,
                    headers=[*access.headers, ("Content-Type", content_type)],
                    ssl=access.tls,
                    server_hostname=access.server_name,
                    proxy=self._proxy,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS),
                ) as response:
                    if response.status < HTTPStatus.MULTIPLE_CHOICES:
                        yield response.content
                        return
                    content = await response.read()
                pause = response.headers.get("Retry-After", "") if method == "GET" else ""
                if response.status == HTTPStatus.UNAUTHORIZED and not rejected:
                    rejected = access
                elif pause.isdecimal() and attempt < _ATTEMPTS:
                    await asyncio.sleep(min(int(pause), _LONGEST_RETRY_AFTER))
                else:
                    break
        except (aiohttp.ClientError, OSError) as error:
            raise UnreachableError(f"cannot reach {self.server}: {_reason(error)}") from None
        raise ApiError.from_response(self.server, response.status, content)

    async def _fresh_access(self, rejected: Access | None) -> Access:
        async with self._refreshing:
            if self._access is rejected or self._access.expires < time.time():
                self._access = await self._credentials.load()
            return self._access


def _reason(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return f"its certificate is not trusted ({error.certificate_error})"
        case aiohttp.ClientProxyConnectionError():
            return f"the proxy at {error.host}:{error.port} does not answer"
        case aiohttp.ClientHttpProxyError():  # Its own text has the proxy's password.
            return f"the proxy answered {error.status}"
        case aiohttp.ClientConnectorError(os_error=ConnectionRefusedError()):
            return "the connection was refused. Is the cluster running, and is this its context?"
        case TimeoutError():
            return "it did not answer in time"
    return str(error) or type(error).__name__


def proxy_from_environment(server: str) -> str | None:
    """$HTTPS_PROXY and $NO_PROXY as kubectl reads them, which is with address ranges."""
    url, proxies = urlsplit(server), getproxies()
    proxy = proxies.get(url.scheme)
    if not proxy or url.hostname == "localhost" or proxy_bypass(url.netloc):
        return None
    for entry in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):  # The host or the entry is a name, not an address.
            if ip_address(url.hostname or "") in ip_network(entry.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"
