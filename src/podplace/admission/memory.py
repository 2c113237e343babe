"""What is remembered from one review to the next, for as long as the policies stay the same."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Final, Generic, TypeVar

from podplace.admission.answer import Answer
from podplace.merge.resolution import resolve
from podplace.policy.policy import Rule
from podplace.policy.selection import Policies

_SELECTION_BYTES: Final = 2**20
_ANSWER_BYTES: Final = 3 * 2**20
_ENTRY_BYTES: Final = 512  # What Python's own objects take for an entry.
_FEWEST_ENTRIES: Final = 32

T = TypeVar("T")


class BoundedCache(Generic[T]):
    """When it is full, the least recently used entries are dropped.

    Its limit is in bytes and not in entries, since tenants choose how big a pod is.
    """

    def __init__(self, capacity_bytes: int) -> None:
        self._capacity = capacity_bytes
        self._used = 0
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        if (entry := self._entries.get(key)) is None:
            return None
        self._entries.move_to_end(key)
        return entry[0]

    def add(self, key: Hashable, value: T, size: int) -> None:
        """`size` counts the key and the value. The key must be one that `get` did not find."""
        size += size // 2 + _ENTRY_BYTES  # msgspec leaves that much spare behind what it encodes.
        if size > self._capacity // _FEWEST_ENTRIES:
            return
        self._entries[key] = value, size
        self._used += size
        while self._used > self._capacity:
            _, (_, freed) = self._entries.popitem(last=False)
            self._used -= freed


class Memory:
    """The rules that were selected for pods, and the answers that were given."""

    def __init__(self) -> None:
        self._start(None)

    def keep_only(self, policies: Policies) -> None:
        """Forget all that came from other policies, which would also keep those in memory."""
        if policies is not self._policies:
            self._start(policies)
            resolve.cache_clear()

    def _start(self, policies: Policies | None) -> None:
        self.selections = BoundedCache[tuple[Rule, ...]](_SELECTION_BYTES)
        self.answers = BoundedCache[Answer](_ANSWER_BYTES)
        self._policies = policies
