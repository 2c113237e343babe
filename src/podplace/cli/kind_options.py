"""Flags that say where custom resources keep their placement."""

import functools
from collections.abc import Sequence
from typing import Any, Final

import click

from podplace.cli.options import Command, read_inputs
from podplace.documents import Document, parse
from podplace.sources.inventory import Kinds

_KIND_OPTIONS: Final = (
    click.option(
        "--crds",
        multiple=True,
        type=click.Path(readable=False),
        help="CRDs whose schemas show where custom resources keep placement. Repeatable.",
    ),
    click.option(
        "--adapters",
        multiple=True,
        type=click.Path(readable=False),
        help="A file or folder of your own PlacementAdapters. Repeatable.",
    ),
    click.option("--no-shipped-adapters", is_flag=True, help="Leave out podplace's own adapters."),
)


def kind_options(command: Command) -> Command:
    """Adds the flags for custom resources, and passes them as `kinds: Kinds`."""

    @functools.wraps(command)
    def with_kinds(
        crds: Sequence[str], adapters: Sequence[str], no_shipped_adapters: bool, **options: Any
    ) -> None:
        command(kinds=Kinds(_read(crds), _read(adapters), not no_shipped_adapters), **options)

    decorated: Command = with_kinds
    for option in reversed(_KIND_OPTIONS):
        decorated = option(decorated)
    return decorated


def _read(paths: Sequence[str]) -> list[Document]:
    sources = read_inputs(paths) if paths else []
    return [document for source in sources for document in parse(source)]
