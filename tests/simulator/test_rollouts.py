"""Updates of running workloads. A cluster test holds the same ones to the real controllers."""

import pytest

from tests.support.checking import apart, check, pods_of, updated
from tests.support.deployments import requesting
from tests.support.objects import node, pod_spec_of, template_of, workload
from tests.support.updates import NODES, UPDATES


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_finishes_or_is_stuck(name):
    before, after, finishes = UPDATES[name]
    result = check([after], [*NODES, *pods_of(before, "n1", "n2")])["app"]
    assert (result["verdict"] == "ok", "rollout-stuck" in result["codes"]) == (
        finishes,
        not finishes,
    )


def test_a_manifest_that_is_running_as_it_is_replaces_no_pod():
    obj = workload(replicas=2, containers=requesting(cpu="3"), affinity=apart())
    running = pods_of(obj, "n1", "n2")
    for each in running:  # As the API server and a sidecar injector leave them.
        each["spec"]["containers"] = [{"name": "proxy"}, *requesting(cpu="3000m")]
    result = check([obj], NODES + running)["app"]
    assert (result["outcome"], result["codes"]) == (("ok", 2, 2), ["no-surge"])
    obj["spec"]["replicas"] = 3
    assert check([obj], NODES + running)["app"]["outcome"] == ("too-few", 2, 3)


@pytest.mark.parametrize(
    "change",
    [
        lambda obj: template_of(obj)["metadata"].update(annotations={"checksum": "2"}),
        lambda obj: pod_spec_of(obj)["containers"][0].update(env=[{"name": "A", "value": "b"}]),
        lambda obj: pod_spec_of(obj).update(tolerations=[{"key": "a", "operator": "Exists"}]),
        lambda obj: pod_spec_of(obj).pop("affinity"),
    ],
)
def test_any_change_of_the_template_starts_a_rollout(change):
    def deployment():
        return workload(replicas=2, containers=requesting(cpu="3"), affinity=apart())

    change(obj := deployment())
    assert check([obj], NODES + pods_of(deployment(), "n1", "n2"))["app"]["codes"] == [
        "rollout-stuck"
    ]


def test_one_rollout_waits_for_the_room_that_another_gives_up():
    first, second = (workload(name=n, containers=requesting(cpu="3")) for n in "ab")
    running = pods_of(first, "n1") + pods_of(second, "n2")
    shrunk = workload(name="b", containers=requesting(cpu="1"))
    assert check([updated(first)], NODES + running)["a"]["verdict"] == "too-few"
    assert check([updated(first), shrunk], NODES + running)["a"]["verdict"] == "ok"


def test_a_stateful_set_is_not_mended_by_an_update_while_a_pod_is_pending():
    obj = workload("StatefulSet", replicas=2, nodeSelector={"a": "typo"})
    mended = updated(workload("StatefulSet", replicas=2), podManagementPolicy="OrderedReady")
    result = check([mended], NODES + pods_of(obj, ""))["app"]
    assert result["verdict"] == "nowhere" and "delete that pod" in result["said"]


def test_pods_below_a_partition_stay_and_are_named():
    obj = workload("StatefulSet", replicas=2)
    change = updated(obj, updateStrategy={"rollingUpdate": {"partition": 1}})
    result = check([change], NODES + pods_of(obj, "n1", "n2"))["app"]
    assert result["verdict"] == "ok" and "below partition 1" in result["said"]


@pytest.mark.parametrize(
    ("api_version", "kind", "strategy", "verdict"),
    [
        ("argoproj.io/v1alpha1", "Rollout", {"blueGreen": {"activeService": "a"}}, "too-few"),
        ("argoproj.io/v1alpha1", "Rollout", {"canary": {"maxUnavailable": 1}}, "ok"),
        ("apps.openshift.io/v1", "DeploymentConfig", {"type": "Rolling"}, "too-few"),
        ("apps.openshift.io/v1", "DeploymentConfig", {"type": "Recreate"}, "ok"),
    ],
)
def test_other_controllers_roll_by_their_own_strategy(api_version, kind, strategy, verdict):
    obj = workload(replicas=2, containers=requesting(cpu="3"))
    running = pods_of(obj, "n1", "n2")
    own = {"rollouts-pod-template-hash": "a"} if kind == "Rollout" else {"deploymentconfig": "app"}
    for each in running:
        each["metadata"]["labels"] = {"app": "app", **own}
    change = updated(obj, strategy=strategy) | {"apiVersion": api_version, "kind": kind}
    assert check([change], NODES + running)["app"]["verdict"] == verdict


def test_running_pods_that_could_not_be_made_again_get_a_warning():
    obj, cordoned = workload("StatefulSet"), node("n1") | {"spec": {"unschedulable": True}}
    result = check([obj], [cordoned, *pods_of(obj, "n1")])["app"]
    assert (result["verdict"], result["codes"]) == ("ok", ["no-replacement"])
