"""Take a workload's requirements on some node labels away, for `remove` and `Override`."""

from collections.abc import Collection

from podplace.kube.keys import REQUIRED_TERMS_PATH
from podplace.kube.requirements import required_terms
from podplace.kube.terms import TERM_PARTS, as_text
from podplace.merge.draft import Draft
from podplace.results import Object


def strip_keys(draft: Draft, keys: Collection[str]) -> bool:
    """Strip them, and say whether there were any."""
    before = draft.spec
    selector = draft.spec.get("nodeSelector") or {}
    if any(key in selector for key in keys):
        draft.put(("nodeSelector",), {k: v for k, v in selector.items() if k not in keys})
    terms = required_terms(draft.spec) or []
    stripped = [_without(term, keys) if term else term for term in terms]
    if any(
        old != new and not _has_expressions(new) for old, new in zip(terms, stripped, strict=True)
    ):
        # With nothing left to ask, that term would admit any node; written empty, it admits none.
        draft.put(REQUIRED_TERMS_PATH[:-1], None)
    elif stripped != terms:
        draft.put(REQUIRED_TERMS_PATH, stripped)
    return draft.spec is not before


def _has_expressions(term: Object) -> bool:
    return any(term.get(part) for part, _ in TERM_PARTS)


def _without(term: Object, keys: Collection[str]) -> Object:
    stripped = dict(term)
    for part, _ in TERM_PARTS:
        if expressions := term.get(part):
            stripped[part] = [e for e in expressions if as_text((e or {}).get("key")) not in keys]
            if not stripped[part]:
                del stripped[part]
    return stripped
