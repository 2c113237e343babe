"""The record of what admission did to a DaemonSet's template, so that it can be undone.

It is kept on the template, so `rollout undo` brings back the record of the revision it restores.
Anyone who can edit the DaemonSet can forge it. That gains nothing: what is left when it is taken
out counts as the owner's own placement, and the fence never reads it.
"""

from collections.abc import Hashable
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct

from podplace.kube.keys import PLACEMENT_FIELDS, POLICIES_ANNOTATION, RECORD_ANNOTATION
from podplace.kube.logic import limit_combinations
from podplace.kube.objects import POD_SPEC, require_shape
from podplace.kube.requirements import required_terms
from podplace.kube.terms import TERM_PARTS
from podplace.merge import Outcome
from podplace.results import InputError, Object, PodplaceError

# Each pod gets a copy, and all of an object's annotations must fit in 256 KiB.
MAX_RECORD_BYTES: Final = 64 * 1024


class _Record(Struct, frozen=True, rename="camel"):
    """The placement fields that the merge changed, as it found them and as it left them."""

    api_version: Literal["podplace.dev/v1"]
    before: Object
    after: Object


def with_record(template: Object, outcome: Outcome) -> Object:
    """The template as the merge leaves it, annotated if the merge changed it."""
    if not outcome.edits:
        return template
    specs = template["spec"], outcome.spec
    changed = [field for field in PLACEMENT_FIELDS if specs[0].get(field) != specs[1].get(field)]
    before, after = ({field: spec[field] for field in changed if field in spec} for spec in specs)
    record = msgspec.json.encode(_Record("podplace.dev/v1", before, after), order="sorted")
    if len(record) > MAX_RECORD_BYTES:
        raise PodplaceError(
            f"the record of its placement would pass the limit of {MAX_RECORD_BYTES:,} bytes"
        )
    annotations = {
        **_annotations(template),
        POLICIES_ANNOTATION: ",".join(outcome.applied),
        RECORD_ANNOTATION: record.decode(),
    }
    return _annotated({**template, "spec": outcome.spec}, annotations)


def own_template(template: Object) -> Object:
    """The template without what admission did to it. With no readable record, all is its own."""
    annotations = dict(_annotations(template))
    if (text := annotations.pop(RECORD_ANNOTATION, None)) is None:
        return template
    annotations.pop(POLICIES_ANNOTATION, None)
    spec = dict(template["spec"])
    if record := _read_record(text):
        limit_combinations(len(required_terms(spec) or ()))
        for field in PLACEMENT_FIELDS:
            spec[field] = revert(record.before.get(field), record.after.get(field), spec.get(field))
            if not spec[field]:
                del spec[field]
    return _annotated({**template, "spec": spec}, annotations)


def _read_record(text: str) -> _Record | None:
    if len(text) > MAX_RECORD_BYTES:
        return None
    try:
        record = msgspec.json.decode(text, type=_Record)
        for spec in (record.before, record.after):
            require_shape(spec, POD_SPEC, ())
            limit_combinations(len(required_terms(spec) or ()))
    except (ValueError, RecursionError, InputError):
        return None
    return record


def _annotations(template: Object) -> Object:
    return (template.get("metadata") or {}).get("annotations") or {}


def _annotated(template: Object, annotations: Object) -> Object:
    metadata = {**(template.get("metadata") or {}), "annotations": annotations}
    if not annotations:
        del metadata["annotations"]
    return {**template, "metadata": metadata}


def revert(before: Any, after: Any, current: Any, field: str = "") -> Any:
    """`current`, less the change from `before` to `after`. None is an absent value."""
    if _form(current) == _form(after):
        return before
    if _form(current) == _form(before) or not isinstance(current, type(after)):
        return current
    if isinstance(current, dict):
        before = before or {}
        values = {k: revert(before.get(k), after.get(k), v, k) for k, v in current.items()}
        return {key: value for key, value in values.items() if value is not None} or None
    if field == "nodeSelectorTerms":
        return _revert_terms(before or [], after, current) or None
    if isinstance(current, list):
        added = set(map(_form, after)).difference(map(_form, before or ()))
        return [item for item in current if _form(item) not in added] or None
    return current


def _revert_terms(before: list[Object], after: list[Object], current: list[Object]) -> list[Object]:
    """Each term of `after` is one of `before` with expressions added; take those out again."""
    owns = [_expressions(term) for term in before]
    merged = [_expressions(term) for term in after]
    reverted: dict[Hashable, Object] = {}
    for term in current:
        has = _expressions(term)
        if has and has not in owns:
            grown = _closest(has, merged)
            added = grown - _closest(grown, owns)
            if added <= has:
                parts = {
                    part: [e for e in term.get(part) or () if _form(e) not in added]
                    for part, _ in TERM_PARTS
                }
                if not (term := {part: kept for part, kept in parts.items() if kept}):
                    continue
        reverted.setdefault(_form(term), term)
    return list(reverted.values())


def _expressions(term: Object) -> set[Hashable]:
    return {_form(e) for part, _ in TERM_PARTS for e in (term or {}).get(part) or ()}


def _closest(term: set[Hashable], others: list[set[Hashable]]) -> set[Hashable]:
    return max(others, key=lambda other: (other <= term, len(other & term)), default=set())


def _form(value: Any) -> Hashable:
    """Equal for values that the API server stores alike: it drops empty lists and texts."""
    if isinstance(value, list):
        return tuple(map(_form, value))
    if isinstance(value, dict):
        return frozenset(
            (key, _form(item))
            for key, item in value.items()
            if item not in (None, []) and not (item == "" and key in ("key", "value", "effect"))
        )
    scalar: Hashable = value
    return scalar
