"""Read JSON. libyaml cannot be used for it, since it refuses surrogate pairs and long keys."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from podplace.documents import limits
from podplace.documents.lines import skip
from podplace.documents.scalars import read_float
from podplace.documents.tree import Form, SyntaxNode, TextError, Tree

_SPACE = re.compile(r"[ \t\r\n]*")
_SEPARATORS = re.compile(r"[ \t\r\n,:]*")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


_DECODER = json.JSONDecoder(parse_float=read_float, parse_constant=_refuse_constant)


def split_json(text: str) -> Iterator[tuple[int, int, Any]]:
    """The start, end and value of each of the JSON values that make up `text`."""
    start = skip(_SPACE, text, 0)
    while start < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            if error.pos >= len(text):
                cause = "it ends too soon: was it cut off?"
            raise TextError(f"invalid JSON: {cause[0].lower()}{cause[1:]}", error.pos) from None
        except ValueError as error:
            raise TextError(f"invalid JSON: {error}", start) from None
        except RecursionError:
            raise TextError(limits.TOO_DEEP, start) from None
        if _is_too_deep(value):
            raise TextError(limits.TOO_DEEP, start)
        yield start, end, value
        start = skip(_SPACE, text, end)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.MAX_DEPTH + 1):
        collections = [each for each in level if isinstance(each, dict | list)]
        if not collections:
            return False
        level = [
            child
            for each in collections
            for child in (each.values() if isinstance(each, dict) else each)
        ]
    return True


def read_json(text: str) -> Tree:
    """The positions in one value that `split_json` has accepted."""
    return Tree(_node(text, skip(_SPACE, text, 0)))


def _node(text: str, start: int) -> SyntaxNode:
    if text[start] not in "{[":
        value, end = _DECODER.raw_decode(text, start)
        return SyntaxNode(Form.SCALAR, start, end, value)
    nodes = []
    offset = skip(_SPACE, text, start + 1)
    while text[offset] not in "}]":
        nodes.append(_node(text, offset))
        offset = skip(_SEPARATORS, text, nodes[-1].end)
    if text[start] == "[":
        return SyntaxNode(Form.FLOW, start, offset + 1, [node.value for node in nodes], nodes)
    keys, children = nodes[::2], nodes[1::2]
    mapping = {key.value: child.value for key, child in zip(keys, children, strict=True)}
    return SyntaxNode(Form.FLOW, start, offset + 1, mapping, children, keys)
