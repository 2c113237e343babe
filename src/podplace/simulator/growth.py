"""Pools that can add nodes: Karpenter's NodePools, and Node objects marked as templates."""

from typing import Final

from msgspec import Struct

from podplace.kube.keys import HOSTNAME_LABEL, NODE_NAME_FIELD
from podplace.kube.objects import METADATA, labels_of, require_shape
from podplace.kube.resources import Resources, read_resources
from podplace.kube.terms import Expression, Term, as_text, read_expression, read_labels
from podplace.kube.tolerations import Taint
from podplace.results import Object
from podplace.simulator.nodes import TAINTS_SHAPE, Node, read_taints

TEMPLATE_MARK: Final = "podplace.dev/template"
KARPENTER_POOL_LABEL: Final = "karpenter.sh/nodepool"

_NEW_NAME: Final = (
    Expression(HOSTNAME_LABEL, "In", ("(a new node)",)),
    Expression(NODE_NAME_FIELD, "In", ("(a new node)",), is_field=True),
)
# The labels that come with the instance, so that a NodePool need not mention them.
_INSTANCE_LABEL_PREFIXES: Final = (
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "karpenter.azure.com/",
    "karpenter.k8s.",
    "karpenter.sh/capacity-type",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "node.kubernetes.io/instance-type",
    "node.kubernetes.io/windows-build",
    "topology.",
)
_NODE_POOL_SHAPE: Final = {
    "spec": {
        "limits": {},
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


class GrowingPool(Struct, frozen=True):
    """What is known of a pool's next node.

    `labels` holds for it. It may also have labels that start with `open_prefixes`, and has no
    others. `allocatable` is None if the size is yet to be chosen, and `headroom` is what the
    pool's limits still allow in all.
    """

    name: str
    labels: Term
    taints: tuple[Taint, ...]
    open_prefixes: tuple[str, ...] = ()
    allocatable: Resources | None = None
    headroom: Resources = {}

    def labels_on(self, wanted: Term) -> Term:
        """All that is known of the labels that `wanted` mentions."""
        keys = {expression.key for expression in wanted}
        known = tuple(expression for expression in self.labels if expression.key in keys)
        unset = keys.difference(expression.key for expression in known)
        absent = (key for key in sorted(unset) if not key.startswith(self.open_prefixes))
        return known + tuple(Expression(key, "DoesNotExist") for key in absent)


def is_template(node: Object) -> bool:
    metadata = node["metadata"]
    marks = ((metadata.get(field) or {}).get(TEMPLATE_MARK) for field in ("annotations", "labels"))
    return "true" in map(as_text, marks)


def pool_of_template(node: Node) -> GrowingPool:
    labels = {key: value for key, value in node.labels.items() if key != HOSTNAME_LABEL}
    return GrowingPool(
        node.name, read_labels(labels) + _NEW_NAME, node.taints, (), node.allocatable
    )


def pool_of_node_pool(name: str, node_pool: Object) -> GrowingPool:
    """Its `startupTaints` are left out, as they are when Karpenter decides."""
    require_shape(node_pool, _NODE_POOL_SHAPE, ())
    spec, status = node_pool.get("spec") or {}, node_pool.get("status") or {}
    template = spec.get("template") or {}
    node_spec = template.get("spec") or {}
    labels = read_labels(labels_of(template) | {KARPENTER_POOL_LABEL: name})
    labels += tuple(read_expression(each or {}) for each in node_spec.get("requirements") or ())
    limits = read_resources(spec.get("limits"), ("spec", "limits"))
    used = read_resources(status.get("resources"), ("status", "resources"))
    return GrowingPool(
        name,
        labels + _NEW_NAME,
        read_taints(node_spec.get("taints")),
        _INSTANCE_LABEL_PREFIXES,
        headroom={resource: limit - used.get(resource, 0) for resource, limit in limits.items()},
    )
