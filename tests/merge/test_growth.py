"""Cost is counted in calls and in bytes, which no load on the machine can change."""

import sys
import tracemalloc

import pytest

from podplace.policy.policy import read_policy
from tests.support.merging import merged
from tests.support.objects import pod, policy

SHAPES = {
    "keys": lambda n: {"key": f"k{n}"},
    "values of one key": lambda n: {"key": "k", "value": f"v{n}"},
    "seconds": lambda n: {"key": f"k{n}", "effect": "NoExecute", "tolerationSeconds": n},
}


def calls(job):
    count = 0

    def on_event(*_):
        nonlocal count
        count += 1

    sys.setprofile(on_event)
    try:
        job()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_the_merge_is_linear_in_tolerations(shape):
    def cost(count):
        given, own = ([shape(n) for n in range(start, start + count)] for start in (0, count // 2))
        fence = policy(mode="Enforce", tolerations=given, allowedTolerations=own)
        return calls(lambda: merged(pod(tolerations=own), fence))

    cost(2)
    assert cost(400) < 11 * cost(40)


def test_overrides_share_the_tolerations_that_they_inherit():
    def cost(count):
        tolerations = [{"key": f"k{n}"} for n in range(count)]
        overrides = [{"match": {"names": [f"n{n}"]}} for n in range(count)]
        tracemalloc.start()
        read_policy({"tolerations": tolerations, "overrides": overrides})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    cost(2)
    assert cost(300) < 15 * cost(30)
