"""Read adapters: the user's own, and the shipped ones, which have a file for each API group."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Final, TypeAlias

from podplace.decoding import decode
from podplace.documents import Document, parse, read_sources
from podplace.kinds.model import Adapter, Spec
from podplace.results import InputError, Problem

SHIPPED: Final = Path(__file__).with_name("adapters")

Adapters: TypeAlias = dict[tuple[str, str], Spec]
"""By API group and kind."""


def load_adapters(documents: Iterable[Document]) -> Adapters:
    adapters: Adapters = {}
    problems: list[Problem] = []
    for document in documents:
        adapter, own = decode(Adapter, document.data, document.raw)
        problems += InputError(*own).located(document.locate).problems
        problems += (Problem("is given twice", *each) for each in document.duplicate_keys())
        for kind in adapter.spec.kinds if adapter else ():
            assert adapter
            if adapters.setdefault((adapter.spec.group, kind), adapter.spec) is not adapter.spec:
                where = document.locate(("spec", "kinds", kind))
                problems.append(Problem(f"{kind} has an adapter already", location=where))
    if problems:
        raise InputError(*problems)
    return adapters


@cache
def shipped_groups() -> frozenset[str]:
    return frozenset(path.stem for path in SHIPPED.glob("*.yaml"))


@cache
def shipped_adapters(group: str) -> Adapters:
    if group not in shipped_groups():
        return {}
    return load_adapters(parse(read_sources([str(SHIPPED / f"{group}.yaml")])[0]))
