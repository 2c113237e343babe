"""The annotations of PodNodeSelector, PodTolerationRestriction and OpenShift, as a fence."""

from collections.abc import Callable, Mapping
from typing import Any, Final

from msgspec.structs import replace

from podplace.policy.annotation_values import (
    read_defaults,
    read_selector,
    read_whitelist,
    unread_fields,
)
from podplace.policy.policy import Policy, read_policy
from podplace.results import InputError, Object, Problem, describe_value

NODE_SELECTOR: Final = "scheduler.alpha.kubernetes.io/node-selector"
PROJECT_SELECTOR: Final = "openshift.io/node-selector"
DEFAULT_TOLERATIONS: Final = "scheduler.alpha.kubernetes.io/defaultTolerations"
WHITELIST: Final = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"

_FIELDS: Final[dict[str, tuple[str, Callable[[str], Any]]]] = {
    NODE_SELECTOR: ("nodeSelector", lambda text: read_selector(text) or None),
    PROJECT_SELECTOR: ("nodeSelector", lambda text: read_selector(text.strip()) or None),
    DEFAULT_TOLERATIONS: ("tolerations", lambda text: read_defaults(text) or None),
    WHITELIST: ("allowedTolerations", read_whitelist),
}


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
    """Of annotations that are well formed. A toleration whose `key` is misspelt covers all keys."""
    metadata = namespace["metadata"]
    return [
        f"in namespace {metadata['name']}, {key} has the field {name!r}, which Kubernetes ignores"
        for key in (DEFAULT_TOLERATIONS, WHITELIST)
        for name in unread_fields(_text(metadata["annotations"].get(key)))
    ]


def _text(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        message = f"an annotation is text, but this is {describe_value(value)}: put it in quotes"
        raise InputError(Problem(message))
    return value or ""
