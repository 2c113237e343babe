"""A unified diff of two long texts that differ in a few places."""

import difflib
import io
from collections.abc import Iterator
from typing import Final

_WINDOW: Final = 64
_CONTEXT: Final = 3


class _LocalMatcher(difflib.SequenceMatcher[str]):
    """Matches a window at a time, since difflib is quadratic on the repetitive lines of YAML."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.a, self.b = self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        old, new = self._old, self._new
        blocks = []
        i = j = 0
        while i < len(old) and j < len(new):
            size = 0
            while i + size < len(old) and j + size < len(new) and old[i + size] == new[j + size]:
                size += 1
            if size:
                blocks.append(difflib.Match(i, j, size))
            i, j = self._next_match(i + size, j + size)
        return [*blocks, difflib.Match(len(old), len(new), 0)]

    def _next_match(self, i: int, j: int) -> tuple[int, int]:
        """The nearest place where both go on alike for a few lines, or the ends."""
        old, new = self._old, self._new
        window = _WINDOW
        while True:
            starts: dict[tuple[str, ...], int] = {}
            for index in range(i, min(i + window, len(old))):
                starts.setdefault(tuple(old[index : index + 2]), index)
            found = [
                (starts[lines], index)
                for index in range(j, min(j + window, len(new)))
                if (lines := tuple(new[index : index + 2])) in starts
            ]
            if found:
                return min(found, key=sum)
            if i + window >= len(old) and j + window >= len(new):
                return len(old), len(new)
            window *= 4


def unified_diff(name: str, before: str, after: str) -> Iterator[str]:
    """Lines that `patch -p0` applies, each with its own line end."""
    if before == after:
        return
    old, new = (list(io.StringIO(text, newline="\n")) for text in (before, after))
    yield f"--- {name}\n+++ {name}\n"
    for group in _LocalMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        old_range = f"{old_start + bool(old)},{old_end - old_start}"
        yield f"@@ -{old_range} +{new_start + 1},{new_end - new_start} @@\n"
        for tag, i1, i2, j1, j2 in group:
            marked = [(" " if tag == "equal" else "-") + line for line in old[i1:i2]]
            marked += ("+" + line for line in new[j1:j2] if tag != "equal")
            for line in marked:
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
