"""How far a Deployment's rolling update goes above and below its replicas."""

import re
from typing import Final, NamedTuple

from podplace.kube.terms import as_text
from podplace.results import InputError, Object, Problem, describe_value

_AMOUNT: Final = re.compile(r"([0-9]{1,9})(%?)")


class Rollout(NamedTuple):
    surge: int
    unavailable: int


def read_rollout(spec: Object, replicas: int) -> Rollout:
    """Percentages round toward more pods. Errors have paths that start at the Deployment."""
    strategy = spec.get("strategy") or {}
    if strategy.get("type") == "Recreate":
        return Rollout(0, replicas)
    rolling = strategy.get("rollingUpdate") or {}
    surge, unavailable = (_hundredths(rolling, f, replicas) for f in ("maxSurge", "maxUnavailable"))
    return Rollout(-(-surge // 100), unavailable // 100)


def _hundredths(rolling: Object, field: str, replicas: int) -> int:
    value = "25%" if rolling.get(field) is None else rolling[field]
    if not (amount := _AMOUNT.fullmatch(as_text(value))):
        message = f"expected a number or a percentage, found {describe_value(value)}"
        raise InputError(Problem(message, ("spec", "strategy", "rollingUpdate", field)))
    return int(amount[1]) * (replicas if amount[2] else 100)
