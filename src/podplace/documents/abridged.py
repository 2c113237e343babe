"""Read an edited YAML document again, without parsing the blocks that no splice came near.

Most of a workload is its containers, which an edit leaves alone. Each such block is swapped for a
stand-in: one entry of the same kind, in the same column. Whether a block reads as before depends
only on that column and on the lines around it, so whatever would spoil the block spoils its
stand-in too. That is not so for aliases, or for a block that ends in a block scalar, which takes
in the blanks and comments below it. Those get no stand-ins.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from podplace.documents import lines
from podplace.documents.layout import ends_in_block_scalar
from podplace.documents.lines import Splices
from podplace.documents.tree import Form, SyntaxNode, TextError, Tree
from podplace.documents.yaml_shortcuts import read_value

UNKNOWN = object()
_STAND_IN = "podplace-stand-in-"


def read_abridged(splices: Splices, tree: Tree) -> Any:
    """The value of `splices.result()`, where `tree` is that of the text before the splices.

    Where it cannot tell, it gives UNKNOWN or a value with a spoilt stand-in in it.
    """
    if tree.has_aliases or _STAND_IN in splices.text:
        return UNKNOWN
    abridged, blocks = splices.copy(), {}
    for node in _Spans(splices).untouched_blocks(tree.root):
        name = f"{_STAND_IN}{node.start}"
        blocks[name] = node.value
        abridged.replace(node.start, node.end, f"{name}: 0" if node.keys else f"- {name}")
    try:
        return _restored(read_value(abridged.result()), blocks)
    except TextError:
        return UNKNOWN


class _Spans:
    """The parts of a text that splices replace."""

    def __init__(self, splices: Splices) -> None:
        self._text = splices.text
        spans = sorted(splices.spans())
        self._starts = [start for start, _ in spans]
        self._furthest_ends = list(accumulate((end for _, end in spans), max))

    def untouched_blocks(self, parent: SyntaxNode) -> Iterator[SyntaxNode]:
        for node in parent.children:
            if node.form is not Form.BLOCK:
                continue
            has_properties = self._text[node.start] in "&!"
            if has_properties or self._touch_lines_of(node) or ends_in_block_scalar(node):
                yield from self.untouched_blocks(node)
            else:
                yield node

    def _touch_lines_of(self, node: SyntaxNode) -> bool:
        """The blanks and comments below count, since that is where a block gets new entries."""
        earlier = bisect_right(self._starts, lines.skip(lines.GAP, self._text, node.end))
        start = lines.line_start(self._text, node.start)
        return earlier > 0 and self._furthest_ends[earlier - 1] >= start


def _restored(value: Any, blocks: dict[str, Any]) -> Any:
    if not isinstance(value, (dict, list)):
        return value
    if len(value) == 1 and isinstance(name := next(iter(value)), str) and name in blocks:
        stand_in = {name: 0} if isinstance(blocks[name], dict) else [name]
        return blocks[name] if value == stand_in else value
    if isinstance(value, dict):
        return {key: _restored(each, blocks) for key, each in value.items()}
    return [_restored(each, blocks) for each in value]
