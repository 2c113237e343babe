"""Resource quantities, held as whole thousandths."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import Any, Final, TypeAlias

from podplace.results import FieldPath, InputError, Object, Problem, describe_value

Resources: TypeAlias = dict[str, int]
ONE: Final = 1000

_QUANTITY: Final = re.compile(
    r"(\+?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40}))(?:([KMGTPE]i|[numkMGTPE])|([eE][+-]?[0-9]{1,2}))?"
)
_BINARY: Final = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)}
_DECIMAL: Final = {
    prefix: Fraction(1000) ** power for power, prefix in enumerate("num kMGTPE", start=-3)
}


@lru_cache(maxsize=16384)
def _parse(text: str) -> int | None:
    if not (parts := _QUANTITY.fullmatch(text.strip())):
        return None
    number, suffix, exponent = parts.groups("")
    scale = _BINARY.get(suffix) or _DECIMAL.get(suffix, 1)
    return math.ceil(Fraction(number + exponent) * scale * ONE)


def read_resources(quantities: Object | None, path: FieldPath) -> Resources:
    """A mapping such as `requests`. The API server reads a null quantity as zero."""
    resources = {}
    for name, value in (quantities or {}).items():
        amount = 0 if value is None else _parse(str(value))
        if amount is None:
            raise InputError(Problem(_not_a_quantity(value), (*path, name)))
        resources[name] = amount
    return resources


def _not_a_quantity(value: Any) -> str:
    return f"expected a quantity such as 500m, 2 or 4Gi, found {describe_value(value)}"


def round_up(resources: Resources) -> Resources:
    """The scheduler counts CPU in thousandths, and everything else in whole units."""
    return {
        name: amount if name == "cpu" else -(-amount // ONE) * ONE
        for name, amount in resources.items()
    }


def format_quantity(name: str, amount: int) -> str:
    if amount % ONE:
        return f"{amount}m"
    units = amount // ONE
    if name in ("memory", "ephemeral-storage") or name.startswith("hugepages-"):
        for suffix, scale in reversed(_BINARY.items()):
            if units >= scale:
                return f"{round(units / scale, 2):g}{suffix}"
    return str(units)
