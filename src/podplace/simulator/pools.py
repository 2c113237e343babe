"""Group like nodes into pools, and name each by what sets it apart."""

from collections import Counter
from collections.abc import Iterable
from typing import Final

from msgspec import Struct

from podplace.kube.keys import HOSTNAME_LABEL, OS_LABEL
from podplace.kube.tolerations import Taint
from podplace.simulator.nodes import Nodes, NodeSet

_POOL_LABELS: Final = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "doks.digitalocean.com/node-pool",
    "kops.k8s.io/instancegroup",
    "hypershift.openshift.io/nodePool",
)
_ROLE_PREFIX: Final = "node-role.kubernetes.io/"
# A label with more values tells nodes apart, not pools.
_MAX_VALUES: Final = 64


class Pool(Struct, frozen=True):
    name: str
    nodes: NodeSet
    labels: dict[str, str]
    taints: tuple[Taint, ...]


def find_pools(nodes: Nodes, selected_keys: Iterable[str]) -> list[Pool]:
    """Nodes are alike if they agree in taints, pool, role, OS and the selected labels."""
    present = {key for node in nodes.items for key in node.labels}
    wanted = {*selected_keys, *_POOL_LABELS, OS_LABEL, *(taint.key for taint in nodes.tainted)}
    keys = [
        key
        for key in sorted(present - {HOSTNAME_LABEL})
        if (key in wanted or key.startswith(_ROLE_PREFIX))
        and (key in _POOL_LABELS or len(nodes.domains(key)) <= _MAX_VALUES)
        and nodes.all not in nodes.domains(key).values()
    ]
    members: dict[tuple[tuple[tuple[str, str], ...], tuple[Taint, ...]], NodeSet] = {}
    for index, node in enumerate(nodes.items):
        labels = tuple((key, node.labels[key]) for key in keys if key in node.labels)
        signature = labels, tuple(sorted(node.lasting_taints))
        members[signature] = members.get(signature, 0) | 1 << index
    pools = [Pool("", alike, dict(labels), taints) for (labels, taints), alike in members.items()]
    return sorted(_named(pools), key=lambda pool: pool.name)


def _named(pools: list[Pool]) -> Iterable[Pool]:
    """By the shortest of these spellings that no other pool shares."""
    spellings = [(_provider_name(pool), _label_name(pool), _full_name(pool)) for pool in pools]
    counts = Counter(name for names in spellings for name in set(names))
    for pool, names in zip(pools, spellings, strict=True):
        name = next((name for name in names if name and counts[name] == 1), names[-1])
        fallback = "other nodes" if len(pools) > 1 else "all nodes"
        yield Pool(name or fallback, pool.nodes, pool.labels, pool.taints)


def _provider_name(pool: Pool) -> str:
    return next((pool.labels[key] for key in _POOL_LABELS if key in pool.labels), "")


def _label_name(pool: Pool) -> str:
    return ", ".join(
        _spell(key, value)
        for key, value in pool.labels.items()
        if (key, value) != (OS_LABEL, "linux")
    )


def _spell(key: str, value: str) -> str:
    if key.startswith(_ROLE_PREFIX):
        return key.removeprefix(_ROLE_PREFIX)
    return value if key == OS_LABEL else f"{key}={value}"


def _full_name(pool: Pool) -> str:
    return ", ".join(filter(None, (_label_name(pool), *(f"tainted {t}" for t in pool.taints))))
