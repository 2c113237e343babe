"""One placement field of one component: where it is kept, and what it is worth there."""

from typing import Any

from msgspec import Struct

from podplace.documents import Source, load_value, parse, rewrite, to_yaml
from podplace.edits import diff
from podplace.kinds.model import AFFINITY_PARTS
from podplace.kinds.paths import Path, resolve, value_at, with_value
from podplace.kube.objects import POD_SPEC, require_shape
from podplace.results import InputError, Object, Problem, describe_value


class Slot(Struct, frozen=True):
    """The first of `own` that is set counts, else `shared`, else `default`.

    What is at `added` joins that, and is never written. If `is_exclusive`, `shared` may not be set
    while any component sets its own.
    """

    field: str
    own: tuple[Path, ...]
    shared: Path | None = None
    added: Path | None = None
    default: Any = None
    is_text: bool = False
    is_exclusive: bool = False

    @property
    def path_in_pod(self) -> Path:
        return ("affinity", self.field) if self.field in AFFINITY_PARTS else (self.field,)

    def own_path_in(self, obj: Object) -> Path | None:
        return next((path for path in self.own if self._decoded(obj, path)), None)

    def read(self, obj: Object) -> Any:
        path = self.own_path_in(obj) or self.shared
        value = (self._decoded(obj, path) if path else None) or self.default
        if not (added := self._decoded(obj, self.added) if self.added else None):
            return value
        return added | (value or {}) if isinstance(added, dict) else added + (value or [])

    def without_added(self, obj: Object, value: Any) -> Any:
        if not value or not (added := self._decoded(obj, self.added) if self.added else None):
            return value
        if isinstance(value, dict):
            return {key: each for key, each in value.items() if added.get(key) != each}
        return [each for each in value if each not in added]

    def write(self, obj: Object, path: Path, value: Any) -> Object:
        old = self._decoded(obj, path)
        if (old or None) == (value or None):
            return obj
        if value and self.is_text:
            value = _edited_text(value_at(obj, path), old, value) if old else to_yaml(value)
        edited: Object = with_value(obj, path, value or None)
        return edited

    def _decoded(self, obj: Object, path: Path) -> Any:
        found, value = resolve(obj, path)
        if value and self.is_text:
            if not isinstance(value, str):
                message = f"expected YAML inside a string (`|`), found {describe_value(value)}"
                raise InputError(Problem(message, found))
            try:
                value = load_value(value, "its text")
            except InputError as error:
                raise InputError(Problem(str(error), found)) from None
        require_shape(value, value_at(POD_SPEC, self.path_in_pod), found)
        return value


def _edited_text(text: str, old: Any, new: Any) -> str:
    """Comments and quoting inside the string stay."""
    source = Source.from_text("its text", text)
    return rewrite(source, [(parse(source)[0], list(diff(old, new)))]).text
