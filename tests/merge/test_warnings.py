import pytest

import podplace as api
from tests.support.cli import as_yaml, podplace
from tests.support.merging import codes, merged
from tests.support.objects import node, pod, workload

ARCH = "kubernetes.io/arch"
ARM = {"key": ARCH, "value": "arm64", "effect": "NoSchedule"}
POOL = {"pool": "dedicated=platform"}
TIMED = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}


@pytest.mark.parametrize(
    ("obj", "spec", "is_warned"),
    [
        (pod(), {"tolerations": [ARM]}, True),
        (pod(), {"tolerations": [{"key": "pool", "value": "graviton"}]}, True),
        (workload("DaemonSet"), {"pool": f"{ARCH}=arm64"}, True),
        (workload("DaemonSet"), POOL | {"nodeSelector": {ARCH: "arm64"}}, True),
        (pod(), {"pool": f"{ARCH}=arm64"}, False),
        (pod(), {"pool": "pool=graviton"}, False),
        (pod(nodeSelector={ARCH: "amd64"}), {"tolerations": [ARM]}, False),
        (pod(tolerations=[ARM]), {"tolerations": [ARM]}, False),
        (workload("DaemonSet"), {"pool": "search=farm"}, False),
    ],
)
def test_a_toleration_that_opens_another_architecture(obj, spec, is_warned):
    assert ("other-architecture" in codes(merged(obj, spec))) == is_warned


@pytest.mark.parametrize(
    ("own", "is_warned"),
    [
        ([TIMED], True),
        ([TIMED, {"operator": "Exists"}], True),
        ([{"operator": "Exists"}, TIMED], False),
        ([{"operator": "Exists", "effect": "NoExecute"}, TIMED], False),
        ([TIMED | {"key": "other"}], False),
    ],
)
def test_a_timed_toleration_that_comes_first(own, is_warned):
    assert codes(merged(pod(tolerations=own), POOL)) == ["toleration-shadowed"] * is_warned


def test_a_derived_spread_selector_survives_an_upgrade():
    labels = {"app": "a", "helm.sh/chart": "a-1", "app.kubernetes.io/version": "1", "chart": "a-1"}
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    spec = merged(pod(labels=labels), {"topologySpreadConstraints": [spread]}).spec
    assert spec["topologySpreadConstraints"][0]["labelSelector"] == {"matchLabels": {"app": "a"}}


def test_a_placement_key_that_is_given_twice():
    text = as_yaml(pod(nodeSelector={"disk": "ssd"}))
    stderr = podplace("render", "--pool=a=b", stdin=text + "  nodeSelector: {c: d}\n").stderr
    assert f"spec.nodeSelector is given again on line {text.count(chr(10)) + 1}" in stderr
    other = text + "  hostname: a\n  hostname: b\n"
    assert "again" not in podplace("render", "--pool=a=b", stdin=other).stderr


@pytest.mark.parametrize(("pool", "is_warned"), [("arm64", True), ("amd64", False)])
def test_check_sees_another_architecture_from_the_nodes(pool, is_warned):
    labels = {ARCH: pool, "dedicated": "platform"}
    nodes = [node("a", {ARCH: "amd64"}), node("b", labels, ["dedicated=platform:NoSchedule"])]
    [result] = api.check([workload("DaemonSet")], nodes, api.load_policies(POOL)).workloads
    assert ("other-architecture" in codes(result)) == is_warned
