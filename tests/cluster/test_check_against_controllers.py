"""What `check` says of admission and of updates is what the API server and controllers then do."""

import json
import random
import time

import pytest

from tests.support import generate
from tests.support.api import ApiError, eventually
from tests.support.checking import check, setting
from tests.support.cli import as_yaml, podplace, write_yaml
from tests.support.deployments import priority_classes
from tests.support.generate import sometimes
from tests.support.kubelet import Kubelets, is_ready
from tests.support.objects import PREFERRED, REQUIRED, expression, node, pod, pod_spec_of
from tests.support.updates import NODES, UPDATES


def check_live(cluster, namespace, obj):
    flags = ("--cluster", "--kubeconfig", cluster.kubeconfig, "-n", namespace, "-o", "json")
    return json.loads(podplace("check", *flags, stdin=as_yaml(obj)).stdout)["workloads"][0]


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_finishes_just_when_check_says_so(cluster, name):
    before, after, _ = UPDATES[name]
    api, namespace = cluster.api, cluster.new_namespace()
    for each in NODES:
        api.create(each)

    def is_done(obj):
        pods, wanted = api.pods(namespace), pod_spec_of(obj)["containers"][0]
        found = (each["spec"]["containers"][0] for each in pods if is_ready(each))
        same = [c for c in found if all(c[k] == wanted.get(k, {}) for k in ("image", "resources"))]
        return len(same) == len(pods) == 2

    with Kubelets(api, namespace):
        stored = api.create(before, namespace)
        eventually(lambda: is_done(before), "the first pods")
        unchanged = check_live(cluster, namespace, before)
        assert (unchanged["verdict"], unchanged["placed"]) == ("ok", 2)
        verdict = check_live(cluster, namespace, after)["verdict"]
        api.patch(stored, {"spec": after["spec"]})
        if verdict == "ok":
            eventually(lambda: is_done(after), "the update", 30)
        else:
            eventually(lambda: api.pods(namespace, fieldSelector="spec.nodeName="), "a stuck pod")
            time.sleep(1.5)
            assert api.pods(namespace, fieldSelector="spec.nodeName=") and not is_done(after)


def is_refused(api, obj, namespace):
    try:
        api.create(obj, namespace, dryRun="All", fieldValidation="Strict")
    except ApiError:
        return True
    return False


def spoiled(rng, value):
    """With one of its parts changed, dropped or repeated."""
    if isinstance(value, dict) and value and rng.random() < 0.93:
        key = rng.choice(list(value))
        if rng.random() < 0.12:
            return {other: each for other, each in value.items() if other != key}
        return value | {key: spoiled(rng, value[key])}
    if isinstance(value, list) and value and rng.random() < 0.85:
        index = rng.randrange(len(value))
        return [*value[:index], spoiled(rng, value[index]), *value[index + 1 :]]
    if isinstance(value, list):
        return rng.choice(([], value * 2, None))
    if isinstance(value, dict):
        return rng.choice(({}, None, value | {"extra": "a"}))
    return rng.choice(("", None, "a b", "Exists", "In", "Gt", "NoExecute", "5", 0, 101, True))


def test_check_refuses_the_placement_that_the_api_server_does(cluster, tmp_path):
    nodes = write_yaml(tmp_path / "nodes.yaml", node("one"))
    rng, namespace, refused = random.Random(1), cluster.new_namespace(), 0
    term = {
        "topologyKey": "zone",
        "labelSelector": {"matchExpressions": [expression("a", "In", "b")]},
    }
    pods = {REQUIRED: [term | {"matchLabelKeys": ["app"]}]}
    pods |= {PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}
    wrong = []
    for _ in range(600):
        placement = generate.pod_placement(rng)
        placement |= sometimes(rng, 0.2, affinity=lambda: {"podAntiAffinity": pods})
        placement = {key: spoiled(rng, value) for key, value in list(placement.items())[-1:]}
        obj = pod(**placement)
        expected = is_refused(cluster.api, obj, namespace)
        result = podplace("check", "--nodes", nodes, "-o", "json", stdin=as_yaml(obj))
        if (result.exit_code == 2 or "the API server refuses it" in result.stdout) != expected:
            wrong.append((expected, placement))
        refused += expected
    assert not wrong, "\n".join(map(str, wrong))
    assert 150 < refused < 450


def amounts(rng, chance):
    return sometimes(
        rng,
        chance,
        cpu=lambda: rng.choice(("100m", "500m", "1", "2")),
        memory=lambda: rng.choice(("64Mi", "1Gi")),
    )


def limiting(rng, namespace):
    """A LimitRange and a quota."""
    ranges = [
        {"type": "Container", "max": {"cpu": "1"}},
        {"type": "Container", "min": {"memory": "128Mi"}, "default": {"cpu": "500m"}},
        {
            "type": "Container",
            "defaultRequest": {"cpu": "200m"},
            "maxLimitRequestRatio": {"cpu": 2},
        },
        {"type": "Container", "default": {"cpu": "1", "memory": "1Gi"}},
        {"type": "Pod", "max": {"cpu": "2"}},
    ]
    hard = rng.choice(({"cpu": "1500m"}, {"limits.memory": "1Gi"}, {"requests.memory": "1100Mi"}))
    high = [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]
    spec = rng.choice(
        (
            {"hard": hard},
            {"hard": hard, "scopes": ["NotBestEffort"]},
            {"hard": {"pods": "0"}, "scopes": [rng.choice(("BestEffort", "Terminating"))]},
            {"hard": hard, "scopeSelector": {"matchExpressions": high}},
        )
    )
    yield setting("v1", "LimitRange", "it", namespace, spec={"limits": [rng.choice(ranges)]})
    yield setting("v1", "ResourceQuota", "it", namespace, spec=spec)


def test_check_admits_what_limit_ranges_and_quotas_do(cluster):
    rng, api, refused = random.Random(1), cluster.api, 0
    high = api.create(priority_classes()[1])
    for _ in range(16):
        namespace = cluster.new_namespace()
        objects = [each for each in limiting(rng, namespace) if rng.random() < 0.8]
        for each in map(api.create, objects):
            if each["kind"] == "ResourceQuota":
                eventually(lambda each=each: api.get(each)["status"], "the quota's status")
        for _ in range(20):
            containers = [
                {"name": name, "image": "a", "resources": resources}
                for name in "abc"[: rng.randint(1, 3)]
                for resources in [{"requests": amounts(rng, 0.3), "limits": amounts(rng, 0.5)}]
            ]
            spec = sometimes(
                rng, 0.3, priorityClassName=lambda: "high", activeDeadlineSeconds=lambda: 5
            )
            spec |= {"containers": containers[:2], "initContainers": containers[2:]}
            obj = pod(namespace=namespace, **spec)
            expected = is_refused(api, obj, namespace)
            result = check([obj, *objects], [node("n"), high])["app"]
            assert (result["verdict"] != "ok") == expected, (objects, spec, result["said"])
            refused += expected
    api.delete(high)
    assert 60 < refused < 260


def test_check_refuses_the_priorities_and_resources_that_the_api_server_does(cluster):
    namespace, high = cluster.new_namespace(), cluster.api.create(priority_classes()[1])
    specs = [
        {"priority": value, "priorityClassName": name}
        for value in (0, 100)
        for name in (None, "high", "gone")
    ]
    for limits in ({"gpu": 1}, {"a.b/gpu": "0.5"}, {"a.b/gpu": "1"}, {"storage": "1Gi"}):
        specs.append({"containers": [{"name": "a", "image": "a", "resources": {"limits": limits}}]})
    eventually(lambda: not is_refused(cluster.api, pod(**specs[4]), namespace), "the class")
    for spec in specs:
        said = check([pod(**spec)], [node("n"), high])["app"]["said"]
        assert ("refuses it" in said) == is_refused(cluster.api, pod(**spec), namespace), spec
    cluster.api.delete(high)
