"""$HTTPS_PROXY and $NO_PROXY as kubectl reads them, which is with address ranges."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def proxy_from_environment(server: str) -> str | None:
    url, proxies = urlsplit(server), getproxies()
    proxy = proxies.get(url.scheme)
    if not proxy or url.hostname == "localhost" or proxy_bypass(url.netloc):
        return None
    for entry in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):  # One of the two is a name.
            if ip_address(url.hostname or "") in ip_network(entry.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"
