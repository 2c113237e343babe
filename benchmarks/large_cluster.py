"""A synthetic large cluster, with objects of about the size that an API server returns."""

import random
from pathlib import Path

import msgspec

from tests.support import objects

POOLS, ZONES, NAMESPACES = 5, 3, 200
REPLICAS, PODS_PER_NODE = 10, 30


def write_list(path: Path, items: list[dict]) -> Path:
    path.write_bytes(msgspec.json.encode({"kind": "List", "items": items}))
    return path


def node(number: int, pools: int = POOLS) -> dict:
    pool = f"pool-{number % pools}"
    labels = {"dedicated": pool, "topology.kubernetes.io/zone": f"zone-{number % ZONES}"}
    labels |= {f"example.com/label-{n}": f"value-{n}" for n in range(12)}
    taints = [f"dedicated={pool}:NoSchedule"]
    result = objects.node(f"node-{number}", labels, taints, cpu="32", memory="128Gi", pods="110")
    result["status"]["conditions"] = conditions("MemoryPressure", "DiskPressure", "Ready")
    return result


def conditions(*types: str) -> list[dict]:
    return [
        {"type": t, "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"} for t in types
    ]


def placement(pool: int) -> dict:
    return {
        "nodeSelector": {"dedicated": f"pool-{pool}"},
        "tolerations": [{"key": "dedicated", "operator": "Equal", "value": f"pool-{pool}"}],
    }


def deployment(number: int, pools: int = POOLS, is_placed: bool = False) -> dict:
    """Of every seven, one keeps its replicas apart, one prefers to, and one spreads over zones."""
    rng, name = random.Random(number), f"app-{number}"
    requests = {"cpu": f"{rng.randint(1, 20) * 50}m", "memory": f"{rng.randint(1, 32) * 128}Mi"}
    container = {
        "name": "main",
        "image": f"example.com/{name}:1.2.3",
        "env": [{"name": f"SETTING_{n}", "value": f"value-{n}"} for n in range(8)],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 10},
        "resources": {"requests": requests},
        "securityContext": {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "scratch", "mountPath": "/tmp"}],
    }
    spec = {"containers": [container], "volumes": [{"name": "scratch", "emptyDir": {}}]}
    own = {"labelSelector": {"matchLabels": {"app": name}}}
    term = {"topologyKey": "kubernetes.io/hostname", **own}
    if number % 7 == 0:
        spec["affinity"] = {"podAntiAffinity": {objects.REQUIRED: [term]}}
    if number % 7 == 1:
        preferred = [{"weight": 100, "podAffinityTerm": term}]
        spec["affinity"] = {"podAntiAffinity": {objects.PREFERRED: preferred}}
    if number % 7 == 2:
        spread = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **own}
        spec["topologySpreadConstraints"] = [
            {"topologyKey": "topology.kubernetes.io/zone", **spread}
        ]
    spec |= placement(number % pools) if is_placed else {}
    return objects.workload("Deployment", name, f"team-{number % NAMESPACES}", REPLICAS, **spec)


def policies(pools: int = POOLS) -> list[dict]:
    """One for each pool."""
    return [
        objects.policy(
            f"pool-{pool}",
            match={"namespaces": [f"team-{n}" for n in range(pool, NAMESPACES, pools)]},
            pool=f"dedicated=pool-{pool}",
        )
        for pool in range(pools)
    ]


def replica_set(number: int) -> dict:
    result = deployment(number) | {"kind": "ReplicaSet"}
    result["metadata"] |= {"name": f"app-{number}-abc", "uid": f"rs-{number}"}
    result["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = "abc"
    return result


def running(
    pods: int, strays: bool = False, pools: int = POOLS, pods_per_node: int = PODS_PER_NODE
) -> list[dict]:
    """Nodes, ReplicaSets and pods. With `strays`, one workload in eleven is in the wrong pool."""
    count, owners = pods // pods_per_node, list(map(replica_set, range(pods // REPLICAS)))
    running_pods = []
    for number, owner in enumerate(owners):
        pool = (number + (strays and number % 11 == 3)) % pools
        for n in range(REPLICAS):
            place = (pool + (number // pools * REPLICAS + n) * pools) % count
            running_pods.append(_pod(owner, n, pool, f"node-{place}"))
    return [*(node(n, pools) for n in range(count)), *owners, *running_pods]


def _pod(owner: dict, number: int, pool: int, node_name: str) -> dict:
    """About 4.5 kB, most of it in fields that have no say in placement, as in a real one."""
    template, name = owner["spec"]["template"], f"{owner['metadata']['name']}-{number}"
    reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    container = template["spec"]["containers"][0]
    fields = {f"f:{key}": {f"f:{n}": {".": {}} for n in range(8)} for key in container}
    status = {
        "name": "main",
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{name:0>64}",
        "containerID": f"containerd://{name:0>64}",
        "ready": True,
        "state": {"running": {"startedAt": "2026-01-01T00:00:00Z"}},
        "resources": container["resources"],
        "allocatedResources": container["resources"]["requests"],
    }
    token = {"name": f"kube-api-access-{number}", "projected": {"sources": [{"a": {}}] * 3}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": owner["metadata"]["namespace"],
            "uid": f"{name:0>36}",
            "creationTimestamp": "2026-01-01T00:00:00Z",
            "labels": template["metadata"]["labels"],
            "annotations": {"podplace.dev/policies": f"pool-{pool}", "checksum/config": "0" * 64},
            "ownerReferences": [reference],
            "managedFields": [{"manager": each, "fieldsV1": fields} for each in ("a", "kubelet")],
        },
        "spec": template["spec"]
        | placement(pool)
        | {"nodeName": node_name, "volumes": [*template["spec"]["volumes"], token], "priority": 0},
        "status": {
            "phase": "Running",
            "conditions": conditions("Initialized", "Ready", "ContainersReady", "PodScheduled"),
            "containerStatuses": [status],
        },
    }
