"""The laws of the merge. A case is made from bytes that Hypothesis draws, so it can shrink."""

import copy
import os

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from podplace.edits import apply_edits
from podplace.kube.keys import PLACEMENT_FIELDS
from tests.support import generate
from tests.support.merging import codes, merged, satisfies
from tests.support.objects import pod_spec_of, policy

CASES = int(os.environ.get("PODPLACE_CASES", 1500))
NODES = list(generate.every_node())
seeded = st.binary(min_size=600, max_size=600).map(generate.Choices)


@pytest.mark.parametrize("draw", [generate.any_case, generate.case_of_several_systems])
@settings(max_examples=CASES // 2)
@given(seeded)
def test_merging_twice_equals_merging_once(draw, rng):
    workload, policies = draw(rng)
    note((workload, policies))
    first = merged(workload, *policies)
    second = merged(apply_edits(workload, first.edits), *policies)
    assert second.edits == ()
    assert bool(second.denials) == bool(first.denials)


def _wanted_by(spec, name, labels):
    """What the shorthands are documented to mean."""
    pairs = [spec["pool"].split("=")] if "pool" in spec else []
    presets = set(spec.get("presets", ()))
    is_infra, is_master = generate.INFRA in labels, "node-role.kubernetes.io/master" in labels
    roles = {"infra": is_infra, "control-plane": is_master, "worker": not (is_infra or is_master)}
    return (
        satisfies(spec, name, labels)
        and all(labels.get(key) == value for key, value in pairs)
        and all(labels.get(k) != v for k, v in (p.split("=") for p in spec.get("avoidPools", ())))
        and all(labels.get(k) in values for k, values in spec.get("requiredNodeLabels", {}).items())
        and ("linux" not in presets or labels[generate.OS] == "linux")
        and (not presets & set(roles) or any(roles[role] for role in presets & set(roles)))
    )


@settings(max_examples=CASES // 5)
@given(seeded)
def test_a_node_satisfies_the_result_exactly_when_it_satisfies_both(rng):
    workload = generate.workload(rng, special=False)
    resource = generate.valid(lambda: policy(**generate.settings(rng, removes=False)))
    own = [node for node in NODES if satisfies(pod_spec_of(workload), *node)]
    both = [node for node in own if _wanted_by(resource["spec"], *node)]
    outcome = merged(workload, resource)
    result = [node for node in NODES if satisfies(outcome.spec, *node)]
    if both or not own:
        assert result == both
    else:  # No node satisfies both: that is a conflict, and the workload must not be stranded.
        assert "conflict-kept" in codes(outcome)
        assert result


@settings(max_examples=CASES // 5)
@given(seeded)
def test_override_always_ends_on_the_policys_nodes(rng):
    workload = generate.workload(rng, special=False)
    spec = generate.valid(lambda: policy(**generate.settings(rng)))["spec"]
    outcome = merged(workload, spec | {"onConflict": "Override"})
    result = [node for node in NODES if satisfies(outcome.spec, *node)]
    assert all(_wanted_by(spec, *node) for node in result)
    assert result or not any(satisfies(pod_spec_of(workload), *node) for node in NODES)


@settings(max_examples=CASES // 3)
@given(seeded)
def test_nothing_but_placement_changes_and_unknown_fields_survive(rng):
    workload, policies = generate.workload(rng), generate.policies(rng)
    spec = pod_spec_of(workload)
    workload["future"] = spec["future"] = {"a": [1]}
    spec.setdefault("affinity", {})["futureAffinity"] = {"b": 2}
    spec.setdefault("tolerations", []).append({"key": "own", "operator": "Gt", "future": 3})
    original = copy.deepcopy(workload)

    outcome = merged(workload, *policies)
    result = copy.deepcopy(apply_edits(workload, outcome.edits))

    assert workload == original
    assert pod_spec_of(result) == outcome.spec
    assert outcome.spec["affinity"]["futureAffinity"] == {"b": 2}
    assert spec["tolerations"][-1] in outcome.spec["tolerations"]
    for field in PLACEMENT_FIELDS:
        pod_spec_of(result).pop(field, None)
        pod_spec_of(original).pop(field, None)
    assert result == original


def _with_keys_shuffled(value, rng):
    if isinstance(value, dict):
        keys = rng.sample(list(value), len(value))
        return {key: _with_keys_shuffled(value[key], rng) for key in keys}
    return [_with_keys_shuffled(item, rng) for item in value] if isinstance(value, list) else value


@settings(max_examples=CASES // 3)
@given(seeded)
def test_the_order_of_policies_and_of_their_keys_does_not_matter(rng):
    workload, policies = generate.workload(rng), generate.policies(rng)
    shuffled = _with_keys_shuffled(rng.sample(policies, len(policies)), rng)
    one, other = merged(workload, *policies), merged(workload, *shuffled)
    assert repr(one.edits) == repr(other.edits)  # As text, since the order of keys shows there.
    assert one.findings == other.findings
