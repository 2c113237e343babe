"""Pools that can add nodes: Karpenter's NodePools, eksctl's node groups and template Nodes."""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from podplace.kube.keys import (
    ARCH_LABEL,
    HOSTNAME_LABEL,
    INSTANCE_TYPE_LABEL,
    NODE_NAME_FIELD,
    OS_LABEL,
    ZONE_LABEL,
)
from podplace.kube.logic import is_satisfiable
from podplace.kube.node import TAINTS_SHAPE, Node, read_taints
from podplace.kube.objects import METADATA, labels_of, name_of, require_shape
from podplace.kube.requirements import NodeRequirements
from podplace.kube.resources import ONE, Resources, read_count, read_resources
from podplace.kube.terms import Expression, Term, as_text, read_expression, read_labels
from podplace.kube.tolerations import Taint, Toleration, is_tolerated
from podplace.results import FieldPath, Object

EKSCTL_GROUP_LABEL: Final = "alpha.eksctl.io/nodegroup-name"

_NEW_NAME: Final = (
    Expression(HOSTNAME_LABEL, "In", ("(a new node)",)),
    Expression(NODE_NAME_FIELD, "In", ("(a new node)",), is_field=True),
)

# The labels that come with the instance, so that a pool need not mention them.
_INSTANCE_LABELS: Final = (
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    ARCH_LABEL,
    OS_LABEL,
    INSTANCE_TYPE_LABEL,
    "node.kubernetes.io/windows-build",
    "topology.",
)
_KARPENTER_LABELS: Final = ("karpenter.azure.com/", "karpenter.k8s.", "karpenter.sh/capacity-type")

_NODE_POOL_SHAPE: Final = {
    "spec": {
        "limits": {},
        "weight": int,
        "template": {
            "metadata": METADATA,
            "spec": {
                "taints": TAINTS_SHAPE,
                "requirements": [{"key": str, "operator": str, "values": [str]}],
            },
        },
    },
    "status": {"resources": {}},
}
_EKSCTL_GROUP_SHAPE: Final = {
    "name": str,
    "labels": {str: str},
    "instanceType": str,
    "instanceTypes": [str],
    "instancesDistribution": {"instanceTypes": [str]},
    "availabilityZones": [str],
}

# An EC2 type's name gives its cores, and for these families its GiB of memory for each core.
_EC2_TYPE: Final = re.compile(r"([cmr])[5-9][a-z-]*\.(?:large|([0-9]{0,2})(x)large)")
_GIB_PER_CORE: Final = {"c": 2, "m": 4, "r": 8}
# The burstable families have these cores and MiB of memory. The older t2 has one core up to small.
_BURSTABLE_TYPE: Final = re.compile(r"t[2-4][a-z]?\.(\w+)")
_BURSTABLE_SIZES: Final = {
    "nano": (2, 512),
    "micro": (2, 1024),
    "small": (2, 2048),
    "medium": (2, 4096),
    "large": (2, 8192),
    "xlarge": (4, 16384),
    "2xlarge": (8, 32768),
}
_GRAVITON: Final = re.compile(r"a1\.|[a-z]+[0-9]g")


class NodeGroup(Struct, frozen=True, eq=False):
    """What is known of a pool's next node.

    `labels` holds for it. It may also have labels that start with `open_prefixes`, and has no
    others. `allocatable` is None if the size is yet to be chosen, and `used` is how much of the
    pool's `limits` its nodes take. `doubt` is what cannot be known of such a node.
    """

    name: str
    labels: Term
    taints: tuple[Taint, ...]
    open_prefixes: tuple[str, ...] = ()
    allocatable: Resources | None = None
    limits: Resources = {}
    used: Resources = {}
    weight: int = 0
    is_karpenters: bool = False
    doubt: str = "whether the provider has a new node on offer"

    def labels_on(self, wanted: Term) -> Term:
        """All that is known of the labels that `wanted` mentions."""
        keys = {expression.key for expression in wanted}
        known = tuple(expression for expression in self.labels if expression.key in keys)
        unset = keys.difference(expression.key for expression in known)
        absent = (key for key in sorted(unset) if not key.startswith(self.open_prefixes))
        return known + tuple(Expression(key, "DoesNotExist") for key in absent)

    def could_satisfy(self, term: Term) -> bool:
        return is_satisfiable(term + self.labels_on(term))

    def is_meant_for(
        self, requirements: NodeRequirements, tolerations: tuple[Toleration, ...]
    ) -> bool:
        return all(is_tolerated(taint, tolerations) for taint in self.taints) and any(
            map(self.could_satisfy, requirements.alternatives())
        )


def group_of_template(node: Node) -> NodeGroup:
    labels = {key: value for key, value in node.labels.items() if key != HOSTNAME_LABEL}
    return NodeGroup(node.name, read_labels(labels) + _NEW_NAME, node.taints, (), node.allocatable)


def group_of_node_pool(node_pool: Object) -> NodeGroup:
    """Its `startupTaints` are left out, as they are when Karpenter decides."""
    require_shape(node_pool, _NODE_POOL_SHAPE, ())
    spec, status = node_pool.get("spec") or {}, node_pool.get("status") or {}
    template = spec.get("template") or {}
    name, node_spec = name_of(node_pool), template.get("spec") or {}
    labels = read_labels(labels_of(template) | {"karpenter.sh/nodepool": name})
    labels += tuple(read_expression(each or {}) for each in node_spec.get("requirements") or ())
    return NodeGroup(
        name,
        labels + _NEW_NAME,
        read_taints(node_spec.get("taints"))[0],
        _INSTANCE_LABELS + _KARPENTER_LABELS,
        limits=read_resources(spec.get("limits"), ("spec", "limits")),
        used=read_resources(status.get("resources"), ("status", "resources")),
        weight=read_count(spec.get("weight"), ("spec", "weight"), 0),
        is_karpenters=True,
        doubt="whether an instance that is large enough is on offer",
    )


def groups_of_eksctl(config: Object) -> Iterator[NodeGroup]:
    shape = {"nodeGroups": [_EKSCTL_GROUP_SHAPE], "managedNodeGroups": [_EKSCTL_GROUP_SHAPE]}
    require_shape(config, {**shape, "availabilityZones": [str]}, ())
    for field in shape:
        for index, group in enumerate(config.get(field) or ()):
            yield _eksctl_group(config, group or {}, (field, index))


def _eksctl_group(config: Object, group: Object, path: FieldPath) -> NodeGroup:
    name = as_text(group.get("name"))
    labels = {**(group.get("labels") or {}), EKSCTL_GROUP_LABEL: name}
    labels[OS_LABEL] = (
        "windows" if "windows" in as_text(group.get("amiFamily")).lower() else "linux"
    )
    if path[0] == "managedNodeGroups":
        labels["eks.amazonaws.com/nodegroup"] = name
        labels["eks.amazonaws.com/capacityType"] = "SPOT" if group.get("spot") else "ON_DEMAND"
    mixed = (group.get("instancesDistribution") or group).get("instanceTypes")
    types = tuple(map(as_text, mixed or filter(None, [group.get("instanceType")])))
    if not (types or group.get("instanceSelector") or group.get("launchTemplate")):
        types = ("m5.large",)  # eksctl's default.
    term = read_labels(labels) + _NEW_NAME
    if types:
        architecture = "arm64" if _GRAVITON.match(types[0]) else "amd64"
        term += (
            Expression(INSTANCE_TYPE_LABEL, "In", types),
            *read_labels({ARCH_LABEL: architecture}),
        )
    if zones := group.get("availabilityZones") or config.get("availabilityZones"):
        term += (Expression(ZONE_LABEL, "In", tuple(map(as_text, zones))),)
    most = 2  # eksctl's default for `minSize`. Each of the others defaults to the one before.
    for field in ("minSize", "desiredCapacity", "maxSize"):
        most = read_count(group.get(field), (*path, field), most)
    return NodeGroup(
        name,
        term,
        _eksctl_taints(group.get("taints"), (*path, "taints")),
        _INSTANCE_LABELS,
        _eksctl_size(group, types, path),
        {"nodes": most * ONE},
        doubt="whether an autoscaler grows that node group, and how much a new node has free",
    )


def _eksctl_taints(taints: list[Object] | Object | None, path: FieldPath) -> tuple[Taint, ...]:
    if isinstance(taints, dict):  # The older form is `key: value:Effect`.
        parts = ((key, *as_text(text).rpartition(":")[::2]) for key, text in taints.items())
        taints = [dict(zip(("key", "value", "effect"), each, strict=True)) for each in parts]
    require_shape(taints, TAINTS_SHAPE, path)
    return read_taints(taints)[0]


def _eksctl_size(group: Object, types: tuple[str, ...], path: FieldPath) -> Resources | None:
    """Of its smallest type, less a tenth of the memory and 100m of CPU for the system."""
    sizes = list(filter(None, map(_ec2_size, types)))
    if not sizes or len(sizes) < len(types):
        return None
    cores, mebibytes = map(min, zip(*sizes, strict=True))
    disk, pods = (
        read_count(group.get(field), (*path, field), 0) or default
        for field, default in (("volumeSize", 80), ("maxPodsPerNode", 110))
    )
    whole = {"memory": mebibytes * 2**20, "ephemeral-storage": disk * 2**30}
    usable = {name: size * 9 // 10 * ONE for name, size in whole.items()}
    return {"cpu": cores * ONE - 100, "pods": pods * ONE} | usable


def _ec2_size(instance_type: str) -> tuple[int, int] | None:
    """Its cores, and its memory in MiB."""
    if parts := _EC2_TYPE.fullmatch(instance_type):
        cores = 4 * int(parts[2] or 1) if parts[3] else 2
        return cores, cores * _GIB_PER_CORE[parts[1]] * 1024
    parts = _BURSTABLE_TYPE.fullmatch(instance_type)
    size = _BURSTABLE_SIZES.get(parts[1]) if parts else None
    return (1, size[1]) if size and instance_type.startswith("t2.") and size[1] < 4096 else size


def beside_its_nodes(group: NodeGroup, nodes: Iterable[Node]) -> NodeGroup:
    """An eksctl group's nodes count against its `maxSize`, and show the size of the next."""
    if group.is_karpenters or "nodes" not in group.limits:
        return group
    own = [node for node in nodes if node.labels.get(EKSCTL_GROUP_LABEL) == group.name]
    size = (own[0].allocatable if own else None) or group.allocatable
    return replace(group, allocatable=size, used={"nodes": len(own) * ONE})
