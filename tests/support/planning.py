"""Small saved clusters for tests of `plan`."""

import podplace
from tests.support import cli
from tests.support.checking import pods_of
from tests.support.cli import write_yaml
from tests.support.deployments import ZONE, requesting
from tests.support.objects import node, workload

TO_NEW = podplace.load_policies({"pool": "pool=new"})


def old_nodes(count, cpu="8", zones="a"):
    return [
        node(f"old-{n}", {"pool": "old", ZONE: zones[n % len(zones)]}, cpu=cpu, memory="32Gi")
        for n in range(count)
    ]


def new_nodes(count, cpu="4", zones="a", is_tainted=True, **more):
    taints = ["pool=new:NoSchedule"] * is_tainted
    size = {"cpu": cpu, "memory": "16Gi"} | more
    return [
        node(f"new-{n}", {"pool": "new", ZONE: zones[n % len(zones)]}, taints, **size)
        for n in range(count)
    ]


def running(name, *nodes, cpu="1", memory="1Gi", kind="Deployment", **spec):
    """A workload's pods, one on each of `nodes`, and the controller that would make them again."""
    containers = requesting(cpu=cpu, memory=memory)
    obj = workload(kind, name, "shop", len(nodes), containers=containers, **spec)
    pods = pods_of(obj, *nodes)
    if kind == "Deployment":
        obj = obj | {"kind": "ReplicaSet", "metadata": {"name": f"{name}-a", "namespace": "shop"}}
    return [obj, *pods]


def overfull():
    """16.8 cores of pods, and a new pool of 12."""
    apps = [running(f"app-{n}", *[f"old-{n % 3}"] * 4, cpu="600m") for n in range(7)]
    return [*old_nodes(3), *new_nodes(3), *(obj for app in apps for obj in app)]


def plan_of(tmp_path, objects, *flags, **options):
    return cli.podplace(
        "plan", "--nodes", write_yaml(tmp_path / "cluster.yaml", *objects), *flags, **options
    )
