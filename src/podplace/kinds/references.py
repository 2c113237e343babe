"""Pods that two objects describe together: a Rollout and its Deployment, a Kafka and its pools."""

from collections.abc import Sequence
from typing import Final, TypeAlias

from msgspec.structs import replace

from podplace.edits import value_at
from podplace.kinds.workload import Workload
from podplace.kube.readability import group_of, labels_of
from podplace.kube.terms import as_text
from podplace.results import Object

_Found: TypeAlias = Sequence[tuple[Object, Workload]]
_Workloads: TypeAlias = list[Workload | None]
_STRIMZI: Final = "kafka.strimzi.io"


def follow_references(found: _Found) -> _Workloads:
    """The same workloads in the same order, with None for one whose pods another now counts."""
    workloads: _Workloads = [workload for _, workload in found]
    _count_rollouts(found, workloads)
    _join_node_pools(found, workloads)
    return workloads


def _of_kind(found: _Found, group: str, kind: str) -> list[tuple[int, Object, Workload]]:
    return [
        (index, obj, workload)
        for index, (obj, workload) in enumerate(found)
        if workload.kind == kind and group_of(obj.get("apiVersion")) == group
    ]


def _with_gap(workload: Workload, what: str) -> Workload:
    return replace(workload, unchecked=(*workload.unchecked, what))


def _count_rollouts(found: _Found, workloads: _Workloads) -> None:
    """The Deployment keeps its own pods beside the Rollout's, unless that scales it down."""
    deployments = _of_kind(found, "apps", "Deployment")
    for index, obj, rollout in _of_kind(found, "argoproj.io", "Rollout"):
        if not (reference := value_at(obj, ("spec", "workloadRef"))):
            continue
        kind, name, scale_down = (
            as_text(value_at(reference, (key,))) for key in ("kind", "name", "scaleDown")
        )
        gap = f"its pods, whose template is in {kind} {name}, which was not read"
        workloads[index] = _with_gap(rollout, gap)
        for other, deployment, _ in deployments if kind == "Deployment" else ():
            target = workloads[other]
            if not target or (target.namespace, target.name) != (rollout.namespace, name):
                continue
            own = value_at(deployment, ("spec", "replicas"))
            if target.replicas is not None:  # Another Rollout uses it too.
                own = target.replicas
            elif scale_down in ("onsuccess", "progressively"):
                own = 0
            elif own is None:
                own = 1
            if type(own) is int and own >= 0:  # Otherwise reading the Deployment reports it.
                total, unchecked = (
                    own + (rollout.replicas or 0),
                    target.unchecked + rollout.unchecked,
                )
                workloads[other] = replace(target, replicas=total, unchecked=unchecked)
                workloads[index] = None


def _join_node_pools(found: _Found, workloads: _Workloads) -> None:
    """Where there are node pools, the Kafka's own section only gives them their defaults."""
    pools = _of_kind(found, _STRIMZI, "KafkaNodePool")
    owners = {
        i: (pool.namespace, labels_of(obj).get("strimzi.io/cluster")) for i, obj, pool in pools
    }
    kafkas: dict[tuple[str | None, str | None], Workload] = {}
    for index, obj, kafka in _of_kind(found, _STRIMZI, "Kafka"):
        annotations = value_at(obj, ("metadata", "annotations")) or {}
        if kafka.component == "zookeeper" and annotations.get("strimzi.io/kraft") == "enabled":
            workloads[index] = replace(kafka, replicas=0)
        if kafka.component != "kafka":
            continue
        kafkas[kafka.namespace, kafka.name] = kafka
        defaults = replace(kafka, replicas=0, pod_fields={})
        if (kafka.namespace, kafka.name) in owners.values():
            workloads[index] = defaults
        elif not kafka.replicas or annotations.get("strimzi.io/node-pools") == "enabled":
            gap = "its brokers, which are in KafkaNodePools that are not in the input"
            workloads[index] = _with_gap(defaults, gap)
    for index, obj, pool in pools:
        workloads[index] = _with_defaults(obj.get("spec") or {}, pool, kafkas.get(owners[index]))


def _with_defaults(spec: Object, pool: Workload, kafka: Workload | None) -> Workload:
    """A pool with no `template.pod`, or no `resources`, has the whole of its Kafka's."""
    has_template = value_at(spec, ("template", "pod")) is not None
    if kafka is None:
        gap = "its placement, which is that of a Kafka that is not in the input"
        return pool if has_template else _with_gap(pool, gap)
    sized = pool if value_at(spec, ("resources",)) is not None else kafka
    fields = (pool if has_template else kafka).pod_fields
    pool = replace(pool, pod_fields=fields | {"containers": sized.pod_fields.get("containers", [])})
    if has_template:
        return pool
    # Its pods are placed only by the policies that match the Kafka, so it goes by that name.
    identities = (*kafka.identities[:1], *pool.identities[1:])
    return replace(pool, spec=kafka.spec, labels=kafka.labels | pool.labels, identities=identities)
