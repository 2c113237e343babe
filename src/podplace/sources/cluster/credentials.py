"""Which cluster is meant, and who we are to it. Only this module uses kubernetes_asyncio."""

import math
import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final, Protocol

import aiohttp
import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, incluster_config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger
from msgspec import Struct

from podplace.sources.cluster.errors import ClusterError

_TOKEN_FILE_SECONDS: Final = 60
_EXPIRY_MARGIN_SECONDS: Final = 10


class Access(Struct, frozen=True):
    """What a request needs. It is to be loaded again after `expires`, a Unix time."""

    server: str
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    headers: list[tuple[str, str]]
    expires: float


class Credentials(Protocol):
    namespace: str

    async def load(self) -> Access: ...


def find_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    """Look for credentials in kubectl's order, but never fall back to a default address."""
    named = os.environ.get("KUBECONFIG") or "~/.kube/config"
    candidates = [kubeconfig] if kubeconfig else filter(None, named.split(os.pathsep))
    paths = [Path(candidate).expanduser() for candidate in candidates]
    with _explaining(kubeconfig or named):
        if found := [path for path in paths if path.is_fifo() or _has_content(path)]:
            return _Kubeconfig(found, context)
    if not kubeconfig and not context and os.environ.get(incluster_config.SERVICE_HOST_ENV_NAME):
        return _ServiceAccount()
    raise ClusterError(
        f"there is no cluster to ask, since {kubeconfig or named} is missing or empty: "
        "name a kubeconfig with --kubeconfig or $KUBECONFIG"
    )


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


class _Kubeconfig:
    """The files are read once, so that a `use-context` elsewhere cannot redirect a running job."""

    def __init__(self, paths: list[Path], context: str | None) -> None:
        self._name = os.pathsep.join(map(str, paths))
        merger = KubeConfigMerger(self._name)
        self._config: Any = merger.config
        # The library lets the last file choose the context. kubectl lets the first.
        choices = (file.get("current-context") for file in merger.config_files.values())
        self._context = context or next(filter(None, choices), None)
        contexts = self._entries("contexts")
        if self._context not in contexts:
            problem = f"no context named {self._context}" if self._context else "no current context"
            known = ", ".join(map(str, contexts)) or "none"
            raise ClusterError(f"{self._name} has {problem}: use --context (it has {known})")
        chosen = contexts[self._context]["context"]
        self.namespace = str(chosen.get("namespace") or "default")
        self._user = self._entries("users").get(chosen.get("user"), {}).get("user") or {}
        if (plugin := self._user.get("exec")) and os.sep in plugin["command"]:
            config: Any = self._config
            home = Path(config["users"].get_with_name(chosen["user"]).path).parent
            plugin["command"] = str(home.absolute() / plugin["command"])

    def _entries(self, section: str) -> dict[str, Any]:
        return {node.value["name"]: node.value for node in self._config.value[section]}

    async def load(self) -> Access:
        with _explaining(self._name):
            # With no `config_persister`, the library writes nothing back.
            loader = KubeConfigLoader(self._config, self._context, config_base_path=None)
            configuration = Configuration()
            await loader.load_and_set(configuration)
            if not getattr(loader, "host", None):
                raise ConfigException(f"the cluster of context {self._context} has no server")
            expires = math.inf
            if expiry := getattr(loader, "exec_plugin_expiry", None):
                expires = expiry.timestamp() - _EXPIRY_MARGIN_SECONDS
            elif "tokenFile" in self._user or "auth-provider" in self._user:
                expires = time.time() + _TOKEN_FILE_SECONDS
            return _access(configuration, expires, list(self._impersonation()))

    def _impersonation(self) -> Iterator[tuple[str, str]]:
        """The headers for `as`. The library drops them, and would act with too many rights."""
        for field, header in (("as", "User"), ("as-uid", "Uid")):
            if value := self._user.get(field):
                yield f"Impersonate-{header}", value
        for group in self._user.get("as-groups") or ():
            yield "Impersonate-Group", group


class _ServiceAccount:
    def __init__(self) -> None:
        file = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
        self.namespace = file.read_text().strip() if file.exists() else "default"

    async def load(self) -> Access:
        with _explaining("the pod's service account"):
            configuration = Configuration()
            incluster_config.load_incluster_config(configuration, try_refresh_token=False)
            return _access(configuration, time.time() + _TOKEN_FILE_SECONDS, [])


def _access(configuration: Any, expires: float, headers: list[tuple[str, str]]) -> Access:
    tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Older clusters' authorities do not pass it.
    if not configuration.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if configuration.cert_file:
        tls.load_cert_chain(configuration.cert_file, configuration.key_file)
    server = configuration.host if "://" in configuration.host else f"https://{configuration.host}"
    # Like kubectl, never send a token in the clear.
    if (token := configuration.api_key.get("BearerToken")) and server.startswith("https:"):
        headers = [*headers, ("Authorization", token.strip())]
    return Access(server, tls, configuration.tls_server_name, configuration.proxy, headers, expires)


@contextmanager
def _explaining(source: str) -> Iterator[None]:
    """The libraries' messages quote the file, and with it the secrets. These do not."""
    try:
        yield
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{mark.name}:{mark.line + 1}" if mark else source
        raise ClusterError(f"{where}: the kubeconfig is not valid YAML") from None
    except (ConfigException, OSError, ValueError, aiohttp.ClientError) as error:
        reason = re.sub(r"/\{.*\}", "", str(error))
        raise ClusterError(f"cannot get credentials from {source}: {reason}") from None
    except (AttributeError, KeyError, TypeError):  # The library does not check the file's shape.
        raise ClusterError(f"{source} is not a kubeconfig") from None
