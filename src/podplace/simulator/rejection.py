"""Why nodes will not take a pod."""

from enum import StrEnum

from msgspec import Struct

from podplace.kube.terms import Expression
from podplace.simulator.nodes import NodeSet


class Rule(StrEnum):
    ADMISSION = "admission"
    NODE_NAME = "node-name"
    CORDON = "cordon"
    TAINT = "taint"
    NODE_AFFINITY = "node-affinity"
    RESOURCES = "resources"
    HOST_PORT = "host-port"
    POD_AFFINITY = "pod-affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity"
    SPREAD = "spread"
    VOLUME = "volume"


class Rejection(Struct, frozen=True, cache_hash=True):
    """One reason, and the nodes for which it holds.

    `key` is the label, taint, resource or topology key at fault. `expression` is the requirement
    that the nodes' labels fail, if that is the reason.
    """

    rule: Rule
    nodes: NodeSet
    message: str
    key: str = ""
    expression: Expression | None = None
