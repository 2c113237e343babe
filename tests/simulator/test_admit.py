"""What admission adds to a pod, and what it refuses. A cluster test holds it to the API server."""

import pytest

from tests.support.checking import apart, check, pods_of, setting, updated
from tests.support.deployments import claim, priority_classes, requesting, storage_class
from tests.support.objects import REQUIRED, expression, node, pod_spec_of, template_of, workload

NODES = [node("n1", {"region": "apps"}, cpu="2"), node("n2", {"region": "infra"}, cpu="2")]


def quota(**hard):
    return setting("v1", "ResourceQuota", spec={"hard": hard})


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"tolerations": [{"effect": "NoSchedule"}]}, "tolerations[0]: needs a key"),
        ({"nodeSelector": {"spot": True}}, "nodeSelector.spot"),
        ({"affinity": {"nodeAffinity": {"required": {"a": "b"}}}}, "nodeAffinity.required"),
        ({"nodeAffinity": {"a": "b"}}, "it belongs at spec.template.spec.affinity.nodeAffinity"),
        ({"containers": [{"name": "a", "tolerations": [{}]}]}, "containers[0].tolerations"),
        ({"containers": requesting(**{"example.com/gpu": 1})}, "needs a limit of the same amount"),
    ],
)
def test_a_workload_that_cannot_be_applied_goes_nowhere(spec, said):
    result = check([workload(**spec)], NODES)["app"]
    assert (result["outcome"], result["nodes"]) == (("nowhere", 0, 1), [])
    assert said in result["said"]


@pytest.mark.parametrize("kind", ["Deployment", "CronJob"])
def test_placement_above_the_pods_spec_is_named_with_where_it_belongs(kind):
    obj = workload(kind)
    obj["spec"] |= {"nodeSelector": {"region": "apps"}, "tolerations": None}
    result = check([obj], NODES)["app"]
    assert result["verdict"] == "nowhere" and "spec.tolerations" not in result["said"]
    assert "spec.nodeSelector: kubectl refuses" in result["said"]
    assert "template.spec.nodeSelector" in result["said"]


@pytest.mark.parametrize("among_manifests", [True, False])
def test_a_limit_range_gives_requests(among_manifests):
    limits = [{"type": "Container", "default": {"cpu": "900m"}}]
    ranges = [setting("v1", "LimitRange", spec={"limits": limits})]
    objects, snapshot = (ranges, []) if among_manifests else ([], ranges)
    result = check([workload(replicas=5), *objects], NODES + snapshot)["app"]
    assert result["outcome"] == ("too-few", 4, 5)


def test_a_quota_is_shared_and_counts_what_is_running():
    one, other = (workload(name=n, replicas=2, containers=requesting(cpu="300m")) for n in "ab")
    running = pods_of(workload(name="old", containers=requesting(cpu="100m")), "n1")
    result = check([one, other, quota(cpu="1")], NODES + running)
    assert (result["a"]["outcome"], result["b"]["outcome"]) == (("ok", 2, 2), ("too-few", 1, 2))
    assert result["b"]["stuck"] == [
        "ResourceQuota it allows 1 cpu: 1 is used, and the pod needs 300m"
    ]


def test_a_full_quota_stops_a_surge_and_not_a_recreation():
    obj = workload(replicas=2)
    snapshot = [*NODES, *pods_of(obj, "n1", "n2"), quota(pods="2")]
    assert check([updated(obj)], snapshot)["app"]["codes"] == ["rollout-stuck"]
    assert check([updated(obj, strategy={"type": "Recreate"})], snapshot)["app"]["verdict"] == "ok"


def test_a_quota_counts_a_stateful_sets_new_claims():
    obj = workload("StatefulSet", replicas=3)
    obj["spec"]["volumeClaimTemplates"] = [claim("data", size="4Gi", storageClassName="fast")]
    objects = [obj, storage_class("fast", "example.com"), quota(**{"requests.storage": "10Gi"})]
    assert check(objects, NODES)["app"]["outcome"] == ("too-few", 2, 3)


def test_a_namespaces_selector_is_added_or_clashes():
    namespace = setting("v1", "Namespace", "shop", None)
    namespace["metadata"]["annotations"] = {"openshift.io/node-selector": "region=apps"}
    result = check([workload()], [*NODES, namespace])["app"]
    assert result["nodes"] == ["n1"] and "annotations of namespace shop" in result["said"]
    result = check([workload(nodeSelector={"region": "infra"})], [*NODES, namespace])["app"]
    assert result["verdict"] == "nowhere" and "selects region=apps" in result["said"]


@pytest.mark.parametrize(
    ("api_version", "kind", "field"),
    [
        ("node.k8s.io/v1", "RuntimeClass", "runtimeClassName"),
        ("scheduling.k8s.io/v1", "PriorityClass", "priorityClassName"),
    ],
)
def test_a_missing_class_is_refused_only_if_the_snapshot_lists_that_kind(api_version, kind, field):
    obj, other = workload(**{field: "mine"}), setting(api_version, kind, "other", None)
    for result in (check([obj], NODES)["app"], check([obj, other], NODES)["app"]):
        assert (result["verdict"], result["unchecked"]) == (
            "ok",
            [f"{kind} mine is not in the snapshot"],
        )
    assert check([obj], [*NODES, other])["app"]["verdict"] == "nowhere"
    own = setting(api_version, kind, "mine", None)
    assert check([obj, own], [*NODES, other])["app"]["verdict"] == "ok"


@pytest.mark.parametrize(
    ("labels", "verdict", "said"),
    [
        ({"eks.amazonaws.com/nodegroup": "gpu"}, "ok", "as it does on EKS"),
        ({}, "nowhere", "assumed not to run"),
    ],
)
def test_the_toleration_for_a_gpu_is_assumed_where_the_provider_adds_it(labels, verdict, said):
    gpu = node("gpu", labels, ["nvidia.com/gpu=present:NoSchedule"], **{"nvidia.com/gpu": "1"})
    obj = workload()
    pod_spec_of(obj)["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 1}}
    result = check([obj], [gpu])["app"]
    assert result["verdict"] == verdict and said in result["said"]


@pytest.mark.parametrize(
    ("own", "running", "replicas"),
    [(None, 0, 3), (1, 0, 3), (4, 0, 4), (9, 0, 5), (None, 4, 4), (0, 0, 0)],
)
def test_an_autoscaler_bounds_the_replicas(own, running, replicas):
    target = {"kind": "Deployment", "name": "app"}
    spec = {"minReplicas": 3, "maxReplicas": 5, "scaleTargetRef": target}
    scaler = setting("autoscaling/v2", "HorizontalPodAutoscaler", spec=spec)
    obj = workload(replicas=own)
    assert (
        check([obj, scaler], NODES + pods_of(obj, *["n1"] * running))["app"]["replicas"] == replicas
    )


def test_keda_sets_a_minimum_and_a_vertical_autoscaler_is_named():
    spec = {"minReplicaCount": 3, "scaleTargetRef": {"name": "app"}}
    keda = setting("keda.sh/v1alpha1", "ScaledObject", spec=spec)
    spec = {"targetRef": {"kind": "Deployment", "name": "app"}}
    vertical = setting("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", spec=spec)
    result = check([workload(affinity=apart())], [*NODES, keda, vertical])["app"]
    assert result["outcome"] == ("too-few", 2, 3) and "VerticalPodAutoscaler" in result["said"]


def test_an_operators_requests_and_an_openshift_kinds_replicas_count():
    spec = {"replicas": 2, "shards": 2, "resources": {"requests": {"cpu": "1500m"}}}
    prometheus = setting("monitoring.coreos.com/v1", "Prometheus", spec=spec)
    assert check([prometheus], NODES)["it"]["outcome"] == ("too-few", 2, 4)
    config = workload("ReplicationController", replicas=3, affinity=apart())
    config |= {"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig"}
    assert check([config], NODES)["app"]["outcome"] == ("too-few", 2, 3)


@pytest.mark.parametrize(
    "spec",
    [
        {"volumes": [{"name": "a", "emptyDir": {}, "nodeSelector": {"region": "apps"}}]},
        {"securityContext": {"runAsUser": 1, "nodeSelector": {"region": "apps"}}},
    ],
)
def test_placement_that_is_indented_under_the_field_before_it_is_named(spec):
    result = check([workload(**spec)], NODES)["app"]
    assert result["verdict"] == "nowhere" and "belongs at spec.template.spec.node" in result["said"]


@pytest.mark.parametrize(
    ("limits", "said"),
    [({"example.com/gpu": "0.5"}, "a whole number"), ({"gpu": 1}, "like nvidia.com/gpu")],
)
def test_a_resource_that_the_api_server_refuses_gets_no_new_node(limits, said):
    obj = workload(containers=[{"name": "a", "resources": {"limits": limits}}])
    result = check([obj], [setting("karpenter.sh/v1", "NodePool")])["app"]
    assert result["verdict"] == "nowhere" and said in result["said"]


@pytest.mark.parametrize(
    ("spec", "verdict"),
    [
        ({"priority": 0}, "ok"),
        ({"priority": 100}, "nowhere"),
        ({"priority": 100, "priorityClassName": "high"}, "ok"),
        ({"priority": 0, "priorityClassName": "high"}, "nowhere"),
        ({"priority": 0, "priorityClassName": "gone"}, "nowhere"),
    ],
)
def test_a_priority_in_a_manifest_must_be_that_of_its_class(spec, verdict):
    assert check([workload(**spec)], NODES + priority_classes())["app"]["verdict"] == verdict


def test_a_priority_whose_class_cannot_be_seen_is_named():
    assert "whether priority 7" in check([workload(priority=7)], NODES)["app"]["said"]
    assert not check([workload(priority=0)], NODES)["app"]["unchecked"]


def test_a_quota_that_is_applied_again_keeps_what_is_used_of_it():
    stored = quota(pods="5") | {"status": {"used": {"pods": "4"}}}
    result = check([workload(replicas=3), quota(pods="6")], [*NODES, stored])["app"]
    assert result["outcome"] == ("too-few", 2, 3)


@pytest.mark.parametrize(
    ("of_namespace", "of_pod", "said"),
    [
        ({"labels": {"istio-injection": "enabled"}}, {}, "Istio"),
        ({"labels": {"istio-injection": "enabled"}}, {"sidecar.istio.io/inject": "false"}, ""),
        ({"annotations": {"linkerd.io/inject": "enabled"}}, {}, "Linkerd"),
        ({}, {"vault.hashicorp.com/agent-inject": "true"}, "Vault"),
        ({"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}, {}, "level baseline"),
        ({"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}, {}, ""),
    ],
)
def test_admission_that_is_not_simulated_is_named_where_a_mark_shows_it(of_namespace, of_pod, said):
    namespace, obj = setting("v1", "Namespace", "shop", None), workload()
    namespace["metadata"] |= of_namespace
    template_of(obj)["metadata"]["annotations"] = of_pod
    unchecked = check([obj], [*NODES, namespace])["app"]["unchecked"]
    assert [said in each for each in unchecked] == ([True] if said else [])


def test_a_quota_on_the_number_of_objects_is_named():
    objects = [workload(), workload("Job", "job"), quota(**{"count/deployments.apps": "0"})]
    result = check(objects, NODES)
    assert "count/deployments.apps" in result["app"]["said"] and not result["job"]["unchecked"]


@pytest.mark.parametrize("kind", ["Job", "CronJob"])
def test_a_jobs_pods_keep_apart_by_the_labels_that_its_controller_gives_them(kind):
    term = {"topologyKey": "region", "labelSelector": {}}
    by_name = {"labelSelector": {"matchExpressions": [expression("job-name", "Exists")]}}
    by_uid = {"matchLabelKeys": ["batch.kubernetes.io/controller-uid"]}
    running = pods_of(workload(name="other"), "n1", "n2")
    for own in (by_name, by_uid):
        obj = workload(kind, replicas=3, affinity={"podAntiAffinity": {REQUIRED: [term | own]}})
        assert check([obj], NODES + running)["app"]["outcome"] == ("too-few", 2, 3)


def test_a_rule_on_a_label_that_differs_from_pod_to_pod_is_named():
    selector = {"matchLabels": {"statefulset.kubernetes.io/pod-name": "db-0"}}
    near = {"podAffinity": {REQUIRED: [{"topologyKey": "region", "labelSelector": selector}]}}
    objects = [workload("StatefulSet", "db"), workload(affinity=near)]
    result = check(objects, NODES + pods_of(workload(name="other"), "n1"))["app"]
    assert result["verdict"] == "ok" and "statefulset.kubernetes.io/pod-name" in result["said"]


def test_a_pod_for_another_os_is_refused_by_the_kubelet():
    obj, windows = workload(os={"name": "windows"}), node("w", {"kubernetes.io/os": "windows"})
    result = check([obj], NODES)["app"]
    assert result["verdict"] == "nowhere" and "kubelet" in result["said"]
    result = check([obj], [*NODES, windows])["app"]
    assert (result["nodes"], result["codes"]) == (["w"], ["os-not-selected"])
    pod_spec_of(obj)["nodeSelector"] = {"kubernetes.io/os": "windows"}
    assert check([obj], [*NODES, windows])["app"]["codes"] == []
