"""The one merge: (workload, policies, context) to edits and findings. No I/O."""

from podplace.merge.draft import Decision, DecisionStatus, Outcome
from podplace.merge.fence import check_fence, check_rules
from podplace.merge.steps import merge, merge_rules

__all__ = [
    "Decision",
    "DecisionStatus",
    "Outcome",
    "check_fence",
    "check_rules",
    "merge",
    "merge_rules",
]
