import copy
import json
import random

import pytest
import yaml

from podplace import load_policies
from podplace.admission.review import NamespaceView, read_review
from podplace.admission.reviewer import Phase, Reviewer
from podplace.merge.record import own_template, with_record
from tests.support import generate
from tests.support.cli import ROOT
from tests.support.merging import merged
from tests.support.objects import expression, policy, required, template_of, workload
from tests.support.webhook import review

STORED = yaml.safe_load((ROOT / "tests/stored/v1/daemon-set-templates.yaml").read_text())
WEBHOOKS, EXPORTS = "podplace.dev/admission-record", "record.podplace.dev/podplace"


def agent_with(template):
    return workload("DaemonSet") | {"spec": {"template": template}}


def mutate(template, stored, spec):
    request = review(agent_with(template), stored and agent_with(stored))
    view = NamespaceView(load_policies(spec))
    answer = Reviewer(pytest.fail).review(
        Phase.MUTATE, read_review(json.dumps(request).encode()), view
    )
    return answer.result, [code for _, code in answer.codes]


def test_taking_out_what_was_recorded_gives_the_owners_template_back():
    rng = random.Random(6)
    for _ in range(500):
        agent = generate.workload(rng, "DaemonSet")
        outcome = merged(agent, *generate.policies(rng))
        assert own_template(with_record(template_of(agent), outcome)) == template_of(agent)


def test_what_the_owner_added_since_stays():
    own, added = expression("a", "Exists"), {"key": "mine", "operator": "Exists"}
    agent = workload("DaemonSet", affinity=required([own]))
    spec = {"pool": "p=1", "avoidPools": ["q=1"], "daemonSets": "Place"}
    template = with_record(template_of(agent), merged(agent, spec))
    template["spec"]["tolerations"].append(added)
    template["spec"]["nodeSelector"]["disk"] = "ssd"
    expected = template_of(agent)["spec"] | {
        "tolerations": [added],
        "nodeSelector": {"disk": "ssd"},
    }
    assert own_template(template)["spec"] == expected


@pytest.mark.parametrize("route", ["webhook", "export"])
def test_the_records_of_the_last_release_are_undone(route):
    assert STORED[route]["spec"] != STORED["own"]["spec"]
    assert own_template(STORED[route]) == STORED["own"]


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_records_on_top_of_each_other_are_undone_from_the_top(names):
    own = template = template_of(workload("DaemonSet", nodeSelector={"p": "own"}))
    for name in names:
        spec = {"pool": f"p={name}", "daemonSets": "Place", "onConflict": "Override"}
        template = with_record(template, merged(agent_with(template), spec))
        annotations = template["metadata"]["annotations"]
        annotations[f"record.podplace.dev/{name}"] = annotations.pop(WEBHOOKS)
    assert own_template(template) == own


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "\n" * 7,
        "a\n\n\n\n\n\n",
        "\n\n- a\n\n\n\n",
        "\n\n\n\na||||x\n\n",
        "\n\n\n\n\n\nother {}",
        "\n\n\n\n\n\npodAffinity.requiredDuringSchedulingIgnoredDuringExecution [1]",
        '{"before": {}, "after": {"tolerations": [{"x": ' + "[" * 900 + "]" * 900 + "}]}}",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_a_record_that_cannot_be_read_undoes_nothing(text):
    template = copy.deepcopy(STORED["export"])
    template["metadata"]["annotations"][EXPORTS] = text
    assert own_template(template)["spec"] == template["spec"]


@pytest.mark.parametrize("spec", [{"match": {"names": ["other"]}}, {"mode": "Warn"}])
def test_the_webhook_leaves_an_exports_work_on_a_daemon_set_that_it_does_not_place(spec):
    assert mutate(STORED["export"], None, {"pool": "p=new", **spec})[0] == "unchanged"
    assert mutate(STORED["webhook"], None, {"pool": "p=new", **spec})[0] == "patched"


def test_an_empty_field_in_an_unchanged_manifest_starts_no_rollout():
    own = template_of(workload("DaemonSet", affinity={"nodeAffinity": {}}))
    old = {"avoidPools": ["p=old"], "daemonSets": "Place"}
    stored = with_record(own, merged(agent_with(own), old))
    assert mutate(own, stored, old)[1] == []
    assert mutate(own, stored, old | {"avoidPools": ["p=new"]})[1] == ["placement-kept"]


def test_an_edit_that_only_reorders_values_is_not_taken_for_the_same_manifest():
    old, new = (
        template_of(workload("DaemonSet", affinity=required([expression("a", "In", *values)])))
        for values in ("12", "21")
    )
    spec = {"pool": "p=1"}
    stored = with_record(old, merged(agent_with(old), spec))
    assert mutate(new, stored, {"pool": "p=2"})[1] == []


@pytest.mark.parametrize(("name", "codes"), [("old", []), ("other", ["export-kept"])])
def test_the_webhook_takes_over_from_an_export_only_under_the_same_policy_names(name, codes):
    assert mutate(STORED["export"], None, policy(name, pool="q=new"))[1] == codes


def test_a_webhook_with_nothing_to_add_still_leaves_its_name_for_the_next_rollout():
    same = policy("other", tolerations=[{"key": "p", "value": "old"}])
    assert mutate(STORED["export"], None, same) == ("patched", ["export-kept"])
