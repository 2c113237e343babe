"""`--namespace-annotations` beside an API server that has Kubernetes' own plugins on."""

import json
import random

import pytest

import podplace
from tests.support import cli, generate
from tests.support.api import ApiError
from tests.support.installed import Installed, apply_policies
from tests.support.objects import namespace as namespace_object
from tests.support.objects import node, pod, policy, workload
from tests.support.same_placement import meaning

PREFIX = "scheduler.alpha.kubernetes.io"
# Upstream adds these itself and then holds them against the whitelist.
IMPLICIT = [
    {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
    for key in ("not-ready", "unreachable")
]


@pytest.fixture(scope="module")
def clusters(new_control_plane):
    alone = {"controllers": False, "scheduler": False}
    flags = ["--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction"]
    with (
        new_control_plane(api_server_flags=flags, **alone) as upstream,
        new_control_plane(**alone) as ours,
        Installed(ours, "--namespace-annotations"),
    ):
        yield upstream, ours


def tolerations(rng):
    every = generate.some(rng, generate.toleration, 3, least=1)
    # With its operator, since upstream's whitelist does not take an omitted one for Equal.
    return [{"operator": "Equal"} | each for each in every if each.get("key") in generate.KEYS]


def annotations(rng):
    defaults = tolerations(rng)
    chosen = {
        "node-selector": ", ".join(f"{k}={v}" for k, v in generate.labels(rng).items()),
        "defaultTolerations": json.dumps(defaults),
        "tolerationsWhitelist": json.dumps(tolerations(rng) + defaults + IMPLICIT),
    }
    return {f"{PREFIX}/{key}": text for key, text in chosen.items() if rng.random() < 0.6}


def admit(cluster, obj, namespace):
    try:
        admitted = meaning(cluster.api.create(obj, namespace, dryRun="All")["spec"])
    except ApiError:
        return None
    return admitted["nodes"], {taint for taint, stay in admitted["taints"].items() if stay}


def test_the_same_pods_and_refusals(clusters):
    rng, results = random.Random(3), []
    for _ in range(25):
        chosen = annotations(rng)
        namespaces = [cluster.new_namespace(annotations=chosen) for cluster in clusters]
        for _ in range(8):
            makers = {
                "nodeSelector": lambda: generate.labels(rng),
                "tolerations": lambda: tolerations(rng),
            }
            obj = pod(**generate.sometimes(rng, 0.6, **makers))
            theirs, ours = (
                admit(*pair) for pair in zip(clusters, [obj] * 2, namespaces, strict=True)
            )
            assert ours == theirs, (chosen, obj)
            results.append(ours)
    assert 20 < results.count(None) < 150


def test_check_says_what_the_webhook_does(clusters):
    _, ours = clusters
    rng, results = random.Random(5), []
    nodes = [
        node(f"n{n}", generate.labels(rng), ["pool=a:NoSchedule"] * (n % 2)) for n in range(12)
    ]
    pressure = [{"key": "node.kubernetes.io/disk-pressure", "operator": "Exists"}]
    for number in range(12):
        chosen = annotations(rng)
        if number % 3 == 0:  # It need not list the namespace's own defaults.
            chosen[f"{PREFIX}/tolerationsWhitelist"] = json.dumps(tolerations(rng) + IMPLICIT[:1])
        name = ours.new_namespace(annotations=chosen)
        snapshot = [*nodes, ours.api.get(namespace_object(name))]
        for kind in ("Pod", "DaemonSet") * 4:
            spec = generate.sometimes(
                rng,
                0.3,
                nodeSelector=lambda: generate.labels(rng),
                tolerations=lambda: rng.choice((tolerations(rng), pressure)),
            ) | generate.sometimes(rng, 0.1, nodeName=lambda: "n0")
            obj = workload(kind, namespace=name, **spec)
            (said,) = podplace.check([obj], snapshot).workloads
            try:
                admitted = ours.api.create(obj, dryRun="All")
            except ApiError:
                assert said.verdict == "nowhere", (chosen, obj)
            else:
                (done,) = podplace.check([admitted], nodes).workloads
                assert (said.verdict, said.nodes) == (done.verdict, done.nodes), (chosen, obj)
            results.append(said.verdict)
    assert 10 < results.count("ok") < 86


def test_a_whitelist_allows_what_a_cluster_policy_adds_in_check_and_plan_too(clusters):
    _, ours = clusters
    name = ours.new_namespace(annotations={f"{PREFIX}/tolerationsWhitelist": json.dumps(IMPLICIT)})
    apply_policies(ours.api, policy(name, match={"namespaces": [name]}, pool="pool=a"))
    ours.api.create(node("a", {"pool": "a"}, ["pool=a:NoSchedule"]))
    flags = ("-", "--cluster", "--kubeconfig", ours.kubeconfig, "-n", name)
    ours.api.create(pod(), name, dryRun="All")
    for command in ("check", "plan"):
        assert cli.podplace(command, *flags, stdin=json.dumps(pod())).exit_code == 0
        forbidden = json.dumps(pod(tolerations=[{"key": "other"}]))
        assert cli.podplace(command, *flags, stdin=forbidden).exit_code == 1


def test_the_project_selector_yields_and_a_malformed_annotation_fails_closed(clusters):
    _, ours = clusters

    def selector(chosen):
        namespace = ours.new_namespace(annotations=chosen)
        return ours.api.create(pod(), namespace, dryRun="All")["spec"].get("nodeSelector")

    project = {"openshift.io/node-selector": "a=1"}
    assert selector(project) == {"a": "1"}
    assert selector(project | {f"{PREFIX}/node-selector": "b=2"}) == {"b": "2"}
    with pytest.raises(ApiError, match="is not key=value"):
        selector({f"{PREFIX}/node-selector": "b"})


def test_the_whitelist_holds_on_update(clusters):
    chosen = {f"{PREFIX}/tolerationsWhitelist": json.dumps(IMPLICIT)}
    for cluster in clusters:
        created = cluster.api.create(pod(), cluster.new_namespace(annotations=chosen))
        more = [*created["spec"]["tolerations"], {"key": "pool", "operator": "Exists"}]
        with pytest.raises(ApiError, match="toleration"):
            cluster.api.patch(created, {"spec": {"tolerations": more}})
