import json

import pytest

from podplace import load_policies
from podplace.admission.review import NamespaceView, read_review
from podplace.admission.reviewer import Phase, Reviewer
from tests.support.objects import workload
from tests.support.webhook import review


@pytest.mark.parametrize("spec", [[1], {"template": [1]}, {"template": {"metadata": "a"}}])
def test_a_daemon_set_of_the_wrong_shape_gets_the_cause_and_is_no_crash(spec):
    request = read_review(json.dumps(review(workload("DaemonSet") | {"spec": spec})).encode())
    view = NamespaceView(load_policies({"pool": "a=b"}))
    answer = Reviewer(pytest.fail).review(Phase.MUTATE, request, view)
    assert b"expected a mapping" in answer.fields
