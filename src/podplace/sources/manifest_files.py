"""Tell the manifests in a folder from its other YAML: CI files, values, a tool's settings."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Final

from podplace.documents import Source
from podplace.results import InputError

KUSTOMIZATION_NAMES: Final = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# It goes by the text, so that a manifest which does not parse is still one, and so an error.
_KEY: Final = r"""(?:^[ \t]*(?:- +)?|[{,]\s*)["']?%s["']?[ \t]*:"""
_TYPE_KEYS: Final = [re.compile(_KEY % key, re.I | re.M) for key in ("apiVersion", "kind")]
_TOP_KEYS: Final = [
    re.compile(rf"""^["']?{key}["']?[ \t]*:""", re.I | re.M)
    for key in ("apiVersion", "kind", "(?:metadata|spec|items)")
]


def holds_manifests(source: Source) -> bool:
    """Whether it was meant to: it has a type and a body, or is a list of objects."""
    try:
        text = source.text.replace("\r", "\n")
    except InputError:
        text = source.content.decode(errors="replace")
    api_version, kind, body = (bool(key.search(text)) for key in _TOP_KEYS)
    if body or api_version or kind:
        return body and (api_version or kind)
    first = re.search(r"^(?!---|[ \t]*#).*\S", text, re.M)
    is_nested = bool(first and first[0][0] in " \t{[-")
    return is_nested and all(key.search(text) for key in _TYPE_KEYS)


def is_excluded(path: str, globs: Iterable[str]) -> bool:
    """A glob may match the path or a folder above it, from the start or from any folder on."""
    whole = f"/{path.removeprefix('./')}/"
    bare = (each.removeprefix("./").removeprefix("**/").removesuffix("/**") for each in globs)
    return any(fnmatchcase(whole, f"*/{each.strip('/')}/*") for each in bare)
