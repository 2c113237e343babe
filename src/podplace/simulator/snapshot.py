"""A cluster at one moment, as far as the scheduler's filters look."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, Final, TypeVar, cast

from podplace.kube.objects import METADATA, group_of, labels_of, require_shape
from podplace.kube.terms import as_text
from podplace.results import Object
from podplace.simulator.capacity import Amounts
from podplace.simulator.growth import GrowingPool, is_template, pool_of_node_pool, pool_of_template
from podplace.simulator.nodes import Node, Nodes
from podplace.simulator.pod import RuntimeClass
from podplace.simulator.running import RunningPod, RunningPods
from podplace.simulator.storage import Claim, Volume

T = TypeVar("T")

SNAPSHOT_KINDS: Final = {
    "Node": "v1",
    "Pod": "v1",
    "Namespace": "v1",
    "PersistentVolume": "v1",
    "PersistentVolumeClaim": "v1",
    "RuntimeClass": "node.k8s.io/v1",
    "NodePool": "karpenter.sh/v1",
}
"""What a snapshot is made of, with the `apiVersion` to ask for. Only nodes are needed."""


def is_snapshot_kind(api_version: str | None, kind: str) -> bool:
    return kind in SNAPSHOT_KINDS and (group_of(api_version) or "") == group_of(
        SNAPSHOT_KINDS[kind]
    )


class SnapshotBuilder:
    """Keeps only what it needs of each object. Of two with one name, the later counts."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.pods: dict[tuple[str, str], RunningPod | None] = {}
        self.namespace_labels: dict[str, dict[str, str]] = {}
        self.volumes: dict[str, Volume] = {}
        self.claims: dict[tuple[str, str], Claim] = {}
        self.runtime_classes: dict[str, RuntimeClass] = {}
        self.growing_pools: dict[str, GrowingPool] = {}

    def add(self, obj: Object) -> None:
        """Other kinds are ignored. Raises `InputError`, with paths that start at the object."""
        if not is_snapshot_kind(obj.get("apiVersion"), obj["kind"]):
            return
        if obj["kind"] == "Pod":
            if pod := RunningPod.of(obj):
                self.pods[pod.namespace, pod.name] = pod
            else:
                self.pods["", ""] = None  # Pods were listed, though this one takes no room.
            return
        if obj["kind"] == "Node":
            node = Node.of(obj)
            if is_template(obj):
                self.growing_pools[node.name] = pool_of_template(node)
            else:
                self.nodes[node.name] = node
            return
        require_shape(obj.get("metadata"), METADATA, ("metadata",))
        metadata = obj.get("metadata") or {}
        name = as_text(metadata.get("name"))
        match obj["kind"]:
            case "Namespace":
                self.namespace_labels[name] = labels_of(obj)
            case "PersistentVolume":
                self.volumes[name] = Volume.of(obj)
            case "PersistentVolumeClaim":
                self.claims[as_text(metadata.get("namespace")) or "default", name] = Claim.of(obj)
            case "RuntimeClass":
                self.runtime_classes[name] = RuntimeClass.of(obj)
            case "NodePool":
                self.growing_pools[name] = pool_of_node_pool(name, obj)


class Snapshot:
    """`knows_pods` is false if pods were not listed, so that having none means nothing."""

    def __init__(self, parts: SnapshotBuilder, knows_pods: bool = False) -> None:
        self.nodes = Nodes(parts.nodes.values())
        self.knows_pods = knows_pods or bool(parts.pods)
        self.pods = RunningPods(
            (pod for pod in parts.pods.values() if pod and pod.node in parts.nodes),
            parts.namespace_labels,
        )
        self.namespace_labels = parts.namespace_labels
        self.volumes = parts.volumes
        self.claims = parts.claims
        self.runtime_classes = parts.runtime_classes
        self.growing_pools = [pool for _, pool in sorted(parts.growing_pools.items())]
        self.allocatable = cache(self._allocatable)
        self.free = cache(self._free)
        self._answers: dict[Hashable, Any] = {}

    def remember(self, question: Callable[..., T], *arguments: Hashable) -> T:
        """`question(self, *arguments)`, worked out once however many pods ask it."""
        key = (question, arguments)
        try:
            return cast("T", self._answers[key])
        except KeyError:
            answer = self._answers[key] = question(self, *arguments)
            return answer

    def _allocatable(self, resource: str) -> Amounts:
        own = (node.allocatable for node in self.nodes.items)
        return Amounts([None if each is None else each.get(resource, 0) for each in own])

    def _free(self, resource: str) -> Amounts:
        free = list(self.allocatable(resource).of_node)
        for pod in self.pods.items:
            index = self.nodes.index_of[pod.node]
            if (amount := free[index]) is not None:
                free[index] = amount - pod.requests.get(resource, 0)
        return Amounts(free)
