"""Label selectors as they are typed for `kubectl --selector`."""

import re
from typing import Final

from podplace.kube.formats import label_key_problem, label_value_problem
from podplace.kube.terms import Expression, Term
from podplace.results import InputError, Problem

_REQUIREMENT: Final = re.compile(
    r"\s*(?:!\s*(?P<absent>[^\s,=!()<>]+)|(?P<key>[^\s,=!()<>]+)"
    r"(?:\s*(?P<sign>==?|!=|[<>])\s*(?P<value>[^\s,=!()<>]*)"
    r"|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)\s*(?:,(?=.)|$)"
)
_OPERATORS: Final = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}
_OPERATORS_OF_NUMBERS: Final = {">": "Gt", "<": "Lt"}


def parse_selector(text: str) -> Term:
    """`pool=a,zone in (b,c),!spot`. Raises `InputError`."""
    term: list[Expression] = []
    position = 0
    while position < len(text) or not term:
        if not (parts := _REQUIREMENT.match(text, position)):
            advice = "write it as for kubectl, like pool=a, pool!=a or 'zone in (a,b)'"
            raise InputError(Problem(f"{text!r} is not a label selector: {advice}"))
        term.append(_expression(parts))
        position = parts.end()
    for each in term:
        problems = (label_key_problem(each.key), *map(label_value_problem, each.values))
        if problem := next(filter(None, problems), None):
            raise InputError(Problem(f"in the selector {text!r}, {problem}"))
    return tuple(term)


def _expression(parts: re.Match[str]) -> Expression:
    if parts["absent"]:
        return Expression(parts["absent"], "DoesNotExist")
    if not (operator := parts["sign"] or parts["word"]):
        return Expression(parts["key"], "Exists")
    values = [parts["value"]] if parts["sign"] else parts["values"].split(",")
    operator = (_OPERATORS | _OPERATORS_OF_NUMBERS)[operator]
    return Expression(parts["key"], operator, tuple(map(str.strip, values)))
