"""What policies are matched against: a workload, and what is known beyond its text."""

from collections.abc import Mapping
from enum import IntEnum, auto
from functools import cache
from typing import Final

from msgspec import Struct

from podplace.policy.matcher import Globs

DEFAULT_OWN_NAMESPACE: Final = "podplace-system"
BUILT_IN_SYSTEM_NAMESPACES: Final = ("kube-system", "openshift-*")
NODE_USER_PREFIX: Final = "system:node:"
NODE_GROUP: Final = "system:nodes"
DAEMON_SET_CONTROLLERS: Final = (
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:daemon-set-controller",
)


class Sender(IntEnum):
    """Who asks for the pod. Unlike its owner references, that cannot be made up."""

    ANYONE = auto()
    NODE = auto()
    DAEMON_SET_CONTROLLER = auto()


class SystemNamespaces(Struct, frozen=True):
    """In a cluster, no policy covers `own`, and only one that names them covers the others."""

    own: str = DEFAULT_OWN_NAMESPACE
    extra: tuple[str, ...] = ()

    @property
    def globs(self) -> tuple[str, ...]:
        return BUILT_IN_SYSTEM_NAMESPACES + self.extra

    def includes(self, namespace: str) -> bool:
        return namespace in _globs_of(self)


@cache
def _globs_of(system: SystemNamespaces) -> Globs:
    return Globs(system.globs)


class Context(Struct, frozen=True):
    """`namespace_labels` is None when they are unknown, and `system` is None offline."""

    namespace_labels: Mapping[str, str] | None = None
    sender: Sender = Sender.ANYONE
    system: SystemNamespaces | None = None
