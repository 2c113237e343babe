"""Undo what the merge did to a placement that its owner may have edited since."""

from collections.abc import Hashable
from typing import Any

from podplace.kube.terms import TERM_PARTS
from podplace.results import Object


def revert(before: Any, after: Any, current: Any, field: str = "") -> Any:
    """`current`, less the change from `before` to `after`. None is an absent value."""
    if _form(current) == _form(after):
        return before
    if _form(current) == _form(before) or not isinstance(current, type(after)):
        return current
    if isinstance(current, dict):
        before = before or {}
        values = {k: revert(before.get(k), after.get(k), v, k) for k, v in current.items()}
        return {key: value for key, value in values.items() if value is not None} or None
    if field == "nodeSelectorTerms":
        return _revert_terms(before or [], after, current) or None
    if isinstance(current, list):
        added = set(map(_form, after)).difference(map(_form, before or ()))
        return [item for item in current if _form(item) not in added] or None
    return current


def _revert_terms(before: list[Object], after: list[Object], current: list[Object]) -> list[Object]:
    """Each term of `after` is one of `before` with expressions added; take those out again."""
    owns = [_expressions(term) for term in before]
    merged = [_expressions(term) for term in after]
    reverted: dict[Hashable, Object] = {}
    for term in current:
        has = _expressions(term)
        if has and has not in owns:
            grown = _closest(has, merged)
            added = grown - _closest(grown, owns)
            if added <= has:
                parts = {
                    part: [e for e in term.get(part) or () if _form(e) not in added]
                    for part, _ in TERM_PARTS
                }
                if not (term := {part: kept for part, kept in parts.items() if kept}):
                    continue
        reverted.setdefault(_form(term), term)
    return list(reverted.values())


def _expressions(term: Object) -> set[Hashable]:
    return {_form(e) for part, _ in TERM_PARTS for e in (term or {}).get(part) or ()}


def _closest(term: set[Hashable], others: list[set[Hashable]]) -> set[Hashable]:
    return max(others, key=lambda other: (other <= term, len(other & term)), default=set())


def _form(value: Any) -> Hashable:
    """Equal for values that the API server stores alike: it drops empty lists and texts."""
    if isinstance(value, list):
        return tuple(map(_form, value))
    if isinstance(value, dict):
        return frozenset(
            (key, _form(item))
            for key, item in value.items()
            if item not in (None, []) and not (item == "" and key in ("key", "value", "effect"))
        )
    scalar: Hashable = value
    return scalar
