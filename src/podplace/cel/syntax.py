"""Write CEL. Text from a policy gets in only through `literal` and `among`."""

import json
import re
import string
import textwrap
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, Final, NamedTuple

from podplace.policy.matcher import Globs

_NAME_CHARACTERS: Final = f"{string.digits}{string.ascii_lowercase}.-"
_GLOB_PART: Final = re.compile(r"\[!?\]?[^\]]*\]|.", re.DOTALL)
_LINE: Final = 88


class Code(NamedTuple):
    """CEL code that `literal` copies as it is, where it would quote any other text."""

    text: str


class CelVariable(NamedTuple):
    name: str
    comment: str
    code: str


def literal(value: Any) -> str:
    """The API server wants the parts of a literal to have one type, so mixed ones are `dyn`."""
    if isinstance(value, Code):
        return value.text
    if not isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False)
    values = list(value.values() if isinstance(value, dict) else value)
    is_plain = len(values) < 2 or all(isinstance(each, str) for each in values)
    parts = [literal(each) if is_plain else f"dyn({literal(each)})" for each in values]
    if isinstance(value, dict):
        return _wrapped("{", [f"{literal(k)}: {v}" for k, v in zip(value, parts, strict=True)], "}")
    return _wrapped("[", parts, "]")


def record(**fields: str) -> str:
    return _wrapped("dyn({", [f'"{name}": dyn({code})' for name, code in fields.items()], "})")


def sparse(fields: dict[str, str]) -> str:
    """A mapping without the fields that come out empty."""
    parts = [f'?"{name}": optional.ofNonZeroValue(dyn({code}))' for name, code in fields.items()]
    return _wrapped("{", parts, "}")


def let(name: str, value: str, body: str) -> str:
    return f"[{value}].map({name},{_below(body)})[0]"


def choose(*cases: tuple[str, str], otherwise: str) -> str:
    lines = [f"{condition} ?{_below(result)} :" for condition, result in cases]
    return "\n".join([*lines, otherwise])


def fold(start: str, items: str, most: int, step: str) -> str:
    """`step` makes the next `state` from it and an `item`. There are at `most` so many items."""
    steps = (
        f".map(state, size({items}) <= {n} ? state : dyn({let('item', f'{items}[{n}]', step)}))"
        for n in range(most)
    )
    return "\n".join([f"[dyn({start})]", *steps]) + "[0]"


def flatten(lists: str, most: int) -> str:
    parts = [f"(size(lists) > {index} ? lists[{index}] : [])" for index in range(most)]
    return let("lists", lists, "\n+ ".join(parts) or "[]")


def distinct(items: str) -> str:
    return let("items", items, "items.transformList(i, each, items.indexOf(each) == i, each)")


def all_of(conditions: Iterable[str]) -> str:
    return "\n&& ".join(conditions) or "true"


def among(subject: str, globs: Sequence[str]) -> str:
    """A condition, in parentheses, that `subject` matches one of the names and globs."""
    exact = Globs(globs).exact
    patterns = "|".join(_pattern(glob) for glob in globs if glob not in exact)
    tests = [f"{subject} in {literal(sorted(exact))}"] if exact else []
    tests += [f"{subject}.matches({literal(f'^({patterns})$')})"] if patterns else []
    return f"({' || '.join(tests)})"


def _pattern(glob: str) -> str:
    return "".join(map(_pattern_of_part, _GLOB_PART.findall(glob)))


def _pattern_of_part(part: str) -> str:
    if part in "*?":
        return ".*" if part == "*" else "."
    # Spelled out, since a range that is fine in a glob, such as [z-a], is an error in RE2.
    matching = "".join(each for each in _NAME_CHARACTERS if fnmatchcase(each, part))
    return matching if len(matching) == 1 and matching != "." else f"[{matching or '_'}]"


def _below(code: str) -> str:
    return "\n" + textwrap.indent(code, "  ") if len(code) > _LINE // 2 else f" {code}"


def _wrapped(opening: str, parts: list[str], closing: str) -> str:
    if len(line := ", ".join(parts)) <= _LINE and "\n" not in line:
        return opening + line + closing
    return opening + "\n" + textwrap.indent(",\n".join(parts), "  ") + closing
