import pytest

import podplace
from tests.support.checking import apart, check, pods_of, setting
from tests.support.deployments import ZONE, requesting
from tests.support.objects import expression, node, workload

SMALL = node("small", cpu="1")
TEMPLATE = node("new", {"podplace.dev/template": "true"}, cpu="16")
AGENT = workload("DaemonSet", "agent", "shop", containers=requesting(cpu="1"))


def app(cpu, replicas=1, name="app", **spec):
    return workload(name=name, replicas=replicas, containers=requesting(cpu=cpu), **spec)


def node_pool(**spec):
    return setting("karpenter.sh/v1", "NodePool", "pool", None, spec=spec)


def eksctl(**group):
    groups = [{"name": "big", "labels": {"work": "big"}, "instanceType": "r6g.xlarge", **group}]
    return setting("eksctl.io/v1alpha5", "ClusterConfig", managedNodeGroups=groups)


@pytest.mark.parametrize(
    ("objects", "snapshot"), [([], [AGENT]), ([], pods_of(AGENT, "small")), ([AGENT], [])]
)
def test_a_new_node_first_pays_for_its_daemon_sets(objects, snapshot):
    def verdict(cpu):
        return check([app(cpu), *objects], [SMALL, TEMPLATE, *snapshot])["app"]["verdict"]

    assert (verdict("15"), verdict("15500m")) == ("scale-up", "nowhere")


def test_a_daemon_set_that_stays_off_the_pool_costs_it_nothing():
    elsewhere = workload("DaemonSet", containers=requesting(cpu="1"), nodeSelector={"a": "b"})
    assert check([app("16")], [SMALL, TEMPLATE, elsewhere])["app"]["verdict"] == "scale-up"


def test_workloads_share_a_pools_limits_and_use_todays_nodes_first():
    apps = [app("3", 2, "a"), app("3", 2, "b"), app("1", 1, "c")]
    result = check(apps, [SMALL, node_pool(limits={"cpu": 10})])
    assert [each["outcome"] for each in result.values()] == [
        ("scale-up", 0, 2),
        ("too-few", 0, 2),
        ("ok", 1, 1),
    ]


def test_hard_spread_is_met_by_new_nodes_in_other_zones():
    zones = {"template": {"spec": {"requirements": [expression(ZONE, "In", "a", "b")]}}}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread |= {"labelSelector": {"matchLabels": {"app": "app"}}}

    def verdict(replicas):
        obj = app("2", replicas, topologySpreadConstraints=[spread])
        return check([obj], [node("c", {ZONE: "c"}, cpu="1"), node_pool(**zones)])["app"]["verdict"]

    assert (verdict(2), verdict(3)) == ("scale-up", "too-few")


@pytest.mark.parametrize(
    ("group", "spec", "verdict"),
    [
        ({"maxSize": 3}, {"replicas": 3, "affinity": apart()}, "scale-up"),
        ({"maxSize": 3}, {"replicas": 4, "affinity": apart()}, "too-few"),
        ({"desiredCapacity": 0}, {}, "nowhere"),
        ({}, {"cpu": "4"}, "nowhere"),
        ({}, {"nodeSelector": {"kubernetes.io/arch": "amd64"}}, "nowhere"),
        ({}, {"priority": -11}, "nowhere"),
        ({"taints": {"work": "big:NoSchedule"}}, {}, "nowhere"),
        ({"taints": [{"key": "a", "effect": "NoSchedule"}]}, {}, "nowhere"),
    ],
)
def test_an_eksctl_node_group(group, spec, verdict):
    result = check([app(**{"cpu": "3", **spec})], [SMALL, eksctl(**group)])["app"]
    assert result["verdict"] == verdict


def test_an_eksctl_groups_nodes_count_against_its_size():
    own = node("own", {"alpha.eksctl.io/nodegroup-name": "big"}, cpu="8")
    result = check([app("5", 3)], [own, eksctl(maxSize=2)])["app"]
    assert result["outcome"] == ("too-few", 1, 3)
    assert check([app("5", 2)], [own, eksctl(maxSize=2)])["app"]["growingPools"] == ["big"]


@pytest.mark.parametrize(
    ("group", "fits", "too_much"),
    [
        ({"instanceType": None}, {"cpu": "1800m"}, {"cpu": "2"}),
        ({"instanceType": "t3.medium"}, {"memory": "3Gi"}, {"memory": "4Gi"}),
        ({"instanceType": "t2.small"}, {"cpu": "800m"}, {"cpu": "1"}),
        ({"instanceType": "t3a.2xlarge"}, {"cpu": "7", "memory": "28Gi"}, {"cpu": "8"}),
        ({"volumeSize": 20}, {"ephemeral-storage": "15Gi"}, {"ephemeral-storage": "20Gi"}),
        ({"instanceTypes": ["m5.xlarge", "m5.large"]}, {"cpu": "1800m"}, {"cpu": "2"}),
    ],
)
def test_the_size_of_an_eksctl_groups_node(group, fits, too_much):
    def verdict(requests):
        return check([workload(containers=requesting(**requests))], [eksctl(**group)])["app"]

    assert (verdict(fits)["verdict"], verdict(too_much)["verdict"]) == ("scale-up", "nowhere")


def test_an_eksctl_groups_nodes_take_only_so_many_pods():
    result = check([workload(replicas=9)], [eksctl(maxSize=2, maxPodsPerNode=4)])["app"]
    assert result["verdict"] == "too-few"


def test_an_eksctl_group_that_leaves_its_type_to_others_has_an_open_size():
    group = eksctl(instanceType=None, instanceSelector={"vCPUs": 16})
    assert check([app("8")], [group])["app"]["verdict"] == "scale-up"


def test_fargate_and_auto_mode_are_named():
    config = eksctl() | {"fargateProfiles": [{"name": "a"}], "autoModeConfig": {"enabled": True}}
    unchecked = podplace.check([app("1")], [SMALL, config]).unchecked
    assert "the fargateProfiles and autoModeConfig of ClusterConfig it" in unchecked


def test_a_workload_escapes_to_a_pool_that_would_grow_for_it():
    policies = podplace.load_policies({"nodeSelector": {"work": "big"}})

    def result(*pools):
        return check([app("3")], [SMALL, *pools], policies=policies, as_is=True)["app"]

    assert result(eksctl())["verdict"] == "scale-up"
    escaped = result(eksctl(), TEMPLATE)
    assert (escaped["verdict"], escaped["escapesToPools"]) == ("escapes", ["new"])


def test_a_workload_escapes_to_a_full_node_by_preemption():
    policies = podplace.load_policies({"nodeSelector": {"work": "big"}})
    snapshot = [SMALL, *pods_of(app("1", name="low"), "small")]
    result = check([app("1", priority=5)], snapshot, policies=policies, as_is=True)["app"]
    assert (result["verdict"], result["escapesTo"]) == ("escapes", ["small"])


@pytest.mark.parametrize("is_running", [True, False])
def test_a_daemon_set_for_a_pool_at_zero_is_not_in_its_own_way(is_running):
    agent = workload("DaemonSet", "agent", "shop", containers=requesting(cpu="9"))
    result = check([agent], [TEMPLATE, *[agent] * is_running])["agent"]
    assert result["outcome"] == ("scale-up", 0, 0)


def test_a_workload_at_zero_is_judged_before_the_others_fill_the_pool():
    result = check([app("1", name="first"), app("1", 0)], [eksctl(maxSize=1)])
    assert [each["verdict"] for each in result.values()] == ["scale-up", "scale-up"]


def test_a_pool_that_takes_only_some_replicas_says_why():
    result = check([app("3", 3)], [eksctl(maxSize=2)])["app"]
    assert result["hints"] == [
        "2 more would land on new nodes of big, but then the pool has reached its limit of nodes"
    ]
