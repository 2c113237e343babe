"""How much a cluster's admission takes of the PlacementPolicies, which tenants write.

Files and ClusterPlacementPolicies have no such limits, so no limit can take a fence out of force.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any, Final

import msgspec

from podplace.policy.model import PolicyFields
from podplace.results import Problem

MAX_POLICY_BYTES: Final = 64 * 1024
MAX_NAMESPACE_BYTES: Final = 128 * 1024
MAX_NAMESPACE_POLICIES: Final = 100

TOO_LARGE: Final = Problem(
    f"it is over the limit of {MAX_POLICY_BYTES // 1024} KiB for a PlacementPolicy, counted as "
    "JSON, with what each override inherits: shorten it, or make it a ClusterPlacementPolicy"
)


def size_of(spec: Any) -> int:
    """The length of a spec as JSON, plus that of the fields that each override inherits."""
    size = len(msgspec.json.encode(spec))
    overrides = spec.get("overrides") if isinstance(spec, dict) else None
    if size <= MAX_POLICY_BYTES and isinstance(overrides, list):
        replaced = Counter(key for each in overrides if isinstance(each, dict) for key in each)
        for field in spec.keys() & PolicyFields.__struct_encode_fields__:
            size += len(msgspec.json.encode(spec[field])) * (len(overrides) - replaced[field])
    return size


def limit_problem(size: int, others: Collection[int]) -> Problem | None:
    """Why a policy cannot be in force beside the `others` of its namespace, given all by size."""
    if size > MAX_POLICY_BYTES:
        return TOO_LARGE
    if len(others) >= MAX_NAMESPACE_POLICIES:
        limit = f"{MAX_NAMESPACE_POLICIES} PlacementPolicies"
    elif size + sum(others) > MAX_NAMESPACE_BYTES:
        limit = f"{MAX_NAMESPACE_BYTES // 1024} KiB of PlacementPolicies"
    else:
        return None
    return Problem(f"it takes its namespace over the limit of {limit}: delete or shorten others")
