"""The size of a patch, on which the API server's own cost depends."""

import base64
import json

import jsonpatch
import pytest

from podplace import load_policies, place
from podplace.admission.review import NamespaceView, read_review
from podplace.admission.reviewer import Phase, Reviewer
from tests.support.objects import pod, pod_spec_of, workload
from tests.support.webhook import review

OWN = {"tolerations": [{"key": "own", "futureField": 1}], "nodeSelector": {"own": "1"}}


@pytest.mark.parametrize("obj", [pod(**OWN), workload("DaemonSet", **OWN)], ids=["pod", "daemons"])
def test_a_large_placement_takes_few_operations_and_loses_nothing(obj):
    policies = load_policies(
        {
            "tolerations": [{"key": f"k{n}"} for n in range(500)],
            "nodeSelector": {f"k{n}": "1" for n in range(50)},
            "daemonSets": "Place",
        }
    )
    request = read_review(json.dumps(review(obj)).encode())
    answer = Reviewer(pytest.fail).review(Phase.MUTATE, request, NamespaceView(policies))
    patch = json.loads(base64.b64decode(json.loads(answer.encode("1"))["response"]["patch"]))
    assert len(patch) < 5
    assert pod_spec_of(jsonpatch.apply_patch(obj, patch)) == pod_spec_of(
        place(obj, policies).object
    )
