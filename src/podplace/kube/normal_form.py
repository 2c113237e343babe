"""Compare placements by what they mean, however they were written or stored."""

from collections.abc import Hashable
from typing import Any, Final

from podplace.kube.keys import PREFERRED
from podplace.results import Object

# The first toleration that matches sets the seconds, and a repeated preference counts twice.
_SEQUENCES: Final = ("tolerations", PREFERRED)
_LABEL_MAPS: Final = ("nodeSelector", "matchLabels")
_SELECTORS: Final = ("labelSelector", "namespaceSelector")
_LABEL_KEYS: Final = {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}
_UNSET: Final = (None, "", (), frozenset[Hashable]())


def normal_form(value: Any, field: str = "") -> Hashable:
    """A value that is equal for two placements, or parts of them, that differ only in spelling.

    Empty fields count as unset, and the order of a list counts only where it has a meaning. An
    empty label selector is not unset: it selects everything. A term as the API server stored it,
    with its `matchLabelKeys` merged into its selector, equals the term as it was written.

    `field` is the name of the field that holds `value`, if it is a list or a mapping of labels.
    """
    if isinstance(value, list):
        return (tuple if field in _SEQUENCES else frozenset)(map(normal_form, value))
    if not isinstance(value, dict):
        scalar: Hashable = value
        return scalar
    if field in _LABEL_MAPS:
        return frozenset(value.items())
    forms = ((key, normal_form(item, key)) for key, item in _without_label_keys(value).items())
    return frozenset(
        (key, form)
        for key, form in forms
        if form not in _UNSET or (key in _SELECTORS and form is not None)
    )


def _without_label_keys(term: Object) -> Object:
    """For each of a term's label keys, the API server adds an expression with the pod's value."""
    if not (selector := term.get("labelSelector")):
        return term
    merged = [(key, op) for field, op in _LABEL_KEYS.items() for key in term.get(field) or ()]
    written = [
        e
        for e in selector.get("matchExpressions") or ()
        if not (
            e and (e.get("key"), e.get("operator")) in merged and len(e.get("values") or ()) == 1
        )
    ]
    return {**term, "labelSelector": {**selector, "matchExpressions": written}}
