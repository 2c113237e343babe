"""Edit the text of a flow mapping or list, which includes all of JSON."""

import re
from typing import Any

from msgspec.structs import replace

from podplace.documents import lines
from podplace.documents.emitter import Style, flow_entries, flow_lines
from podplace.documents.lines import Reshape, Splices
from podplace.documents.tree import SyntaxNode

_BLANKS = re.compile(r"[ \t]*")


class FlowEditor:
    def __init__(self, splices: Splices, node: SyntaxNode, style: Style) -> None:
        self._splices = splices
        self._text = splices.text
        self._node = node
        self._style = style

    def replace(self, index: int, value: Any) -> None:
        old = self._node.children[index]
        new = self._join(index, flow_lines(value, self._style_at(index)))
        if not self._node.keys:
            self._splices.replace(old.start, old.end, new)
            return
        key_end = self._node.keys[index].end
        between = self._text[key_end : old.start]
        if old.start == old.end or (between == ":" and not self._style.json):
            self._splices.replace(key_end, self._end(index), self._style.colon + new)
        else:
            self._splices.replace(old.start, old.end, new)

    def reshape(self, change: Reshape) -> None:
        """Drop and add entries. At least one of the old entries must stay."""
        count = len(self._node.children)
        last = next(index for index in reversed(range(count)) if index not in change.dropped)
        waiting: list[Any] = []
        for index in range(count + 1):
            if index in change.added:
                waiting.append(change.added[index])
            if index in change.dropped:
                self._drop(index)
            elif waiting and index < count:
                separator = self._separator(index)
                entries = self._entries(index, waiting)
                self._splices.insert(self._start(index), separator.join([*entries, ""]))
                waiting = []
        self._finish(last, self._entries(last, waiting))

    def _finish(self, last: int, entries: list[str]) -> None:
        """Append after the last entry that stays. A trailing comma is neither added nor lost."""
        text, end, comma = self._text, self._end(last), self._comma(last)
        trailing = self._comma(len(self._node.children) - 1) is not None
        margin = self._margin(last)
        if entries and margin is not None and lines.ends_line(text, self._past_comma(last)):
            if comma is None:
                self._splices.insert(end, ",")
            new = margin + self._separator(last).join(entries) + ("," if trailing else "")
            below = lines.next_line(text, self._past_comma(last))
            self._splices.insert(below, new + lines.break_near(text, end))
            return
        if entries:
            self._splices.insert(end, self._separator(last).join(["", *entries]))
        if comma is not None and not trailing:
            following = lines.skip(_BLANKS, text, comma + 1)
            self._splices.delete(comma, comma + 1 if text[following] == "#" else following)

    def _drop(self, index: int) -> None:
        text, start, end = self._text, self._start(index), self._past_comma(index)
        margin = self._margin(index)
        if margin is not None and lines.ends_line(text, end):
            self._splices.delete(start - len(margin), lines.next_line(text, end))
        elif self._comma(index) is None or lines.ends_line(text, end):
            self._splices.delete(start, end)
        else:
            self._splices.delete(start, lines.skip(_BLANKS, text, end))

    def _entries(self, neighbour: int, collections: list[Any]) -> list[str]:
        style = self._style_at(neighbour)
        entries = (entry for each in collections for entry in flow_entries(each, style))
        return [self._join(neighbour, entry) for entry in entries]

    def _style_at(self, index: int) -> Style:
        """An entry that shares its line gets values that stay on that line."""
        shares_line = self._margin(index) is None
        return replace(self._style, json_indent="") if shares_line else self._style

    def _join(self, index: int, new: list[str]) -> str:
        return self._new_line(index).join(new)

    def _separator(self, index: int) -> str:
        return self._style.comma if self._margin(index) is None else "," + self._new_line(index)

    def _new_line(self, index: int) -> str:
        margin = self._margin(index)
        return "" if margin is None else lines.break_near(self._text, self._start(index)) + margin

    def _margin(self, index: int) -> str | None:
        return lines.indentation(self._text, self._start(index))

    def _start(self, index: int) -> int:
        return (self._node.keys or self._node.children)[index].start

    def _end(self, index: int) -> int:
        child = self._node.children[index]
        if child.start < child.end or not self._node.keys:
            return child.end
        key_end = self._node.keys[index].end
        colon = lines.skip(lines.GAP, self._text, key_end)
        return colon + 1 if self._text[colon] == ":" else key_end

    def _comma(self, index: int) -> int | None:
        offset = lines.skip(lines.GAP, self._text, self._end(index))
        return offset if self._text[offset] == "," else None

    def _past_comma(self, index: int) -> int:
        comma = self._comma(index)
        return self._end(index) if comma is None else comma + 1
