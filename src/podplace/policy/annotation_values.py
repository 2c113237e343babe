"""The text of the namespace annotations, read as Kubernetes' admission plugins read it."""

import json
from typing import Any, Final, NoReturn

from podplace.decoding import decode
from podplace.kube import schema
from podplace.kube.formats import label_key_problem, label_value_problem
from podplace.kube.tolerations import Toleration
from podplace.results import InputError, Object, Problem, describe_value

_SECONDS: Final = "tolerationSeconds"
_FIELDS: Final = {
    name.casefold(): name for name in ("key", "operator", "value", "effect", _SECONDS)
}
_EXAMPLE: Final = '[{"key": "dedicated", "operator": "Exists"}]'


class _Pairs(tuple[tuple[str, Any], ...]):
    """A JSON object with its keys in order, repeats included."""


def read_selector(text: str) -> dict[str, str]:
    """`k=v,k2=v2`. Of a repeated key, the last value counts."""
    selector = {}
    for pair in text.split(",") if text else ():
        key, *values = (part.strip() for part in pair.split("="))
        if len(values) != 1 or key.endswith("!"):
            _refuse(f"{pair[:80]!r} is not key=value: write pairs like pool=a,zone=b")
        if problem := label_key_problem(key) or label_value_problem(values[0]):
            _refuse(problem)
        selector[key] = values[0]
    return selector


def read_defaults(text: str) -> list[Object]:
    """The tolerations to add, less those that another of them makes redundant."""
    kept: dict[Toleration, Object] = {}
    for index, entry in enumerate(_read_entries(text)):
        if problems := _problems(entry):
            _refuse(f"toleration {index + 1} would make every pod invalid: {problems[0]}")
        kept.setdefault(Toleration.of(entry), entry)
    return [
        entry
        for own, entry in kept.items()
        if not any(other != own and other.covers(own) and other.outlasts(own) for other in kept)
    ]


def read_whitelist(text: str) -> list[Object] | None:
    """The tolerations to allow, or None for all.

    Nothing validates the entries upstream. There a field that does not apply is never read, and an
    entry that is wrong in another way allows nothing.
    """
    entries = _read_entries(text)
    for entry in entries:
        if entry.get("operator") == "Exists":
            entry.pop("value", None)
        if entry.get("effect") != "NoExecute":
            entry.pop(_SECONDS, None)
    return [entry for entry in entries if not _problems(entry)] if entries else None


def unread_fields(text: str) -> list[str]:
    """Names in a list of tolerations that mean nothing: misspellings, as a rule."""
    names = (name for item in _read_list(text) for name, _ in item or ())
    return [name for name in dict.fromkeys(names) if name.casefold() not in _FIELDS]


def _problems(entry: Object) -> list[Problem]:
    return decode(schema.Toleration, entry, lambda _: None)[1]


def _read_entries(text: str) -> list[Object]:
    """Go matches names in any case, and passes over nulls and names that it does not know."""
    entries: list[Object] = []
    for item in _read_list(text):
        entries.append(entry := {})
        for name, value in item or ():
            if (field := _FIELDS.get(name.casefold())) and value is not None:
                _require_type(field, value, len(entries))
                entry[field] = value
    return [{field: value for field, value in e.items() if value != ""} for e in entries]


def _require_type(field: str, value: Any, number: int) -> None:
    if field != _SECONDS and not isinstance(value, str):
        _refuse(f"{field} of toleration {number} must be text in quotes, not {_describe(value)}")
    if field == _SECONDS and not (type(value) is int and -(2**63) <= value < 2**63):
        _refuse(f"{field} of toleration {number} must be a whole number, not {_describe(value)}")


def _read_list(text: str) -> list[_Pairs | None]:
    try:
        items = json.loads(text or "[]", object_pairs_hook=_Pairs, parse_constant=int)
    except (ValueError, RecursionError) as error:
        reason = (
            f" ({error.msg}, at {error.pos})" if isinstance(error, json.JSONDecodeError) else ""
        )
        _refuse(f"this is not JSON{reason}: write a list like {_EXAMPLE}")
    if items is not None and not isinstance(items, list):
        _refuse(f"expected a list like {_EXAMPLE}, found {_describe(items)}")
    for item in items or ():
        if item is not None and not isinstance(item, _Pairs):
            _refuse(f"expected a list like {_EXAMPLE}, found {_describe(item)} in it")
    return items or []


def _describe(value: Any) -> str:
    return describe_value({} if isinstance(value, _Pairs) else value)


def _refuse(message: str) -> NoReturn:
    raise InputError(Problem(message))
