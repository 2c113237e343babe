"""AWX, Knative and OpenShift's descheduler: the pods that are easy to overlook."""

import pytest
import yaml

from podplace import load_policies, place
from tests.kinds.test_adapters import IN_POOL, POOL, SELECTOR, TOLERATIONS, placed, resource
from tests.support.objects import REQUIRED, expression, required

ZONES = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
SOURCES = {name: {"enabled": True} for name in ("ceph", "github", "gitlab", "rabbitmq", "redis")}


def missed(obj, **policy):
    findings = place(obj, load_policies(policy or POOL)).findings
    return [each.message for each in findings if each.code == "out-of-reach"]


def entries(kind, policy=POOL, **spec):
    workloads = placed(resource("operator.knative.dev", kind, **spec), **policy)["workloads"]
    assert len({each["name"] for each in workloads}) == len(workloads)
    return {each["name"]: each for each in workloads}


def test_awx_job_pods_and_metrics_cron_jobs_are_named():
    [jobs] = missed(resource("awx.ansible.com", "AWX"))
    assert "DEFAULT_EXECUTION_QUEUE_POD_SPEC_OVERRIDE" in jobs
    awx = resource("awx.ansible.com", "AWX", metrics_utility_enabled=True)
    others = missed(awx, **POOL, exclude=[{"names": ["automation-job-*"]}])
    assert len(others) == 2 and all("CronJob" in each for each in others)


def test_an_awx_restore_is_never_called_placed():
    restore = resource("awx.ansible.com", "AWXRestore")
    assert placed(restore, nodeSelector=SELECTOR) == {}
    assert "indents" in missed(restore, nodeSelector=SELECTOR)[0]


def test_a_mesh_ingress_is_spread_by_its_pods_label():
    spec = placed(resource("awx.ansible.com", "AWXMeshIngress"), topologySpreadConstraints=[ZONES])
    [constraint] = yaml.safe_load(spec["topology_spread_constraints"])
    assert constraint["labelSelector"] == {"matchLabels": {"app.kubernetes.io/name": "it"}}


@pytest.mark.parametrize("kind", ["AWX", "AWXMeshIngress"])
def test_a_term_that_awxs_crds_refuse_is_left_out(kind):
    term = {"topologyKey": "zone", "labelSelector": {}, "mismatchLabelKeys": ["tenant"]}
    policy = {"affinity": IN_POOL | {"podAntiAffinity": {REQUIRED: [term]}}}
    assert placed(resource("awx.ansible.com", kind), **policy)["affinity"] == IN_POOL
    assert "mismatchLabelKeys" in missed(resource("awx.ansible.com", kind), **policy)[0]


def test_a_workload_that_knative_only_names_keeps_what_it_ships_with():
    ssd, policy = required([expression("disk", "In", "ssd")]), POOL | {"avoidPools": ["a=b"]}
    found = entries(
        "KnativeEventing",
        policy,
        workloads=[
            {"name": "plain"},
            {"name": "own", "affinity": ssd},
            {"name": "kafka-controller"},
        ],
    )
    for name in ("plain", "kafka-controller"):
        assert found[name] == {"name": name, "nodeSelector": SELECTOR, "tolerations": TOLERATIONS}
    both = [expression("disk", "In", "ssd"), expression("a", "NotIn", "b")]
    assert found["own"]["affinity"] == required(both)


def test_a_known_knative_workload_that_the_resource_names_is_placed_whole():
    obj = resource("operator.knative.dev", "KnativeServing", workloads=[{"name": "activator"}])
    assert missed(obj, **POOL, avoidPools=["a=b"]) == []


def test_a_newer_knative_entry_does_not_hide_an_older_ones_selector():
    older = [{"name": "extra", "nodeSelector": {"a": "b"}}]
    obj = resource(
        "operator.knative.dev", "KnativeServing", deployments=older, workloads=[{"name": "extra"}]
    )
    spec = placed(obj)
    assert spec["deployments"][0]["nodeSelector"] == {"a": "b", **SELECTOR}
    assert spec["workloads"][0] == {"name": "extra", "tolerations": TOLERATIONS}


def test_knatives_version_decides_its_workloads():
    old, new = (
        entries("KnativeServing", version="1.10.2"),
        entries("KnativeServing", version="1.23"),
    )
    assert old.keys() - new.keys() == {"domain-mapping", "domainmapping-webhook"}
    assert new.keys() - old.keys() == {"cleanup-serving-"}
    for spec, count in (
        ({"version": "1.23.0"}, 0),
        ({"version": "1.24"}, 1),
        ({"additionalManifests": [{"URL": "/extra.yaml"}]}, 1),
    ):
        assert len(missed(resource("operator.knative.dev", "KnativeServing", **spec))) == count


def test_kourier_is_placed_where_openshift_would_choose_it():
    assert {"3scale-kourier-gateway", "net-istio-controller"} <= entries("KnativeServing").keys()
    istio = entries("KnativeServing", ingress={"istio": {"enabled": True}})
    assert "3scale-kourier-gateway" not in istio


@pytest.mark.parametrize("kind", ["KnativeServing", "KnativeEventing"])
def test_every_knative_workload_is_spread_by_labels_of_its_own(kind):
    found = entries(kind, POOL | {"topologySpreadConstraints": [ZONES]}, source=SOURCES)
    selectors = {
        str(each["topologySpreadConstraints"][-1]["labelSelector"]) for each in found.values()
    }
    assert len(selectors) == len(found)


def test_the_deschedulers_soft_tainter_is_named():
    profiles = ["KubeVirtRelieveAndMigrate"]
    assert len(missed(resource("operator.openshift.io", "KubeDescheduler", profiles=profiles))) == 2
