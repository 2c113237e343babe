"""Split a source into documents."""

import codecs
import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from podplace.documents import limits
from podplace.documents.document import Document, JsonDocument
from podplace.documents.files import Source
from podplace.documents.json_reader import split_json
from podplace.documents.lines import count_breaks
from podplace.documents.scalars import read_float
from podplace.documents.tree import TextError
from podplace.results import InputError

_MARKER = re.compile(rb"---(?<![^\r\n]---)([^\r\n]*)(?:\r\n?|\n)?")
_VERSION_DIRECTIVE = re.compile(rb"(?:\s|#[^\r\n]*)*+%YAML 1\.[12]\s*")
_JSON_START = re.compile(rb'\s*(?:\[\s*)?\{\s*["}]')
_JSON_DECODER = msgspec.json.Decoder(float_hook=read_float)

# Broken JSON gets a second reading as YAML, but a cut-off pod list should not wait for one.
_MAX_NEARLY_JSON = 4 * limits.MEBIBYTE


def parse(source: Source) -> list[Document]:
    """The non-empty documents of a YAML stream, or of one or more JSON values."""
    return [document for document in _split(source) if not document.is_empty()]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes no cycles, and looking for them would take most of a long pod list's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def load_objects(source: Source) -> list[Any]:
    """The data of each non-empty document, by the fastest route: there are no positions."""
    if _JSON_START.match(source.utf8):
        try:
            return [_JSON_DECODER.decode(source.utf8)]
        except (ValueError, RecursionError):
            pass  # Several values, or an error that the slower route will place.
    values = (document.load() for document in _split(source))
    return [value for value in values if value is not None]


def load_value(text: str, name: str) -> Any:
    """One YAML value, or None if `text` has none. `name` is for messages."""
    source = Source.from_text(name, text)
    values = load_objects(source)
    if len(values) > 1:
        raise source.error(f"expected one value, but found {len(values)} documents")
    return values[0] if values else None


def _split(source: Source) -> list[Document]:
    if not _JSON_START.match(source.utf8):
        return list(_yaml_documents(source))
    try:
        return list(_json_documents(source))
    except TextError as error:
        offset = min(error.offset, len(source.text.rstrip()))
        json_error = source.error(str(error), count_breaks(source.text[:offset].encode()) + 1)
        is_stream = source.text.startswith("---", error.offset)
    if len(source.text) > _MAX_NEARLY_JSON and not is_stream:
        raise json_error
    # As for kubectl, what starts like JSON may be YAML: comments, trailing commas, `---`.
    try:
        return [document for document in _yaml_documents(source) if not document.is_empty()]
    except InputError:
        if is_stream:
            raise
        raise json_error from None


def _json_documents(source: Source) -> Iterator[Document]:
    line, characters, end = 1, 0, 0
    for first, last, value in split_json(source.text):
        start = end + first - characters  # Blanks take a byte each.
        line += count_breaks(source.utf8[end:start])
        characters, end = last, start + len(source.text[first:last].encode())
        yield JsonDocument(source, start, end, line, value)
        line += count_breaks(source.utf8[start:end])


def _yaml_documents(source: Source) -> Iterator[Document]:
    if len(source.content) > limits.MAX_YAML_BYTES:
        raise source.error(limits.TOO_MUCH_YAML)
    utf8 = source.utf8
    line, counted = 1, 0
    for start, end in _yaml_spans(source):
        line += count_breaks(utf8[counted:start])
        counted = start
        if utf8.startswith(codecs.BOM_UTF8, start):  # Files that had one each, joined by `---`.
            start += len(codecs.BOM_UTF8)
        if start < end and not _VERSION_DIRECTIVE.fullmatch(utf8, start, end):
            yield Document(source, start, end, line)


def _yaml_spans(source: Source) -> Iterator[tuple[int, int]]:
    """Like kubectl, cut at every line that starts with `---`, before any parsing."""
    start = 0
    for marker in _MARKER.finditer(source.utf8):
        yield start, marker.start()
        rest = marker[1]
        if rest.lstrip()[:1] in (b"", b"#"):
            start = marker.end()
        elif rest[:1].isspace():
            start = marker.start()
        else:
            raise source.error(
                "a line that starts with --- separates documents: break the line after it",
                count_breaks(source.utf8[: marker.start()]) + 1,
            )
    yield start, len(source.utf8)
