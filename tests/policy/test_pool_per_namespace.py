"""`poolPerNamespace` with no cluster. tests/cluster has the webhook and the exported policy."""

import json

import pytest

import podplace
from tests.support import cli
from tests.support.checking import pods_of
from tests.support.cli import as_yaml, write_yaml
from tests.support.objects import namespace, node, pod_spec_of, policy, workload

BY_TEAM = {"poolPerNamespace": {"key": "dedicated", "fromLabel": "team"}}
NAMESPACES = [namespace("shop", team="red"), namespace("blog", team="blue"), namespace("lab")]
NODES = [node("general")] + [
    node(team, {"dedicated": team}, [f"dedicated={team}:NoSchedule"]) for team in ("red", "blue")
]
APPS = [workload(name=name, namespace=name) for name in ("shop", "blog", "lab")]
MISSING = "takes the pool from the namespace's label team, which is missing"


@pytest.fixture
def teams(tmp_path):
    return write_yaml(tmp_path / "teams.yaml", policy("teams", **BY_TEAM))


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet"])
@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({}, "shop"),
        ({"fromLabel": "team"}, "red"),
        ({"fromLabel": "kubernetes.io/metadata.name"}, "shop"),
    ],
)
def test_it_is_pool_with_the_namespaces_value(kind, settings, value):
    def placed(**spec):
        policies, obj = podplace.load_policies(spec), workload(kind, namespace="shop")
        return podplace.place(obj, policies, namespace_labels={"team": "red"}).object

    assert placed(poolPerNamespace={"key": "k", **settings}) == placed(pool=f"k={value}")


@pytest.mark.parametrize("labels", [{}, {"team": ""}, {"team": "not valid"}])
def test_a_namespace_with_no_pool_gets_the_rest_and_is_refused_by_a_fence(labels):
    def placed(**spec):
        policies = podplace.load_policies(BY_TEAM | {"presets": ["linux"]} | spec)
        return podplace.place(APPS[0], policies, namespace_labels=labels)

    assert [(f.severity, f.code) for f in placed().findings] == [("warning", "no-pool")]
    assert pod_spec_of(placed().object)["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert "tolerations" not in pod_spec_of(placed().object)
    assert placed(mode="Enforce").denied and not placed(mode="Warn").changed


def test_render_reports_it_and_never_guesses(teams):
    result = cli.podplace("render", "-p", teams, "--strict", stdin=as_yaml(*NAMESPACES, *APPS))
    assert result.exit_code == 1 and MISSING in result.stderr
    for app, wanted in ((APPS[0], "add that Namespace"), (workload(), "give one with -n")):
        result = cli.podplace("render", "-p", teams, stdin=as_yaml(app))
        assert result.exit_code == 2 and wanted in result.stderr


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (BY_TEAM | {"pool": "dedicated=a"}, "pool decides dedicated too: keep one"),
        (BY_TEAM | {"avoidPools": ["dedicated=a"]}, "avoidPools decides dedicated too"),
        (BY_TEAM | {"overrides": [{"pool": "dedicated=a"}]}, "add `poolPerNamespace: null`"),
        ({"pool": "dedicated=a", "overrides": [BY_TEAM]}, "add `pool: null`"),
        ({"poolPerNamespace": {"key": "dedicated=a"}}, "give the key alone"),
        ({"poolPerNamespace": {"key": "kubernetes.io/os"}}, "is no pool"),
        ({"poolPerNamespace": {"fromLabel": "team"}}, "key"),
    ],
)
def test_what_could_contradict_itself_is_invalid(spec, message):
    with pytest.raises(podplace.InputError, match=message):
        podplace.load_policies(spec)


def test_check_and_explain(teams, tmp_path):
    nodes = write_yaml(tmp_path / "nodes.yaml", *NODES, *NAMESPACES)
    result = cli.podplace("check", "-p", teams, "--nodes", nodes, "-ojson", stdin=as_yaml(*APPS))
    found = {each["name"]: each["nodes"] for each in json.loads(result.stdout)["workloads"]}
    assert found == {"shop": ["red"], "blog": ["blue"], "lab": ["general"]}
    assert MISSING in " ".join(
        cli.podplace("check", "-p", teams, "--nodes", nodes, stdin=as_yaml(*APPS)).stdout.split()
    )
    manifests = write_yaml(tmp_path / "apps.yaml", *NAMESPACES, *APPS)
    result = cli.podplace("explain", "deployment/shop", "-f", manifests, "-p", teams, "-ojson")
    assert '"dedicated=red"' in result.stdout and '"poolPerNamespace"' in result.stdout


def test_plan_moves_the_pods_of_a_relabelled_namespace_and_names_one_with_no_label():
    pods = [
        pod
        for app, on in zip(APPS, ("blue", "blue", "general"), strict=True)
        for pod in pods_of(app, on)
    ]
    plan = podplace.plan([*NODES, *NAMESPACES, *pods], policies=podplace.load_policies(BY_TEAM))
    assert plan.bindings == {"shop/shop-0": "red"}
    assert [each for each in plan.warnings if MISSING in each and "lab" in each]


def test_a_server_with_no_cluster_refuses_a_label(teams):
    result = cli.podplace("serve", "-p", teams, "--tls-cert", teams, "--tls-key", teams)
    assert result.exit_code == 2 and "fromLabel" in result.stderr
