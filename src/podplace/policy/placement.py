"""A policy's placement once the shorthands are expanded, with the origin of each part."""

from msgspec import Struct

from podplace.kube.requirements import NodeRequirements
from podplace.kube.terms import describe_terms
from podplace.results import FieldPath, Object, format_path


class Origin(Struct, frozen=True):
    """The policy, and the field in its spec, that asked for something."""

    policy: str
    path: FieldPath

    def __str__(self) -> str:
        return f"policy {self.policy} ({format_path(self.path)})"


class Requirement(Struct, frozen=True):
    """All that a policy requires of one label. An affinity of several terms counts as one key."""

    keys: tuple[str, ...]
    nodes: NodeRequirements
    origins: tuple[Origin, ...]

    @property
    def policy(self) -> str:
        return self.origins[0].policy

    def __str__(self) -> str:
        return describe_terms(self.nodes.alternatives())


class Item(Struct, frozen=True):
    """One item for the list at `path` in a pod's spec."""

    path: FieldPath
    value: Object
    origin: Origin


class Removal(Struct, frozen=True):
    key: str
    origin: Origin


class Placement(Struct, frozen=True):
    """`requirements` are in the order in which they are tried."""

    requirements: tuple[Requirement, ...] = ()
    tolerations: tuple[Item, ...] = ()
    affinity_terms: tuple[Item, ...] = ()
    spread: tuple[Item, ...] = ()
    removed_labels: tuple[Removal, ...] = ()
    removed_tolerations: tuple[Removal, ...] = ()
