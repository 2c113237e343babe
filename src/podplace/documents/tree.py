"""A document's values with their places in its text."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from podplace.results import FieldPath


class Form(Enum):
    """How a value is written. JSON has only scalars and flow collections."""

    SCALAR = auto()
    BLOCK_SCALAR = auto()
    ALIAS = auto()
    BLOCK = auto()
    FLOW = auto()


class SyntaxNode(Struct, gc=False, eq=False):
    """A value and its span of text, which starts at its anchor or tag if it has one.

    A mapping has `keys` and `children` side by side, as typed: duplicates and `<<` included.
    """

    form: Form
    start: int
    end: int
    value: Any
    children: "Sequence[SyntaxNode]" = ()
    keys: "Sequence[SyntaxNode]" = ()
    target: "SyntaxNode | None" = None

    @property
    def resolved(self) -> "SyntaxNode":
        return self.target or self


class Tree(Struct):
    root: SyntaxNode
    has_aliases: bool = False
    may_repeat_keys: bool = True


class TextError(Exception):
    """Something is wrong at an offset of a document's text."""

    def __init__(self, message: str, offset: int, hint: str | None = None) -> None:
        super().__init__(message)
        self.offset, self.hint = offset, hint


MERGE = object()
"""The value of a `<<` key, which no string can be mistaken for."""


def merge_sources(node: SyntaxNode) -> list[SyntaxNode]:
    """The mappings, or aliases of them, that a `<<` key's value names. The first one wins."""
    is_list = node.form is not Form.ALIAS and isinstance(node.value, list)
    return list(node.children) if is_list else [node]


def providers(mapping: SyntaxNode) -> dict[str, int]:
    """For each key, the index of the entry that gives its value: its last, or a later `<<`."""
    found: dict[str, int] = {}
    for index, key in enumerate(mapping.keys):
        if key.value is MERGE:
            for source in merge_sources(mapping.children[index]):
                found.update(dict.fromkeys(source.value, index))
        else:
            found[key.value] = index
    return found


def descend(root: SyntaxNode, path: FieldPath) -> tuple[int, SyntaxNode | None]:
    """The offset of the deepest key or item on `path`, and the node at its end if it exists."""
    offset, node = root.start, root
    for step in path:
        found = _child(node.resolved, step)
        if found is None:
            return offset, None
        offset, node = found
    return offset, node.resolved


def _child(node: SyntaxNode, step: str | int) -> tuple[int, SyntaxNode] | None:
    if isinstance(node.value, list) and isinstance(step, int) and 0 <= step < len(node.value):
        return node.children[step].start, node.children[step]
    if not isinstance(node.value, dict) or step not in node.value:
        return None
    index = providers(node)[str(step)]
    if node.keys[index].value is not MERGE:
        return node.keys[index].start, node.children[index]
    source = next(each for each in merge_sources(node.children[index]) if step in each.value)
    return _child(source.resolved, step)
