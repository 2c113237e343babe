"""Workloads by pools: the picture that `check` and `audit` both draw."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from string import ascii_uppercase
from typing import Final, Literal, NamedTuple

from msgspec import Struct

from podplace.results import count_of
from podplace.simulator.pools import Pool

_ROOM_FOR_NAMES: Final = 40
_POOLS_LISTED: Final = 4


class Cell(Struct, frozen=True, cache_hash=True):
    count: int
    state: Literal["all", "some", "none", "escape"]

    def __str__(self) -> str:
        return f"{self.count or '-'}{'!' if self.state == 'escape' else ''}"


class Row(NamedTuple):
    """`explain` gives the sentences behind one pool's cell or, for None, behind the verdict."""

    name: str
    verdict: str
    cells: tuple[Cell, ...]
    explain: Callable[[Pool | None], tuple[str, ...]]


class Matrix(NamedTuple):
    title: str
    legend: tuple[str, str]
    pools: Sequence[Pool]
    rows: Sequence[Row]


def letter_of(index: int) -> str:
    rest, last = divmod(index, len(ascii_uppercase))
    return (letter_of(rest - 1) if rest else "") + ascii_uppercase[last]


def matrix_lines(matrix: Matrix, width: int) -> Iterator[str]:
    """With too many pools for a column each, one column lists those that have a count."""
    letters = [letter_of(index) for index in range(len(matrix.pools))]
    for letter, pool in zip(letters, matrix.pools, strict=True):
        taints = "".join(f"; taint {t}" for t in pool.taints if str(t) not in pool.name)
        size = count_of(pool.nodes.bit_count(), "node")
        yield from wrapped(f"{letter}: {pool.name} ({size}{taints})", 0, width)
    yield ""
    distinct = {row.cells for row in matrix.rows}
    columns = zip(letters, *distinct, strict=True)
    has_room = (
        sum(max(len(str(c)) for c in each) + 2 for each in columns) <= width - _ROOM_FOR_NAMES
    )

    @cache
    def spell(cells: tuple[Cell, ...]) -> list[str]:
        if has_room:
            return list(map(str, cells))
        listed = [f"{name}:{cell}" for name, cell in zip(letters, cells, strict=True) if cell.count]
        more = [f"+{len(listed) - _POOLS_LISTED}"] * (len(listed) > _POOLS_LISTED)
        return [" ".join(listed[:_POOLS_LISTED] + more) or "-"]

    head = ["WORKLOAD", "VERDICT", *(letters if has_room else ["POOLS"])]
    yield from table([head, *([r.name, r.verdict, *spell(r.cells)] for r in matrix.rows)], width)
    yield ""
    is_marked = any(cell.state == "escape" for cells in distinct for cell in cells)
    yield from matrix.legend[: 1 + is_marked]


def render_page(template: str, **values: object) -> str:
    """Every value is escaped, so names from a cluster stay text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("podplace.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def matrix_page(matrix: Matrix, notes: Mapping[str, Sequence[str]]) -> str:
    """One self-contained page. `notes` are lists to show beside the matrix, by heading."""
    texts: dict[tuple[str, ...], int] = {}  # Most cells share their reasons with others.

    def number(row: Row, pool: Pool | None) -> int:
        return texts.setdefault(row.explain(pool), len(texts))

    rows = [
        {
            "name": row.name,
            "verdict": row.verdict,
            "text": number(row, None),
            "cells": [(c, number(row, p)) for c, p in zip(row.cells, matrix.pools, strict=True)],
        }
        for row in matrix.rows
    ]
    counts = Counter(row.verdict for row in matrix.rows)
    return render_page(
        "matrix.html", matrix=matrix, counts=counts, rows=rows, texts=list(texts), notes=notes
    )


def wrapped(text: str, indent: int, width: int) -> list[str]:
    """Names and labels are never broken, so that they can be copied."""
    if indent + len(text) <= width:
        return [" " * indent + text]
    return textwrap.wrap(
        text,
        width,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(rows: Sequence[Sequence[str]], width: int) -> Iterator[str]:
    """A first cell that is too long for what the others leave gets a line of its own."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[0] = min(widths[0], max(width - sum(each + 2 for each in widths[1:]), 12))
    for first, *others in rows:
        if len(first) > widths[0]:
            yield first
            first = ""
        yield "  ".join(map(str.ljust, (first, *others), widths)).rstrip()
