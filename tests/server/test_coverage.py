"""Which namespaces fail closed. Selectors are tested here, and CEL on the real API server."""

import pytest

from podplace.kube.keys import NAMESPACE_NAME_LABEL
from podplace.kube.terms import term_matches
from podplace.policy.context import SystemNamespaces
from podplace.policy.policy import read_policy
from podplace.server.coverage import MOST_REGIONS, fenced_regions
from tests.support.objects import expression

MANY = 3 * MOST_REGIONS


def cover(labels, **spec):
    matches = ({"namespaceSelector": {"matchLabels": each}} for each in labels)
    fences = [read_policy({"mode": "Enforce", "match": each, **spec}) for each in matches]
    return fenced_regions(fences, SystemNamespaces())


def fails_closed(coverage, labels):
    labels = {NAMESPACE_NAME_LABEL: "new", **labels}
    return any(term_matches(region.selector, labels) for region in coverage.regions)


def test_selectors_that_differ_in_one_value_are_joined_exactly():
    labels = [{"team": f"t{n}", "stage": ("dev", "prod")[n % 2]} for n in range(MANY)]
    coverage = cover(labels, exclude=[{"namespaceSelector": {"matchLabels": {"free": "yes"}}}])
    assert (coverage.is_exact, len(coverage.regions)) == (True, 2)
    assert all(fails_closed(coverage, each) for each in labels)
    for outside in ({"stage": "prod"}, {"team": "other"}, {"free": "yes"}):
        assert not fails_closed(coverage, labels[0] | outside)


@pytest.mark.parametrize(
    ("labels", "takes_everything"),
    [
        ([{"team": f"t{n}", "site": f"s{n}"} for n in range(MANY)], False),
        ([{f"team-{n}": "yes"} for n in range(MANY)], True),
    ],
)
def test_past_the_limit_more_is_covered_and_never_less(labels, takes_everything):
    coverage = cover(labels)
    assert (coverage.is_exact, len(coverage.regions)) == (False, 1)
    assert all(fails_closed(coverage, each) for each in labels)
    assert fails_closed(coverage, {}) == takes_everything


def test_a_fence_with_too_many_exclusions_still_covers_a_new_namespace():
    pairs = ([expression(f"{side}{n}", "Exists") for side in "ab"] for n in range(8))
    exclude = [{"namespaceSelector": {"matchExpressions": pair}} for pair in pairs]
    coverage = cover([{"team": "a"}], exclude=exclude)
    assert not coverage.is_exact
    assert fails_closed(coverage, {"team": "a"})
    assert not fails_closed(coverage, {"team": "b"})
