"""Edit the text of a block mapping or list."""

from typing import Any

from podplace.documents import lines
from podplace.documents.emitter import (
    Style,
    after_dash,
    after_key,
    block_lines,
    flow_text,
    indented,
    is_block,
)
from podplace.documents.layout import (
    content_end,
    ends_in_block_scalar,
    entry_column,
    entry_start,
    head_end,
    indicator_end,
    past_inner_comments,
)
from podplace.documents.lines import Reshape, Splices
from podplace.documents.scalars import quote
from podplace.documents.tree import Form, SyntaxNode


class BlockEditor:
    def __init__(self, splices: Splices, node: SyntaxNode, style: Style) -> None:
        self._splices = splices
        self._text = splices.text
        self._node = node
        self._style = style
        self._column = entry_column(self._text, node)

    def replace(self, index: int, value: Any) -> None:
        """Give an entry another value, and keep the comments beside the old one."""
        text, old = self._text, self._node.children[index]
        head, body = self._write(old, value)
        indicator = indicator_end(text, self._node, index)
        if indicator is None:
            below = lines.next_line(text, self._node.keys[index].end)
            self._insert(below, [f": {head}".rstrip(), *body])
            return
        gap = " " if self._node.keys else " " * (self._style.dash_width - 1)
        end = content_end(text, old)
        below = lines.next_line(text, end)
        if old.start > lines.line_end(text, indicator):
            self._splices.insert(indicator, head and gap + head)
            start = lines.line_start(text, old.start)
            self._splices.delete(start, below)
            if old.form is not Form.BLOCK and (comment := text[end:below].strip()):
                body.insert(0, " " * (old.start - start - self._column) + comment)
        else:
            if old.start > indicator and not body:
                gap = text[indicator : old.start]
            self._splices.replace(indicator, head_end(text, old), head and gap + head)
            self._splices.delete(lines.next_line(text, indicator), below)
        self._insert(below, body)

    def reshape(self, change: Reshape) -> None:
        """Drop and add entries. At least one entry is left."""
        if lines.indentation(self._text, self._start(0)) is None:
            change = self._reshape_dash_line(change)
        after_block_scalar = False
        for index in sorted({*change.dropped, *change.added}):
            if index in change.added:
                slot = self._end(index - 1) if index else self._line_start(0)
                self._insert(slot, block_lines(change.added[index], self._style))
            if index not in change.dropped:
                continue
            if index and index - 1 not in change.dropped:
                after_block_scalar = ends_in_block_scalar(self._node.children[index - 1])
            end = self._end(index)
            if after_block_scalar:  # It would take the blank lines for its own.
                end = lines.skip(lines.BLANK_LINES, self._text, end)
            self._splices.delete(self._line_start(index), end)

    def _reshape_dash_line(self, change: Reshape) -> Reshape:
        """Settle which entry shares the line of the parent's dash. Returns what is left to do."""
        text, start, margin = self._text, self._start(0), " " * self._column
        if 0 in change.added:
            new = self._written(start, block_lines(change.added[0], self._style)).lstrip(" ")
            if 0 in change.dropped:
                self._splices.replace(start, self._end(0), new)
            else:
                self._splices.insert(start, new + margin)
            return change.without(dropped=range(1), added=0)
        first, comments = 0, ""
        while first in change.dropped and first not in change.added:
            first += 1
            if first < len(self._node.children):
                comments += text[self._end(first - 1) : self._line_start(first)]
        if not first:
            return change
        end = self._line_start(first) if first < len(self._node.children) else self._end(first - 1)
        new = ""
        if first in change.added:
            new = self._written(start, block_lines(change.added[first], self._style))
        if comments.strip():
            dash_end = self._line_start(0) + len(text[self._line_start(0) : start].rstrip())
            self._splices.replace(dash_end, end, lines.break_near(text, start) + comments + new)
        else:
            self._splices.replace(start, end if new else self._start(first), new.lstrip(" "))
        return change.without(dropped=range(first), added=first)

    def _write(self, old: SyntaxNode, value: Any) -> tuple[str, list[str]]:
        """A new value, in the old one's brackets or quotes if it had any."""
        if old.form is Form.FLOW and old.children and is_block(value):
            return flow_text(value, self._style), []
        if isinstance(value, str) and value.isprintable() and old.form is Form.SCALAR:
            if self._text.startswith('"', old.start):
                return quote(value), []
            if self._text.startswith("'", old.start):
                return "'{}'".format(value.replace("'", "''")), []
        return (after_key if self._node.keys else after_dash)(value, self._style)

    def _start(self, index: int) -> int:
        return entry_start(self._text, self._node, index)

    def _line_start(self, index: int) -> int:
        return lines.line_start(self._text, self._start(index))

    def _end(self, index: int) -> int:
        """Comments that are indented under an entry count as part of it."""
        return past_inner_comments(self._text, self._node.children[index], self._column)

    def _insert(self, offset: int, new: list[str]) -> None:
        previous_line = lines.line_start(self._text, max(offset - 2, 0))
        self._splices.insert(offset, self._written(previous_line, new))

    def _written(self, neighbour: int, new: list[str]) -> str:
        line_break = lines.break_near(self._text, neighbour)
        return "".join(line + line_break for line in indented(new, " " * self._column))
