"""The TOML inside a GitLab runner's values, from which it places the pod of each CI job."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any, Final

from podplace.dialects.runtime import (
    Product,
    RuntimePods,
    UnwritableError,
    taint_of,
    tolerations_of,
    without_empty,
)
from podplace.edits import value_at, with_value
from podplace.kube.terms import as_text
from podplace.results import Object

_CONFIG: Final = ("runners", "config")
_TEMPLATE: Final = re.compile(r"\{\{.*?\}\}", re.S)
# It is valid TOML both inside quotes and bare, where a template may stand.
_IN_PLACE_OF_TEMPLATE: Final = "7070707070707"
_BEFORE_HEADER: Final = re.compile(r"^(?=[ \t]*\[\[?[\w. ]+\]\]?[ \t]*(?:#.*)?\r?$)", re.M)
_TABLES: Final = ("node_selector", "node_tolerations", "affinity")


def _settings(text: str) -> Object:
    """What is under `[runners.kubernetes]`."""
    try:
        runners = tomllib.loads(_TEMPLATE.sub(_IN_PLACE_OF_TEMPLATE, text)).get("runners")
    except tomllib.TOMLDecodeError as error:
        raise UnwritableError(f"runners.config cannot be read as TOML: {error}") from None
    if not isinstance(runners, list) or len(runners) != 1:
        raise UnwritableError("runners.config does not have exactly one [[runners]]")
    settings = value_at(runners, (0, "kubernetes")) or {}
    if not isinstance(settings, dict) or any(
        not isinstance(settings.get(table, {}), dict) for table in _TABLES
    ):
        raise UnwritableError("the placement in runners.config is not made of tables")
    return settings


def _read(values: Object) -> Object:
    settings = _settings(as_text(value_at(values, _CONFIG)))
    if any(_IN_PLACE_OF_TEMPLATE in repr(settings.get(table)) for table in _TABLES):
        raise UnwritableError("the placement in runners.config comes from a template")
    spec = {
        "nodeSelector": settings.get("node_selector"),
        "tolerations": tolerations_of(settings.get("node_tolerations", {}).items()),
        "affinity": _respelt(settings.get("affinity"), _camel_case),
    }
    return without_empty(spec)


def _write(values: Object, spec: Object) -> Object:
    effects: dict[str, str] = {}
    for each in spec.get("tolerations") or ():
        taint, effect = taint_of(each), each.get("effect") or ""
        if effect and effects.get(taint, effect) not in (effect, ""):
            raise UnwritableError(f"its settings hold only one effect for the taint {taint}")
        effects[taint] = effect and effects.get(taint, effect)
    tables = (spec.get("nodeSelector"), effects, _respelt(spec.get("affinity"), _snake_case))
    text = as_text(value_at(values, _CONFIG))
    for name, table in zip(_TABLES, tables, strict=True):
        if (table or {}) != _settings(text).get(name, {}):
            text = _with_table(text, name, table or {})
    edited: Object = with_value(values, _CONFIG, text)
    return edited


def _with_table(text: str, name: str, table: Object) -> str:
    """The table moves to the end. The rest of the text, with its templates, stays as it is."""
    header = re.compile(rf"\s*\[\[? *runners\.kubernetes\.{name}\b")
    kept = "".join(part for part in _BEFORE_HEADER.split(text) if not header.match(part))
    if name in _settings(kept):
        raise UnwritableError(f"runners.config has {name} inline: make it a table of its own")
    lines = [f"    [runners.kubernetes.{name}]", *(f"      {each}" for each in _entries(table))]
    return "\n".join([kept.rstrip(), *(lines if table else ()), ""])


def _entries(table: Object) -> list[str]:
    return [f"{json.dumps(key)} = {_inline(value)}" for key, value in table.items()]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_entries(value))} }}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else json.dumps(value)


def _respelt(value: Any, spell: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_respelt(each, spell) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        spell(key): each if key in ("matchLabels", "match_labels") else _respelt(each, spell)
        for key, each in value.items()
    }


def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", name)


def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), name)


def _runs_pods(values: Object) -> bool:
    named = re.search(
        r"""^\s*executor\s*=\s*["'](.*?)["']""", as_text(value_at(values, _CONFIG)), re.M
    )
    executor = named[1] if named else value_at(values, ("runners", "executor"))
    return executor in (None, "", "kubernetes") or "{{" in str(executor)


GITLAB_RUNNER: Final = Product(
    chart="gitlab-runner",
    pods=(RuntimePods("Pod", "runner-JOB", {}),),
    paths=(_CONFIG,),
    read=_read,
    write=_write,
    fields=lambda _: ("nodeSelector", "tolerations", "affinity"),
    is_on=_runs_pods,
)
