"""An object that takes its pods' placement from another is placed through that one, or named."""

import pytest

from tests.support.cli import as_yaml, podplace, write_yaml
from tests.support.objects import policy, workload
from tests.support.schemas import custom, passes_strict, render

ARGO, STRIMZI, TIGERA = "argoproj.io/v1alpha1", "kafka.strimzi.io/v1", "operator.tigera.io/v1"
STEP = {"templateRef": {"name": "base", "template": "build", "clusterScope": True}}


def named(name, obj, **metadata):
    return obj | {"metadata": {"name": name, **metadata}}


PAIRS = [
    (
        named("q", custom("KafkaNodePool", STRIMZI), labels={"strimzi.io/cluster": "base"}),
        named("base", custom("Kafka", STRIMZI, kafka={})),
    ),
    (
        custom("Rollout", ARGO, workloadRef={"kind": "Deployment", "name": "base"}),
        named("base", workload()),
    ),
    (
        custom("CronWorkflow", ARGO, workflowSpec={"workflowTemplateRef": {"name": "base"}}),
        named("base", custom("WorkflowTemplate", ARGO)),
    ),
    (
        named("q", custom("Workflow", ARGO, templates=[{"steps": [[STEP]]}]), namespace="ci"),
        named("base", custom("ClusterWorkflowTemplate", ARGO)),
    ),
    (custom("APIServer", TIGERA), named("default", custom("Installation", TIGERA))),
]


@pytest.mark.parametrize(("follower", "leader"), PAIRS, ids=[each["kind"] for each, _ in PAIRS])
def test_a_follower_is_named_unless_its_leader_is_placed_alike(follower, leader, tmp_path):
    follows = f"its pods follow {leader['kind']} {leader['metadata']['name']}"
    assert f"{follows}, not found in the input" in render(follower)[1]
    assert not passes_strict(follower)
    assert passes_strict(follower, leader)
    overrides = [{"match": {"names": ["q"]}, "pool": "a=c"}]
    path = write_yaml(tmp_path / "policy.yaml", policy(pool="a=b", overrides=overrides))
    said = podplace("render", "-p", path, stdin=as_yaml(follower, leader)).stderr
    assert f"{follows}, which the policy does not place alike" in said
    assert "matches no" not in said


def test_a_leader_in_another_namespace_does_not_count():
    rollout, deployment = PAIRS[1]
    assert not passes_strict(rollout, named("base", deployment, namespace="other"))


def test_a_follower_that_no_policy_would_change_gets_no_word():
    assert passes_strict(named("q", PAIRS[1][0], labels={"podplace.dev/skip": "true"}))
