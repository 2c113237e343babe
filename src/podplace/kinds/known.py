"""What is known of some public kinds that neither a schema nor an adapter says: `known.yaml`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from podplace.documents import load_value


class UnreachableKinds(Struct, frozen=True):
    reason: str
    advice: str
    kinds: list[str]


class KnownKinds(Struct, frozen=True, rename="camel"):
    no_pods: list[str]
    out_of_reach: list[UnreachableKinds]
    daemon_sets: dict[str, list[str]]


@cache
def known_kinds() -> KnownKinds:
    path = Path(__file__).with_name("known.yaml")
    return msgspec.convert(load_value(path.read_text(encoding="utf-8"), path.name), KnownKinds)


def makes_no_pods(group: str, kind: str) -> bool:
    return _is_among(group, kind, known_kinds().no_pods)


def why_out_of_reach(group: str, kind: str) -> str | None:
    for each in known_kinds().out_of_reach:
        if _is_among(group, kind, each.kinds):
            return f"{each.reason}: {each.advice}"
    return None


def daemon_set_sections(group: str, kind: str) -> list[str]:
    listed = known_kinds().daemon_sets.items()
    return next((paths for name, paths in listed if _is_among(group, kind, [name])), [])


def _is_among(group: str, kind: str, patterns: Iterable[str]) -> bool:
    name = f"{group}/{kind}".lower()
    # `fnmatchcase` compiles each pattern, which few of them need.
    likely = (each for each in map(str.lower, patterns) if each.split("/")[0].lstrip("*") in name)
    return any(fnmatchcase(name, pattern) for pattern in likely)
