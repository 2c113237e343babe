"""Workloads by pools: the picture that `check` and `audit` both draw."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from podplace.simulator.pools import Pool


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
