"""Node selector terms: a term is expressions that must all hold."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Final, TypeAlias

from msgspec import Struct

from podplace.results import Object

_INT64: Final = re.compile(r"([+-]?)0*([0-9]{1,19})")


def parse_integer(text: str) -> int | None:
    """The number that `Gt` and `Lt` see in a text, if it is one."""
    if (parts := _INT64.fullmatch(text)) and -(2**63) <= int(parts[1] + parts[2]) < 2**63:
        return int(parts[1] + parts[2])
    return None


class Expression(Struct, frozen=True, cache_hash=True, gc=False):
    """A requirement on one label or, with `is_field`, on the node's name."""

    key: str
    operator: str
    values: tuple[str, ...] = ()
    is_field: bool = False

    def accepts(self, value: str | None) -> bool:
        """Whether it holds for this value; None is an absent label. If malformed, it never does."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return bool(self.values) and value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                number, bound = parse_integer(value), parse_integer(self.values[0])
                if number is not None and bound is not None:
                    return number > bound if self.operator == "Gt" else number < bound
        return False

    def matches(self, labels: Mapping[str, str], name: str = "") -> bool:
        return self.accepts(name if self.is_field else labels.get(self.key))

    def to_object(self) -> Object:
        values = {"values": list(self.values)} if self.values else {}
        return {"key": self.key, "operator": self.operator, **values}

    def __str__(self) -> str:
        """In the spelling of `kubectl get nodes --selector`."""
        match self.operator, self.values:
            case "In", ():
                return "(an empty term)"
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case "In" | "NotIn" | "Gt" | "Lt", (value,):
                sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator]
                return f"{self.key}{sign}{value}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


Term: TypeAlias = tuple[Expression, ...]
"""With no expressions it always holds, unlike an empty term in a pod, which is read as NEVER."""

NEVER: Final = Expression("", "In")
TERM_PARTS: Final = (("matchExpressions", False), ("matchFields", True))


def as_text(value: Any) -> str:
    """A label value as its author meant it, even if it lacks the quotes that Kubernetes needs."""
    if isinstance(value, str):
        return value
    return "" if value is None else str(value).lower()


def read_expression(expression: Object, is_field: bool = False) -> Expression:
    return Expression(
        as_text(expression.get("key")),
        as_text(expression.get("operator")),
        tuple(map(as_text, expression.get("values") or ())),
        is_field,
    )


def read_term(term: Object | None) -> Term:
    expressions = [
        read_expression(expression or {}, is_field)
        for part, is_field in TERM_PARTS
        for expression in (term or {}).get(part) or ()
    ]
    return tuple(expressions) or (NEVER,)


def read_labels(labels: Mapping[str, Any] | None) -> Term:
    """A `nodeSelector` or `matchLabels` as a term."""
    if not labels:
        return ()
    return tuple([Expression(key, "In", (as_text(value),)) for key, value in labels.items()])


def extend_term(term: Object, expressions: Iterable[Expression]) -> Object:
    """A pod's term with more expressions."""
    extended = dict(term)
    for expression in expressions:
        part = "matchFields" if expression.is_field else "matchExpressions"
        extended[part] = [*(extended.get(part) or ()), expression.to_object()]
    return extended


def term_matches(term: Term, labels: Mapping[str, str], name: str = "") -> bool:
    return all(expression.matches(labels, name) for expression in term)


def describe_terms(terms: Iterable[Term]) -> str:
    texts = [", ".join(map(str, term)) for term in dict.fromkeys(terms)]
    return texts[0] if len(texts) == 1 else " or ".join(f"({text})" for text in texts)


def read_label_selector(selector: Object | None) -> Term:
    """The selector as a term. An absent selector picks nothing, and an empty one everything."""
    if not isinstance(selector, dict):
        return (NEVER,)
    expressions = selector.get("matchExpressions") or ()
    return read_labels(selector.get("matchLabels")) + tuple(
        read_expression(expression or {}) for expression in expressions
    )
