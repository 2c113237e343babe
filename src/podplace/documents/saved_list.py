"""A JSON list in kubectl's layout, read a block at a time.

Of 150,000 pods kubectl makes more than a gigabyte, most of it indentation. Holding that file takes
three times the memory of all that podplace keeps of it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Final, Self

import msgspec
from msgspec import Raw, Struct

from podplace.documents import limits
from podplace.documents.files import Source, read_sources

_HEAD: Final = b'{\n    "apiVersion": "v1",\n    "items": [\n'
_AFTER_AN_ITEM: Final = b"\n        },\n"


class NotAList(Exception):
    """The rest of the file is something else, or has an item larger than any that etcd holds."""


class _Rest(Struct, forbid_unknown_fields=True):
    items: list[Raw]
    kind: str
    metadata: object = None


_decode_items: Final = msgspec.json.Decoder(list[Raw]).decode
_decode_rest: Final = msgspec.json.Decoder(_Rest).decode


class SavedList(Struct, frozen=True):
    name: str

    @classmethod
    def at(cls, name: str) -> Self | None:
        """None for anything else, and for whatever `read_sources` has to complain of."""
        path = Path(name)
        try:
            if name == "-" or not path.is_file() or path.stat().st_size > limits.MAX_SOURCE_BYTES:
                return None
            with path.open("rb") as file:
                return cls(name) if file.read(len(_HEAD)) == _HEAD else None
        except OSError:
            return None

    def whole(self) -> Source:
        return read_sources([self.name])[0]

    def items(self) -> Iterator[Raw]:
        """Raises `NotAList` where it cannot go on. The items until then are the file's first."""
        try:
            with Path(self.name).open("rb") as file:
                rest = file.read(len(_HEAD)).removeprefix(_HEAD)
                while block := file.read(limits.MEBIBYTE):
                    done, end, rest = (rest + block).rpartition(_AFTER_AN_ITEM)
                    if len(rest) > 16 * limits.MEBIBYTE:
                        raise NotAList
                    yield from _decode_items(b"[%b}]" % done) if end else ()
            last = _decode_rest(b'{"items": [' + rest)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise NotAList from None
        if last.kind != "List":
            raise NotAList
        yield from last.items
