"""The annotations of PodNodeSelector, PodTolerationRestriction and OpenShift, as a fence.

Their text is read as those admission plugins read it, quirks included.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, Final, NoReturn

from msgspec.structs import replace

from podplace.decoding import decode
from podplace.kube import schema
from podplace.kube.formats import label_key_problem, label_value_problem
from podplace.kube.tolerations import Toleration
from podplace.policy.policy import Policy, read_policy
from podplace.results import InputError, Object, Problem, describe_value

NODE_SELECTOR: Final = "scheduler.alpha.kubernetes.io/node-selector"
PROJECT_SELECTOR: Final = "openshift.io/node-selector"
DEFAULT_TOLERATIONS: Final = "scheduler.alpha.kubernetes.io/defaultTolerations"
WHITELIST: Final = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"

_FIELDS: Final[dict[str, tuple[str, Callable[[str], Any]]]] = {
    NODE_SELECTOR: ("nodeSelector", lambda text: _read_selector(text) or None),
    PROJECT_SELECTOR: ("nodeSelector", lambda text: _read_selector(text.strip()) or None),
    DEFAULT_TOLERATIONS: ("tolerations", lambda text: _read_defaults(text) or None),
    WHITELIST: ("allowedTolerations", lambda text: _read_whitelist(text)),
}
_SECONDS: Final = "tolerationSeconds"
_TOLERATION_FIELDS: Final = {
    name.casefold(): name for name in ("key", "operator", "value", "effect", _SECONDS)
}
_EXAMPLE: Final = '[{"key": "dedicated", "operator": "Exists"}]'


def compile_annotations(namespace: Object) -> Policy | None:
    """The fence that a Namespace asks for, if any. An InputError says what is malformed.

    Its name has a colon, so that no stored policy can have the same.
    """
    if not (fields := read_annotations(namespace)):
        return None
    name = namespace["metadata"]["name"]
    policy = read_policy(fence([name], fields), f"annotations:{name}")
    rule = replace(policy.rule, tolerations_are_defaults=True)
    return replace(policy, rule=rule, is_from_annotations=True)


def fence(namespaces: list[str], fields: Object) -> Object:
    return {"match": {"namespaces": namespaces}, "mode": "Enforce", **fields}


def read_annotations(namespace: Object) -> Object:
    """The fields of a policy that say what the annotations do."""
    metadata = namespace["metadata"]
    annotations: Mapping[str, Any] = metadata.get("annotations") or {}
    fields: Object = {}
    problems = []
    for key, (field, read) in _FIELDS.items():
        # OpenShift stands aside where Kubernetes' annotation is there, even if that is empty.
        if key not in annotations or (key == PROJECT_SELECTOR and NODE_SELECTOR in annotations):
            continue
        try:
            if (value := read(_text(annotations[key]))) is not None:
                fields[field] = value
        except InputError as error:
            message = f"in namespace {metadata['name']}, {error}"
            problems.append(Problem(message, ("metadata", "annotations", key)))
    if problems:
        raise InputError(*problems)
    return fields


def misspellings(namespace: Object) -> list[str]:
    """A warning for each field in the namespace's tolerations that Kubernetes ignores.

    It matters because a toleration whose `key` is misspelt covers all keys. The annotations must
    be well formed.
    """
    metadata = namespace["metadata"]
    return [
        f"in namespace {metadata['name']}, {key} has the field {name!r}, which Kubernetes ignores"
        for key in (DEFAULT_TOLERATIONS, WHITELIST)
        for name in _unread_fields(_text(metadata["annotations"].get(key)))
    ]


def _text(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        message = f"an annotation is text, but this is {describe_value(value)}: put it in quotes"
        raise InputError(Problem(message))
    return value or ""


class _Pairs(tuple[tuple[str, Any], ...]):
    """A JSON object with its keys in order, repeats included."""


def _read_selector(text: str) -> dict[str, str]:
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


def _read_defaults(text: str) -> list[Object]:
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


def _read_whitelist(text: str) -> list[Object] | None:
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


def _unread_fields(text: str) -> list[str]:
    """Names in a list of tolerations that mean nothing: misspellings, as a rule."""
    names = (name for item in _read_list(text) for name, _ in item or ())
    return [name for name in dict.fromkeys(names) if name.casefold() not in _TOLERATION_FIELDS]


def _problems(entry: Object) -> list[Problem]:
    return decode(schema.PolicyToleration, entry, lambda _: None)[1]


def _read_entries(text: str) -> list[Object]:
    """Go matches names in any case, and passes over nulls and names that it does not know."""
    entries: list[Object] = []
    for item in _read_list(text):
        entries.append(entry := {})
        for name, value in item or ():
            if (field := _TOLERATION_FIELDS.get(name.casefold())) and value is not None:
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
