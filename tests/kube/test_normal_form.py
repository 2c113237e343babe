import pytest

from podplace.kube.normal_form import normal_form
from tests.support.objects import PREFERRED, expression, required

A, B = {"key": "a"}, {"key": "b"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (expression("a", "In", "1", "2"), expression("a", "In", "2", "1")),
        ({"key": "a", "value": "", "values": [], "effect": None}, A),
        ({"affinity": {"nodeAffinity": {}}, "nodeSelector": {}}, {}),
        ({"labelSelector": {"matchLabels": {}}}, {"labelSelector": {}}),
    ],
)
def test_spelling_does_not_count(one, other):
    assert normal_form(one) == normal_form(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"labelSelector": {}}, {}),
        ({"namespaceSelector": {}}, {"namespaceSelector": None}),
        ({"nodeSelector": {"value": ""}}, {}),
        ({"tolerationSeconds": 0}, {}),
        ({"tolerations": [A, B]}, {"tolerations": [B, A]}),
        ({PREFERRED: [A, A]}, {PREFERRED: [A]}),
        (required([]), {}),
    ],
)
def test_meaning_counts(one, other):
    assert normal_form(one) != normal_form(other)
