"""Random fixes that are killed, stalled and raced by a second one.

PODPLACE_FIXES and PODPLACE_SEED choose a larger or another sample, as `make fixes` does.
"""

import os
import random
import signal
import time
from collections import Counter

import pytest

from tests.support.api import eventually
from tests.support.deployments import priority_classes, requesting
from tests.support.kubelet import Kubelets, is_ready
from tests.support.objects import node, workload
from tests.support.shop import ON_THE_POOL, budget, with_strategy

FIRST_SEED = int(os.environ.get("PODPLACE_SEED", 1))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("PODPLACE_FIXES", 2)))
STRATEGIES = (
    {"type": "Recreate"},
    {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
    {"rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}},
    {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 2}},
    {},
)


def random_app(rng, name):
    kind = rng.choice(("Deployment", "Deployment", "StatefulSet", "ReplicaSet"))
    spec = {"containers": requesting(cpu=rng.choice(("500m", "1")))}
    spec |= {"priorityClassName": "high"} if rng.random() < 0.5 else {}
    obj = workload(kind, name, replicas=rng.choice((1, 2, 2, 3, 3, 4)), **spec)
    obj["spec"]["minReadySeconds"] = rng.choice((0, 0, 0, 1))
    return with_strategy(obj, **rng.choice(STRATEGIES)) if kind == "Deployment" else obj


@pytest.fixture(scope="module")
def seen(installation):
    for each in priority_classes():
        installation.api.create(each)
    counts = Counter()
    yield counts
    print(dict(counts))


@pytest.mark.parametrize("seed", SEEDS)
def test_no_budget_is_broken_no_other_pod_disturbed_and_exit_0_is_true(shop, seen, seed):
    rng, api, kubelets = random.Random(seed), shop.api, shop.kubelets
    room = {"cpu": rng.choice(("4", "6", "12", "12"))}
    api.patch(node("platform"), {"status": {"allocatable": room}}, "status")
    apps = [random_app(rng, f"app-{n}") for n in range(rng.randint(2, 3))]
    replicas = {obj["metadata"]["name"]: obj["spec"]["replicas"] for obj in apps}
    least = {name: rng.randint(1, max(count - 1, 1)) for name, count in replicas.items()}
    budgets = [budget(name, count) for name, count in least.items() if replicas[name] > 1]
    skipped = workload(name="skipped", labels={"app": "skipped", "podplace.dev/skip": "true"})
    other = shop.installed.control_plane.new_namespace()
    api.create(workload(name="bystander", containers=requesting(cpu="1"), **ON_THE_POOL), other)

    def outsiders():
        pods = [*api.pods(other), *api.pods(shop.namespace, labelSelector="app=skipped")]
        return {pod["metadata"]["uid"] for pod in pods if is_ready(pod)}

    def is_all_moved():
        pods = api.pods(shop.namespace, labelSelector="app!=skipped")
        staying = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
        is_there = all(is_ready(p) and p["spec"]["nodeName"] == "platform" for p in staying)
        return is_there and Counter(p["metadata"]["labels"]["app"] for p in staying) == replicas

    def judge(process):
        messages = process.communicate(timeout=300)[1]
        assert b"Traceback" not in messages, messages
        assert process.returncode != 0 or is_all_moved(), messages
        seen[f"exit {process.returncode}"] += 1

    with Kubelets(api, other) as theirs:
        eventually(theirs.ready, "the bystander")
        shop.start(*apps, *budgets, skipped, pods=sum(replicas.values()) + 1)
        untouched, uids, kubelets.linger = outsiders(), shop.uids(), rng.choice((0, 0, 1))
        if is_stalling := rng.random() < 0.3:
            kubelets.broken_nodes.add("platform")
        flags = ("--timeout", "2s" if is_stalling else "60s")
        fixers = [shop.fix_in_background(*flags) for _ in range(rng.choice((1, 2, 2)))]
        try:
            eventually(
                lambda: shop.uids() - uids or None not in (f.poll() for f in fixers), "a move"
            )
            time.sleep(rng.uniform(0, 3))
            if stop := rng.choice((signal.SIGKILL, signal.SIGKILL, signal.SIGINT, None)):
                for each in fixers:
                    each.send_signal(stop)
                    judge(each)
                shop.hasten_expiry()
                fixers = [shop.fix_in_background(*flags) for _ in range(2)]
            for each in fixers:
                judge(each)
        finally:
            for each in fixers:
                each.kill()
        kubelets.broken_nodes.clear()
        with shop.fix_in_background() as last:
            judge(last)
        assert outsiders() == untouched
    assert all(kubelets.fewest[name] >= count for name, count in least.items()), kubelets.fewest
    assert kubelets.ready() == replicas | {"skipped": 1}
    seen["pods moved"] += len(uids - shop.uids())
