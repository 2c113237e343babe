"""Policies from files and from command-line flags, with all their problems reported together."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, Final

import msgspec

from podplace.documents import Document, Source, parse
from podplace.kube.readability import group_of
from podplace.policy import model
from podplace.policy.policy import Policy, read_policy
from podplace.results import FieldPath, InputError, Location, Object, Problem

_LIST_KINDS = ("List", f"{model.CLUSTER_KIND}List", f"{model.NAMESPACED_KIND}List")
_FLAGS_NAME: Final = "command-line"
# The highest there is. At equal priority, a file would outrank the flags or not by its name alone.
_FLAGS_PRIORITY: Final = 2**31 - 1
_FLAGS: Final = {
    "pool": "--pool",
    "presets": "--preset",
    "nodeSelector": "--node-selector",
    "tolerations": "--toleration",
}


def load_policies(sources: Sequence[Source], default_namespace: str | None = None) -> list[Policy]:
    policies: list[Policy] = []
    problems: list[Problem] = []
    for source, default_name in zip(sources, _default_names(sources), strict=True):
        try:
            documents = parse(source)
            entries = [(d, path, data) for d in documents for path, data in _entries(d.data)]
        except InputError as error:
            problems += error.problems
            continue
        if not entries:
            problems.append(Problem("holds no policy", location=Location(source.name)))
        for document in documents:
            problems += (
                Problem("is given twice, and only the last would count: keep one", path, location)
                for path, location in document.duplicate_keys()
            )
        for number, (document, path, data) in enumerate(entries, start=1):
            name = default_name if len(entries) == 1 else f"{default_name}-{number}"
            try:
                policies.append(load_policy(document, path, data, name, default_namespace))
            except InputError as error:
                problems += error.problems
    problems += _repeated_names(policies)
    if problems:
        raise InputError(*sorted(problems, key=lambda problem: problem.location or Location("")))
    return policies


def load_policy(
    document: Document, path: FieldPath, data: Any, name: str, namespace: str | None
) -> Policy:
    """The policy in `data`, which is at `path` in the document."""
    kind = data.get("kind") if isinstance(data, dict) else None
    if (
        isinstance(kind, str)
        and "Placement" not in kind
        and "podplace" not in str(data.get("apiVersion"))
    ):
        message = f"is a {kind}, not a {model.CLUSTER_KIND} or {model.NAMESPACED_KIND}"
        raise InputError(Problem(message, location=document.locate((*path, "kind"))))
    try:
        policy = read_policy(data, name, namespace, lambda field: document.raw((*path, *field)))
    except InputError as error:
        raise error.located(document.locate, path) from None
    return msgspec.structs.replace(policy, location=document.locate(path))


def policies_in(documents: Sequence[Document], namespace: str | None) -> Iterator[Policy]:
    """The policy resources among other manifests."""
    for each in filter(is_policy, documents):
        yield load_policy(each, (), each.data, "policy", namespace)


def is_policy(document: Document) -> bool:
    kinds = (model.CLUSTER_KIND, model.NAMESPACED_KIND)
    return document.kind in kinds and group_of(document.api_version) == model.GROUP


def _entries(data: Any) -> list[tuple[FieldPath, Any]]:
    if isinstance(data, dict) and data.get("kind") in _LIST_KINDS:
        items = data.get("items") or []
        if isinstance(items, list):
            return [(("items", index), item) for index, item in enumerate(items)]
    return [((), data)]


def _default_names(sources: Sequence[Source]) -> list[str]:
    """A policy without a name takes its file's, or the whole path where files share one."""
    stems = [PurePath(source.name).stem.strip("<>") for source in sources]
    counts = Counter(stems)
    return [stem if counts[stem] == 1 else s.name for stem, s in zip(stems, sources, strict=True)]


def _repeated_names(policies: Iterable[Policy]) -> Iterator[Problem]:
    first: dict[str, Policy] = {}
    for policy in policies:
        if (other := first.setdefault(policy.id, policy)) is not policy:
            message = f"a policy named {policy.id} is also at {other.location}: rename one"
            yield Problem(message, location=policy.location)


def policy_from_flags(
    pools: Sequence[str] = (),
    presets: Sequence[str] = (),
    node_selectors: Sequence[str] = (),
    tolerations: Sequence[str] = (),
) -> Policy:
    problems = []
    if len(set(pools)) > 1 or "" in pools:
        problems.append(Problem("--pool: give one pool, as key=value"))
    selector: dict[str, str] = {}
    for pair in _split(node_selectors):
        key, equals, value = pair.partition("=")
        if not equals:
            problems.append(Problem(f"--node-selector: write {pair!r} as key=value"))
        elif selector.setdefault(key, value) != value:
            message = f"--node-selector: {key} cannot be both {selector[key]!r} and {value!r}"
            problems.append(Problem(message))
    spec = {
        "priority": _FLAGS_PRIORITY,
        "pool": pools[0] if pools else None,
        "presets": _split(presets),
        "nodeSelector": selector,
        "tolerations": [_toleration(text) for text in _split(tolerations)],
    }
    try:
        policy = read_policy({field: value for field, value in spec.items() if value}, _FLAGS_NAME)
    except InputError as error:
        problems += (Problem(f"{_FLAGS[str(p.path[0])]}: {p.message}") for p in error.problems)
    if problems:
        raise InputError(*problems)
    return policy


def _split(arguments: Sequence[str]) -> list[str]:
    return [part.strip() for argument in arguments for part in argument.split(",")]


def _toleration(text: str) -> Object:
    """As `kubectl taint` spells a taint. With no value any is tolerated; likewise the effect."""
    pair, _, effect = text.partition(":")
    key, equals, value = pair.partition("=")
    # An empty argument, as from an unset shell variable, must not tolerate everything.
    operator = "Equal" if equals or not key else "Exists"
    return {"key": key, "operator": operator, "value": value, "effect": effect}
