"""kubectl's flags for choosing a cluster and a namespace."""

import functools
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Final, TypeVar

import click
from msgspec import Struct

from podplace.cli.options import Command, valid_namespace

if TYPE_CHECKING:
    from podplace.sources.cluster import Client

T = TypeVar("T")


class ClusterOptions(Struct, frozen=True):
    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False

    def run(self, job: Callable[["Client"], Awaitable[T]]) -> T:
        """Connect, and wait for the job."""
        import asyncio

        from podplace.sources.cluster import connect

        async def connected() -> T:
            async with connect(self.kubeconfig, self.context) as client:
                return await job(client)

        return asyncio.run(connected())

    def scope(self, client: "Client") -> str | None:
        """The namespace to look in, or None for all. As in kubectl, -A wins over -n."""
        return None if self.all_namespaces else self.namespace or client.namespace


_KUBECONFIG: Final = click.option(
    "--kubeconfig",
    type=click.Path(readable=False),
    help="The kubeconfig file. Default: $KUBECONFIG, ~/.kube/config or the pod's service account.",
)
_CONTEXT: Final = click.option("--context", metavar="NAME", help="The kubeconfig context to use.")
_NAMESPACE: Final = click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    callback=valid_namespace,
    help="The namespace. Default in a cluster: the context's.",
)
_ALL_NAMESPACES: Final = click.option(
    "-A", "--all-namespaces", is_flag=True, help="Look in every namespace."
)


def cluster_options(
    *, namespace: bool = True, all_namespaces: bool = True
) -> Callable[[Command], Command]:
    """Adds --kubeconfig, --context, -n and -A, and passes them as `cluster: ClusterOptions`."""
    flags = {"kubeconfig": _KUBECONFIG, "context": _CONTEXT}
    if namespace:
        flags["namespace"] = _NAMESPACE
    if all_namespaces:
        flags["all_namespaces"] = _ALL_NAMESPACES

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_cluster(**options: Any) -> None:
            cluster = ClusterOptions(**{name: options.pop(name) for name in flags})
            command(cluster=cluster, **options)

        decorated: Command = with_cluster
        for flag in reversed(flags.values()):
            decorated = flag(decorated)
        return decorated

    return decorate
