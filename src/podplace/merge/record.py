"""The record of what admission did to a DaemonSet's template, so that it can be undone.

The webhook and exported admission policies write the same text, each under its own annotation. CEL
cannot parse JSON, so the text is the lines of `Line`, each a list of items separated by tabs. No
separator is valid in a label or a toleration. The JSON that 0.1.0's webhook stored is read too.

It is kept on the template, so `rollout undo` brings back the record of the revision it restores.
Anyone who can edit the DaemonSet can forge it. That gains nothing: what is left when it is taken
out counts as the owner's own placement, and the fence never reads it.
"""

import json
from collections.abc import Hashable, Iterable
from enum import IntEnum
from typing import Any, Final

import msgspec
from msgspec import Struct

from podplace.edits import value_at, with_value
from podplace.kube import keys
from podplace.kube.logic import limit_combinations
from podplace.kube.normal_form import normal_form
from podplace.kube.readability import POD_SPEC, require_shape
from podplace.kube.requirements import required_terms
from podplace.kube.terms import (
    NEVER,
    Expression,
    Term,
    as_text,
    extend_term,
    read_labels,
    read_term,
)
from podplace.merge.draft import Draft, Outcome
from podplace.results import FieldPath, InputError, Object, PodplaceError

# Each pod gets a copy, and all of an object's annotations must fit in 256 KiB.
MAX_RECORD_BYTES: Final = 64 * 1024
_MAX_RECORDS: Final = 16  # Of one template, so that forged ones cannot keep the webhook busy.

FIELD_MARK: Final = "@"
"""Goes before the key of a `matchFields` expression, to tell it from a label's key."""

TOLERATION_FIELDS: Final = ("key", "operator", "value", "effect", "tolerationSeconds")
TERM_LISTS: Final = (
    ("nodeAffinity", keys.PREFERRED),
    ("podAffinity", keys.REQUIRED),
    ("podAffinity", keys.PREFERRED),
    ("podAntiAffinity", keys.REQUIRED),
    ("podAntiAffinity", keys.PREFERRED),
)
"""The lists of an affinity to which the merge only ever adds."""

_PATHS: Final[tuple[FieldPath, ...]] = (
    ("nodeSelector",),
    keys.REQUIRED_TERMS_PATH,
    ("tolerations",),
    *(("affinity", *path) for path in TERM_LISTS),
)


class Line(IntEnum):
    """The lines of a record, with an example of an item on each."""

    SELECTOR_BEFORE = 0  # disk=ssd
    SELECTOR_AFTER = 1
    TERMS_BEFORE = 2  # - zone,In,a,b gpu,Exists
    TERMS_AFTER = 3
    TOLERATIONS_BEFORE = 4  # dedicated|Equal|edge|NoExecute|60
    TOLERATIONS_AFTER = 5
    ADDED_TERMS = 6  # podAffinity.required... {"labelSelector":{}, "topologyKey":"zone"}


class _Record(Struct, frozen=True):
    """The placement that the merge changed, as it found it and as it left it."""

    before: Object
    after: Object


def with_record(template: Object, outcome: Outcome) -> Object:
    """The template as the merge leaves it, annotated if the merge changed it."""
    if not outcome.edits:
        return template
    if len(text := _write(template["spec"], outcome.spec)) > MAX_RECORD_BYTES:
        raise PodplaceError(
            f"the record of its placement would pass the limit of {MAX_RECORD_BYTES:,} bytes"
        )
    added = {keys.POLICIES_ANNOTATION: ",".join(outcome.applied), keys.RECORD_ANNOTATION: text}
    return _annotated({**template, "spec": outcome.spec}, _annotations(template) | added)


def own_template(template: Object) -> Object:
    """The template without what the webhook, or any exported admission policy, did to it."""
    exports = sorted(
        key for key in _annotations(template) if key.startswith(keys.CEL_RECORD_PREFIX)
    )
    return without_records(template, [keys.RECORD_ANNOTATION, *exports])


def exported_policies(template: Object) -> set[str]:
    """The policies that last placed the template, if it has the record of an export."""
    annotations = _annotations(template)
    if not any(key.startswith(keys.CEL_RECORD_PREFIX) for key in annotations):
        return set()
    return set(filter(None, as_text(annotations.get(keys.POLICIES_ANNOTATION)).split(",")))


def without_records(template: Object, annotation_keys: Iterable[str]) -> Object:
    """The template with these records undone. One that cannot be read undoes nothing."""
    annotations = dict(_annotations(template))
    if not (texts := [annotations.pop(key) for key in annotation_keys if key in annotations]):
        return template
    annotations.pop(keys.POLICIES_ANNOTATION, None)
    draft = Draft(template["spec"], {})
    records = list(filter(None, (_read(as_text(text)) for text in texts[:_MAX_RECORDS])))
    while records:
        limit_combinations(len(required_terms(draft.spec) or ()))
        # Records can lie on top of each other. The topmost left the template as it is now.
        records.remove(record := min(records, key=lambda each: _edits_since(each, draft.spec)))
        for path in _PATHS:
            before, after = value_at(record.before, path), value_at(record.after, path)
            now = value_at(draft.spec, path)
            if (own := _revert(str(path[-1]), before, after, now)) is not now:
                draft.put(path, own)
    return _annotated({**template, "spec": draft.spec}, annotations)


def _annotations(template: Object) -> Object:
    return value_at(template, ("metadata", "annotations")) or {}


def _annotated(template: Object, annotations: Object) -> Object:
    annotated: Object = with_value(template, ("metadata", "annotations"), annotations or None)
    return annotated


def key_of(expression: Expression) -> str:
    return FIELD_MARK * expression.is_field + expression.key


def _write(before: Object, after: Object) -> str:
    specs = before, after
    selectors = (read_labels(spec.get("nodeSelector")) for spec in specs)
    lines = [
        *(sorted(f"{e.key}={e.values[0]}" for e in selector) for selector in selectors),
        *(list(map(_write_term, required_terms(s) or ())) for s in specs),
        *(list(map(_write_toleration, s.get("tolerations") or ())) for s in specs),
        [
            # Spelled as CEL's `format` spells it, since an export compares the text.
            f"{'.'.join(path)} {json.dumps(term, sort_keys=True, separators=(', ', ':'))}"
            for path in TERM_LISTS
            for term in value_at(after, ("affinity", *path)) or ()
            if term not in (value_at(before, ("affinity", *path)) or ())
        ],
    ]
    return "\n".join("\t".join(line) for line in lines)


def _write_term(term: Object) -> str:
    """A dash leads it, so that an empty term is an item too."""
    texts = (",".join((key_of(e), e.operator, *e.values)) for e in _expressions(term))
    return " ".join(("-", *texts))


def _write_toleration(toleration: Object | None) -> str:
    return "|".join(as_text((toleration or {}).get(field)) for field in TOLERATION_FIELDS)


def _read(text: str) -> _Record | None:
    if len(text) > MAX_RECORD_BYTES:
        return None
    try:
        is_json = text.startswith("{")
        record = msgspec.json.decode(text, type=_Record) if is_json else _read_lines(text)
        for spec in (record.before, record.after):
            require_shape(spec, POD_SPEC, ())
            limit_combinations(len(required_terms(spec) or ()))
            normal_form(spec)  # Unknown fields in it may be nested too deeply to compare.
    except (ValueError, RecursionError, InputError):
        return None
    return record


def _read_lines(text: str) -> _Record:
    items = (list(filter(None, line.split("\t"))) for line in text.split("\n"))
    lines = dict(zip(Line, items, strict=True))
    before = _read_spec(
        lines[Line.SELECTOR_BEFORE], lines[Line.TERMS_BEFORE], lines[Line.TOLERATIONS_BEFORE]
    )
    after = _read_spec(
        lines[Line.SELECTOR_AFTER], lines[Line.TERMS_AFTER], lines[Line.TOLERATIONS_AFTER]
    )
    for item in lines[Line.ADDED_TERMS]:
        name, term = item.split(" ", 1)
        path = ("affinity", *TERM_LISTS[[".".join(each) for each in TERM_LISTS].index(name)])
        after = with_value(after, path, [*(value_at(after, path) or ()), msgspec.json.decode(term)])
    return _Record(before, after)


def _read_spec(selector: list[str], terms: list[str], tolerations: list[str]) -> Any:
    spec = {
        "nodeSelector": dict(pair.split("=") for pair in selector),
        "tolerations": list(map(_read_toleration, tolerations)),
    }
    return with_value(spec, keys.REQUIRED_TERMS_PATH, list(map(_read_term, terms)))


def _read_term(text: str) -> Object:
    expressions = (
        Expression(
            key.removeprefix(FIELD_MARK), operator, tuple(values), key.startswith(FIELD_MARK)
        )
        for key, operator, *values in (each.split(",") for each in text.split(" ")[1:])
    )
    return extend_term({}, expressions)


def _read_toleration(text: str) -> Object:
    fields = zip(TOLERATION_FIELDS, text.split("|"), strict=True)
    return {
        name: int(part) if name == "tolerationSeconds" else part for name, part in fields if part
    }


def _edits_since(record: _Record, spec: Object) -> int:
    """How many of the fields that the record knows are no longer as the merge left them."""
    left = ((str(path[-1]), value_at(record.after, path), value_at(spec, path)) for path in _PATHS)
    return sum(not _is_same(field, after, now) for field, after, now in left if after)


def _is_same(field: str, one: Any, other: Any) -> bool:
    return normal_form(one or None, field) == normal_form(other or None, field)


def _revert(field: str, before: Any, after: Any, now: Any) -> Any:
    """A field as the merge left it goes back to what it was. An edited one loses what was added."""
    if _is_same(field, before, after):
        return now
    if _is_same(field, now, after):
        return before
    if _is_same(field, now, before) or not now or not after:
        return now
    if field == "nodeSelector":
        labels = {k: (before or {}).get(k) if v == after.get(k) else v for k, v in now.items()}
        return {key: value for key, value in labels.items() if value is not None}
    if field == "nodeSelectorTerms":
        return _revert_terms(before or [], after, now)
    added = set(map(normal_form, after)).difference(map(normal_form, before or ()))
    return [item for item in now if normal_form(item) not in added]


def _revert_terms(before: list[Object], after: list[Object], now: list[Object]) -> list[Object]:
    """Each term of `after` is one of `before` with expressions added; take those out again."""
    owns, merged = ([set(_expressions(term)) for term in terms] for terms in (before, after))
    reverted: dict[Hashable, Object] = {}
    for term in now:
        has = set(_expressions(term))
        if has and has not in owns:
            grown = _closest(has, merged)
            if (added := grown - _closest(grown, owns)) <= has:
                term = extend_term({}, (e for e in _expressions(term) if e not in added))
                if not term:
                    continue
        reverted.setdefault(normal_form(term), term)
    return list(reverted.values())


def _expressions(term: Object) -> Term:
    return tuple(e for e in read_term(term) if e is not NEVER)


def _closest(term: set[Expression], others: list[set[Expression]]) -> set[Expression]:
    return max(others, key=lambda other: (other <= term, len(other & term)), default=set())
