"""Write a key's value as the chart had it, and not as one render of it came out.

A value may hold templates, and a chart may complete it with a selector. Both often give the
release's name, which is then right for that release alone.
"""

import re
from typing import Any, Final

from podplace.documents import to_yaml

_ADDED_BY_CHARTS: Final = frozenset({"labelSelector", "namespaces"})
_BLOCK_START: Final = re.compile(r"(\s*\n)?(#.*\n)*(- |[\w./-]+:\s)")


def less(value: Any, other: Any) -> Any:
    """What `value` has that `other` has not, or None."""
    if isinstance(value, dict) and isinstance(other, dict):
        rest = (
            (key, less(each, other[key]) if key in other else each) for key, each in value.items()
        )
        return {key: each for key, each in rest if each is not None} or None
    if isinstance(value, list) and isinstance(other, list):
        return [each for each in value if each not in other] or None
    return None if value == other else value


def as_written(value: Any, rendered: Any, written: Any) -> Any:
    """`value`, in which each part of `rendered` is spelt as the part of `written` that gave it."""
    if isinstance(value, dict) and isinstance(rendered, dict) and isinstance(written, dict):
        return {k: as_written(each, rendered.get(k), written.get(k)) for k, each in value.items()}
    if isinstance(value, list) and isinstance(rendered, list) and isinstance(written, list):
        return [
            next((own for own in written if _gives(own, each)), each)
            if each in rendered and each not in written
            else each
            for each in value
        ]
    return written if value == rendered and _is_template(written) else value


def extended_text(text: Any, rendered: Any, value: Any) -> str | None:
    """The template `text`, which gave `rendered`, with lines added so that it gives `value`.

    None if the text is no template, or if more than an addition at its end is needed.
    """
    if not _is_template(text) or not _BLOCK_START.match(text) or not rendered:
        return None
    added: Any = None
    if isinstance(rendered, list) and isinstance(value, list):
        added = value[len(rendered) :] if value[: len(rendered)] == rendered else None
    elif isinstance(rendered, dict) and isinstance(value, dict):
        is_kept = all(value.get(key) == each for key, each in rendered.items())
        added = less(value, rendered) if is_kept else None
    return f"{text.rstrip()}\n{to_yaml(added)}" if added else None


def _is_template(value: Any) -> bool:
    return isinstance(value, str) and "{{" in value


def _gives(written: Any, rendered: Any) -> bool:
    if isinstance(written, dict) and isinstance(rendered, dict):
        return rendered.keys() - written.keys() <= _ADDED_BY_CHARTS and all(
            _gives(each, rendered.get(key)) for key, each in written.items()
        )
    if isinstance(written, list) and isinstance(rendered, list):
        return len(written) == len(rendered) and all(map(_gives, written, rendered))
    return _is_template(written) or bool(written == rendered)
