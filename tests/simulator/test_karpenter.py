"""Each case follows a rule in Karpenter's source. No real Karpenter is run."""

import pytest

import podplace
from podplace.kube.keys import PREFERRED
from tests.support.checking import setting
from tests.support.deployments import ZONE, claim, mounting, requesting, volume
from tests.support.objects import expression, node, required, workload

AWS, AUTO, AZURE = "karpenter.k8s.aws", "eks.amazonaws.com", "karpenter.azure.com"
TYPE, CAPACITY = "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
FULL = node("full", {ZONE: "eu-west-1a"}, cpu="1m")


def pool(*requirements, provider=AWS, **fields):
    own = {
        "nodeClassRef": {"group": provider, "name": "default"},
        "requirements": list(requirements),
    }
    obj = setting("karpenter.sh/v1", "NodePool", "pool", None, spec={"template": {"spec": own}})
    return obj | {key: obj.get(key, {}) | value for key, value in fields.items()}


def app(cpu="1", replicas=1, requests=None, **spec):
    containers = requesting(cpu=cpu)
    containers[0]["resources"]["limits"] = requests or {}
    return workload(replicas=replicas, containers=containers, **spec)


def selecting(key, value, **options):
    return app(nodeSelector={key: value}, **options)


def refusal(obj, *objects):
    """Why the pool adds no node, or None if it does."""
    [result] = podplace.check([obj], [FULL, *objects], namespace="shop").workloads
    reasons = result.new_nodes["pool"]
    assert result.verdict == ("nowhere" if reasons else "scale-up")
    return "; ".join(reasons) or None


@pytest.mark.parametrize(
    ("operator", "cores", "is_taken"),
    [("Gte", "8", True), ("Gte", "4", False), ("Lte", "8", True), ("Lte", "16", False)],
)
def test_gte_and_lte_include_their_bound(operator, cores, is_taken):
    key = f"{AWS}/instance-cpu"
    assert (
        refusal(selecting(key, cores), pool(expression(key, operator, "8"))) is None
    ) is is_taken


@pytest.mark.parametrize(
    ("provider", "key", "value", "is_taken"),
    [
        (AUTO, f"{AUTO}/compute-type", "auto", True),
        (AUTO, f"{AUTO}/instance-family", "m6i", True),
        (AUTO, f"{AWS}/instance-family", "m6i", False),
        (AWS, f"{AUTO}/compute-type", "auto", False),
        (AWS, f"{AWS}/instance-family", "m6i", True),
        (AWS, f"{AWS}/instance-famliy", "m6i", False),
        (AWS, f"{AZURE}/sku-family", "D", False),
        (AZURE, f"{AZURE}/sku-family", "D", True),
        (AZURE, "kubernetes.azure.com/mode", "user", True),
        (AZURE, "kubernetes.azure.com/scalesetpriority", "spot", True),
        (AZURE, "kubernetes.azure.com/agentpool", "old", False),
        (AZURE, CAPACITY, "reserved", False),
        (AWS, CAPACITY, "on-demand", True),
        (AWS, CAPACITY, "ondemand", False),
        (AWS, "kubernetes.io/arch", "x86_64", False),
        (AWS, "beta.kubernetes.io/arch", "arm64", True),
        (AWS, "kubernetes.io/os", "Linux", False),
        (AWS, TYPE, "m5.xlarge", True),
        (AWS, TYPE, "m5.xlarg", False),
        (AWS, ZONE, "eu-west-1c", True),
        (AWS, ZONE, "eu-west1-c", False),
        (AWS, ZONE, "eu-west-1-dub-1a", True),
        (AWS, "topology.kubernetes.io/region", "eu-west-1", True),
        (AWS, "topology.kubernetes.io/region", "us-east-1", False),
        (AWS, "topology.k8s.aws/zone-id", "euw1-az1", True),
        (AWS, "topology.example.com/rack", "a", False),
    ],
)
def test_a_pod_may_select_the_labels_that_the_provider_gives(provider, key, value, is_taken):
    assert (refusal(selecting(key, value), pool(provider=provider)) is None) is is_taken


def test_a_type_that_is_newer_than_the_index_counts_if_a_node_has_it():
    labels = {TYPE: "m99.large", "karpenter.sh/nodepool": "other"}
    newer = node("newer", labels, ["other:NoSchedule"], cpu="2")
    assert "no instance type that podplace knows" in refusal(selecting(TYPE, "m99.large"), pool())
    assert refusal(selecting(TYPE, "m99.large"), pool(), newer) is None


@pytest.mark.parametrize(
    ("obj", "reason"),
    [
        (pool(status={"conditions": [{"type": "Ready", "status": "True"}]}), None),
        (pool(status={"conditions": [{"type": "Ready", "status": "False"}]}), "is not ready"),
        (pool(spec={"replicas": 0}), "is static"),
        (pool(metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}), "is being deleted"),
        (pool(expression(CAPACITY, "In", "ondemand")), "capacity-type=ondemand"),
        (pool(expression(CAPACITY, "In", "ondemand", "spot")), None),
        (pool(expression(ZONE, "In", "a") | {"minValues": 2}), "minValues asks for 2"),
    ],
)
def test_some_pools_add_no_node_at_all(obj, reason):
    said = refusal(app(), obj)
    assert reason in said if reason else said is None


@pytest.mark.parametrize(("zone", "is_taken"), [("eu-west-1b", True), ("eu-west-1c", False)])
def test_the_zone_label_of_the_ebs_driver_is_the_zone(zone, is_taken):
    disk = (
        volume("disk", "topology.ebs.csi.aws.com/zone", zone),
        claim("data", "shop", volumeName="disk"),
    )
    zones = pool(expression(ZONE, "In", "eu-west-1a", "eu-west-1b"))
    assert (refusal(app(volumes=mounting("data")), zones, *disk) is None) is is_taken


def test_min_values_counts_the_types_that_would_take_the_pod():
    family = f"{AWS}/instance-family"
    families = pool(expression(family, "In", "m5", "c5", "t3") | {"minValues": 3})
    assert refusal(app(), families) is None
    assert "and only 1 would do" in refusal(selecting(family, "m5"), families)
    assert "and only 2 would do" in refusal(app(cpu="12"), families)


@pytest.mark.parametrize(
    ("requirement", "provider"),
    [
        (expression(f"{AWS}/instance-cpu", "In", "2", "4"), AWS),
        (expression(f"{AUTO}/instance-cpu", "Lt", "5"), AUTO),
        (expression(TYPE, "In", "m5.large", "c6g.xlarge"), AWS),
        (expression(f"{AZURE}/sku-cpu", "Lte", "4"), AZURE),
        (expression(f"{AZURE}/sku-name", "In", "Standard_D2s_v3", "Standard_E4s_v5"), AZURE),
    ],
)
def test_a_pod_must_fit_an_instance_beside_its_daemon_sets(requirement, provider):
    small, agent = (
        pool(requirement, provider=provider),
        workload("DaemonSet", containers=requesting(cpu="1")),
    )
    assert refusal(app(cpu="3"), small) is None
    assert "has 4 cpu" in refusal(app(cpu="4"), small)
    assert "has 4 cpu" in refusal(app(cpu="3"), small, agent)


def test_a_gpu_needs_an_instance_that_has_one():
    trainer, category = app(requests={"nvidia.com/gpu": "1"}), f"{AWS}/instance-category"
    assert refusal(trainer, pool(expression(category, "In", "g"))) is None
    assert "nvidia.com/gpu" in refusal(trainer, pool(expression(category, "In", "c", "m", "r")))


def test_a_new_node_takes_only_as_many_pods_as_the_largest_instance():
    small = pool(expression(TYPE, "In", "m5.xlarge"))
    assert podplace.plan([FULL, small], [app(replicas=7)]).new_nodes == {"pool": 3}


def test_karpenter_passes_over_a_pod_that_selects_by_name():
    elsewhere = required([expression("kubernetes.io/hostname", "NotIn", "full")])
    assert "selects by a node" in refusal(app(affinity=elsewhere), pool())


POOL = "karpenter.sh/nodepool"
LINUX = expression("kubernetes.io/os", "In", "linux")


def preferring(*expressions):
    """The first is the heaviest."""
    terms = [
        {"weight": 50 - index, "preference": {"matchExpressions": [each]}}
        for index, each in enumerate(expressions)
    ]
    return {"nodeAffinity": {PREFERRED: terms[::-1]}}


@pytest.mark.parametrize(
    ("affinity", "reason"),
    [
        (required([expression("karpenter.sh/provisioner-name", "DoesNotExist")]), "reserves"),
        (required([expression(f"{AWS}/ec2nodeclass", "In", "default")]), "reserves"),
        (required([LINUX], [expression(CAPACITY, "In", "ondemand")]), "ondemand"),
        (required([expression(CAPACITY, "In", "ondemand", "spot")]), None),
        (required([expression(POOL, "DoesNotExist")], [LINUX]), "first choice"),
        (required([LINUX], [expression(POOL, "DoesNotExist")]), None),
        (preferring(expression(POOL, "DoesNotExist"), LINUX), "first choice"),
        (preferring(LINUX, expression(POOL, "DoesNotExist")), None),
        (preferring(expression(POOL, "In", "other")), None),
    ],
)
def test_karpenter_passes_over_a_pod_that_fails_its_validation(affinity, reason):
    said = refusal(app(affinity=affinity), pool())
    assert reason in (said or "") if reason else said is None


def test_a_pool_is_for_linux_unless_it_or_its_nodes_say_otherwise():
    os_label = "kubernetes.io/os"
    on_windows = selecting(os_label, "windows")
    assert refusal(on_windows, pool()) == "the pod needs kubernetes.io/os=windows"
    assert refusal(on_windows, pool(expression(os_label, "In", "windows"))) is None
    own = node("own", {POOL: "pool", os_label: "windows"}, cpu="1m")
    assert refusal(on_windows, pool(), own) is None
    assert refusal(selecting(os_label, "linux"), pool(), own)


@pytest.mark.parametrize(
    ("cores", "replicas", "verdict"),
    [(7, 1, "nowhere"), (8, 1, "scale-up"), (8, 3, "scale-up"), (15, 4, "too-few")],
)
def test_a_whole_instance_counts_against_the_limits(cores, replicas, verdict):
    limited = pool(expression(TYPE, "In", "m5.2xlarge"), spec={"limits": {"cpu": cores}})
    [result] = podplace.check([app("2", replicas)], [FULL, limited], namespace="shop").workloads
    assert result.verdict == verdict
