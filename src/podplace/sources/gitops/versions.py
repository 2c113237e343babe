"""Semantic versions, and ranges of them as Helm and Flux write those."""

import re
from typing import Final, TypeAlias

_NUMBER: Final = r"(\d{1,18}|[xX*])"
_VERSION: Final = rf"v?{_NUMBER}(?:\.{_NUMBER})?(?:\.{_NUMBER})?(?:-([\w.-]+))?(?:\+[\w.-]+)?"
_COMPARISON: Final = re.compile(rf"(!=|>=|=>|<=|=<|~>|[=><~^]?)\s*{_VERSION}")
_RELEASE: Final = ((2, 0, ""),)
"""Sorts after any pre-release."""

Order: TypeAlias = tuple[tuple[int, ...], tuple[tuple[int, int, str], ...]]


def _read(parts: tuple[str | None, ...]) -> tuple[list[int], Order]:
    """The numbers up to the first that is left open, and the lowest version that has them."""
    *numbers, suffix = parts
    given: list[int] = []
    for number in numbers:
        if not (number and number.isdigit()):
            break
        given.append(int(number))
    words = suffix.split(".") if suffix else ()
    early = tuple((0, int(each[:18]), "") if each.isdecimal() else (1, 0, each) for each in words)
    return given, ((*given, 0, 0, 0)[:3], early or _RELEASE)


def order_of(version: str) -> Order:
    match = re.fullmatch(_VERSION, version)
    return _read(match.groups())[1] if match else ((), ())


def is_exact(wanted: str) -> bool:
    match = re.fullmatch(_VERSION, wanted)
    return bool(match and len(_read(match.groups())[0]) == 3)


def satisfies(version: str, wanted: str) -> bool:
    """No range at all takes any version. Otherwise only one with a pre-release takes another."""
    if not wanted or version == wanted:
        return True
    own = order_of(version)
    for alternative in re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", wanted[:1000]).split("||"):
        found = [(each[1], *_read(each.groups()[1:])) for each in _COMPARISON.finditer(alternative)]
        takes_early = own[1] == _RELEASE or any(lowest[1] != _RELEASE for _, _, lowest in found)
        if own[0] and found and takes_early and all(_holds(own, *each) for each in found):
            return True
    return False


def _holds(own: Order, operator: str, given: list[int], lowest: Order) -> bool:
    def shares(count: int) -> bool:
        return list(own[0][:count]) == given[:count]

    is_equal = own == lowest if len(given) == 3 else shares(len(given))
    match operator:
        case "!=":
            return not is_equal
        case ">":
            return own > lowest and not is_equal
        case ">=" | "=>":
            return own >= lowest
        case "<":
            return own < lowest
        case "<=" | "=<":
            return own < lowest or is_equal
        case "~" | "~>":
            return own >= lowest and shares(min(len(given), 2))
        case "^":
            fixed = next((index + 1 for index, each in enumerate(given) if each), len(given))
            return own >= lowest and shares(fixed)
    return is_equal
