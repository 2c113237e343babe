"""The placement fields that a kind has: where each is kept, and what they can say."""

from collections.abc import Collection
from itertools import zip_longest
from typing import Any, Final, NamedTuple

from msgspec import Struct

from podplace.documents import Source, load_value, parse, rewrite, to_yaml
from podplace.edits import ValuePath, diff, resolve, value_at, with_value
from podplace.kube.keys import AFFINITY_PARTS, PREFERRED, REQUIRED, REQUIRED_TERMS_PATH
from podplace.kube.logic import additions
from podplace.kube.readability import POD_SPEC, require_shape
from podplace.kube.requirements import NodeRequirements, required_terms
from podplace.kube.terms import extend_term, read_term
from podplace.results import InputError, Object, Problem, describe_value

# What reports call each part of a placement, with the field that carries it and its path in a pod.
_PARTS: Final[dict[str, tuple[str, ValuePath]]] = {
    "nodeSelector": ("nodeSelector", ("nodeSelector",)),
    "tolerations": ("tolerations", ("tolerations",)),
    "required node affinity": ("nodeAffinity", ("affinity", "nodeAffinity", REQUIRED)),
    "preferred node affinity": ("nodeAffinity", ("affinity", "nodeAffinity", PREFERRED)),
    "pod affinity": ("podAffinity", ("affinity", "podAffinity")),
    "pod anti-affinity": ("podAntiAffinity", ("affinity", "podAntiAffinity")),
    "topology spread": ("topologySpreadConstraints", ("topologySpreadConstraints",)),
}


def path_in_pod(field: str) -> ValuePath:
    return ("affinity", field) if field in AFFINITY_PARTS else (field,)


def field_in(spec: Object, field: str) -> Any:
    """The field's value in a pod's spec. An empty one is None."""
    return value_at(spec, path_in_pod(field)) or None


class Slot(Struct, frozen=True):
    """One placement field of one component.

    The first of `own` that is set counts, else `shared`, else `base` laid over `default`. If
    `is_patch`, it is laid over those two and does not replace them. What is at `added` joins the
    result, as does `always`. Only `own` and `shared` are ever written. If `is_exclusive`, `shared`
    may not be set while any component sets its own.
    """

    field: str
    own: tuple[ValuePath, ...]
    shared: ValuePath | None = None
    added: ValuePath | None = None
    default: Any = None
    is_text: bool = False
    is_exclusive: bool = False
    base: ValuePath | None = None
    always: Any = None
    is_patch: bool = False
    patches_by_index: bool = False
    empty_is_set: bool = False

    def own_path_in(self, obj: Object) -> ValuePath | None:
        is_set = (lambda value: value is not None) if self.empty_is_set else bool
        return next((path for path in self.own if is_set(self._decoded(obj, path))), None)

    def read(self, obj: Object) -> Any:
        """What the pods get. An empty value is None."""
        own = self.own_path_in(obj)
        value = self._decoded(obj, own or self.shared)
        start = overlay(self.default, self._decoded(obj, self.base) or None)
        if self.is_patch:
            value = overlay(start, value or None, self.patches_by_index)
        elif not own:
            value = value or start
        return _joined(self._additions(obj), value) or None

    def without_added(self, obj: Object, value: Any) -> Any:
        if not value or not (added := self._additions(obj)):
            return value
        if isinstance(value, dict):
            return {key: each for key, each in value.items() if added.get(key) != each}
        return [each for each in value if each not in added]

    def write(self, obj: Object, path: ValuePath, value: Any) -> Object:
        old = self._decoded(obj, path)
        if (old or None) == (value or None):
            return obj
        if value and self.is_text:
            value = _edited_text(value_at(obj, path), old, value) if old else to_yaml(value)
        edited: Object = with_value(obj, path, value or None)
        return edited

    def _additions(self, obj: Object) -> Any:
        return _joined(self.always, self._decoded(obj, self.added))

    def _decoded(self, obj: Object, path: ValuePath | None) -> Any:
        found, value = resolve(obj, path) if path else ((), None)
        if value and self.is_text:
            if not isinstance(value, str):
                message = f"expected YAML inside a string (`|`), found {describe_value(value)}"
                raise InputError(Problem(message, found))
            try:
                value = load_value(value, "its text")
            except InputError as error:
                raise InputError(Problem(str(error), found)) from None
        require_shape(value, value_at(POD_SPEC, path_in_pod(self.field)), found)
        return value


def overlay(base: Any, patch: Any, by_index: bool = False) -> Any:
    """Mappings are merged key by key. A list replaces another, unless it is merged `by_index`."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: overlay(base.get(key), each, by_index) for key, each in patch.items()}
    if by_index and isinstance(base, list) and isinstance(patch, list):
        return [overlay(old, new, by_index) for old, new in zip_longest(base, patch)]
    return base if patch is None else patch


def _joined(first: Any, second: Any) -> Any:
    if not first or not second:
        return first or second
    return first | second if isinstance(first, dict) else first + second


def _edited_text(text: str, old: Any, new: Any) -> str:
    """Comments and quoting inside the string stay."""
    source = Source.from_text("its text", text)
    return rewrite(source, [(parse(source)[0], list(diff(old, new)))]).text


class Translation(NamedTuple):
    """`lost` names the parts that are not in `spec`, since no field can carry them."""

    spec: Object
    lost: list[str]

    @property
    def would_strand(self) -> bool:
        """Whether the pod would be sent to nodes whose taints it cannot be made to tolerate."""
        return any(_PARTS[part][0] == "tolerations" for part in self.lost)


def translate(own: Object, wanted: Object, fields: Collection[str]) -> Translation:
    """Say `wanted` with only these fields. If that would strand the pod, it keeps its `own`."""
    has = {*fields, *(AFFINITY_PARTS if "affinity" in fields else ())}
    spec = wanted
    if "nodeAffinity" in has and "nodeSelector" not in has:
        spec = _selector_as_affinity(own, wanted)
    elif "nodeSelector" in has and "nodeAffinity" not in has:
        spec = _affinity_as_selector(own, wanted)
    lost = []
    for name, (field, path) in _PARTS.items():
        if field not in has and (value_at(spec, path) or None) != (value_at(own, path) or None):
            lost.append(name)
            spec = with_value(spec, path, value_at(own, path))
    translation = Translation(spec, lost)
    if translation.would_strand or (lost and _keeps_old_requirement(own, wanted, has)):
        return Translation(own, lost)
    return translation


def _keeps_old_requirement(own: Object, wanted: Object, has: set[str]) -> bool:
    """Whether a requirement that was to go has no field. The pod would then be half moved."""
    before = NodeRequirements.of(own)
    fixed = NodeRequirements(
        () if "nodeSelector" in has else before.selector,
        None if "nodeAffinity" in has else before.terms,
    )
    return not NodeRequirements.of(wanted).implies(fixed.alternatives())


def _selector_as_affinity(own: Object, wanted: Object) -> Object:
    fixed = NodeRequirements.of(own).selector
    selector = tuple(each for each in NodeRequirements.of(wanted).selector if each not in fixed)
    if not selector or not set(fixed) <= set(NodeRequirements.of(wanted).selector):
        return wanted
    if (terms := required_terms(wanted)) is None:
        terms = [extend_term({}, selector)]
    else:
        terms = [
            extend_term(term, added)
            for term in terms
            for added in additions(read_term(term), [selector])
        ] or terms
    spec: Object = with_value(wanted, REQUIRED_TERMS_PATH, terms)
    return with_value(spec, ("nodeSelector",), own.get("nodeSelector")) or {}


def _affinity_as_selector(own: Object, wanted: Object) -> Object:
    """Only one term of single values can be said so."""
    alternatives = NodeRequirements.of(wanted).alternatives()
    if required_terms(own) is not None or required_terms(wanted) is None or len(alternatives) != 1:
        return wanted
    term = alternatives[0]
    exact = {e.key: e.values[0] for e in term if e.operator == "In" and len(e.values) == 1}
    if any(e.is_field or e.key not in exact for e in term):
        return wanted
    spec: Object = with_value(wanted, ("affinity", "nodeAffinity", REQUIRED), None)
    return {**spec, "nodeSelector": exact | (wanted.get("nodeSelector") or {})}
