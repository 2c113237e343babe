"""The PlacementAdapter file format: where a kind keeps the placement of its pods."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Final, Literal, TypeAlias, get_args

from msgspec import Meta

from podplace.decoding import Model
from podplace.kinds.paths import PATTERN
from podplace.kube.objects import POD_SPEC, require_shape
from podplace.results import InputError, Problem, join_words

Field: TypeAlias = Literal[
    "nodeSelector",
    "tolerations",
    "affinity",
    "topologySpreadConstraints",
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
]
AFFINITY_PARTS: Final = ("nodeAffinity", "podAffinity", "podAntiAffinity")


class Pods(Model, frozen=True):
    """One sort of pod that the kind makes. docs/custom-resources.md describes each field."""

    name: str = ""
    at: str = ""
    when: dict[str, Any] = {}
    unless: dict[str, Any] = {}
    only_if_set: bool = False
    borrows: bool = False
    template: str | None = None
    under: str = ""
    fields: dict[str, Any] | None = None
    inherits: dict[str, str] = {}
    adds: dict[str, str] = {}
    exclusive: list[Field] = []
    as_text: list[Field] = []
    defaults: dict[str, Any] = {}
    alongside: dict[str, Any] = {}
    workload: Annotated[str, Meta(pattern="^[A-Za-z]+/.+$")] | None = None
    labels: dict[str, str] = {}
    labels_from: list[str] = []
    replicas: str | None = None
    daemon_set: bool = False
    unreachable: str | None = None
    note: str | None = None

    def field_paths(self) -> dict[str, list[str]]:
        fields = self.fields
        if fields is None:
            fields = {name: name for name in get_args(Field) if name not in AFFINITY_PARTS}
        return {name: own if isinstance(own, list) else [own] for name, own in fields.items()}

    def problems(self) -> Iterator[Problem]:
        own = self.field_paths()
        for part, paths in (("fields", own), ("inherits", self.inherits), ("adds", self.adds)):
            known = {"fields": get_args(Field), "inherits": own}.get(part, _ADDITIVE)
            for name, path in paths.items():
                if name not in known:
                    yield Problem(f"expected {join_words(known or ['none'], 'or')}", (part, name))
                yield from _path_problems(path if isinstance(path, list) else [path], part, name)
        for part in ("at", "under", "template", "replicas"):
            yield from _path_problems([getattr(self, part) or ""], part)
        for index, path in enumerate(self.labels_from):
            yield from _path_problems([path], "labelsFrom", index)
        for part, conditions in (("when", self.when), ("unless", self.unless)):
            for path, wanted in conditions.items():
                yield from _path_problems([path], part, path)
                if not _is_condition(wanted):
                    yield Problem("expected true, false or a regular expression", (part, path))
        if "affinity" in own and own.keys() & AFFINITY_PARTS:
            yield Problem("give either affinity or its parts, not both", ("fields",))
        try:
            require_shape(self.defaults, _DEFAULTS, ("defaults",))
        except InputError as error:
            yield from error.problems


class Spec(Model, frozen=True):
    """`kinds` gives for each the path at which the paths of `pods` start."""

    group: str
    kinds: dict[str, str]
    pods: list[Pods]

    def problems(self) -> Iterator[Problem]:
        for kind, root in self.kinds.items():
            yield from _path_problems([root], "kinds", kind)


class Adapter(Model, frozen=True):
    api_version: Literal["podplace.dev/v1"]
    kind: Literal["PlacementAdapter"]
    spec: Spec
    metadata: dict[str, Any] = {}


_ADDITIVE: Final = ("nodeSelector", "tolerations")
_DEFAULTS: Final = {"nodeSelector": {}, "tolerations": POD_SPEC["tolerations"], "affinity": {}}


def _path_problems(paths: list[Any], *at: str | int) -> Iterator[Problem]:
    is_needed = at[0] in ("fields", "inherits", "adds", "when", "unless", "labelsFrom")
    for path in paths or [None]:
        if not isinstance(path, str) or not re.match(PATTERN, path) or (is_needed and not path):
            yield Problem("expected a path such as groups.*.pod or workloads[name=web]", at)


def _is_condition(wanted: Any) -> bool:
    try:
        return isinstance(wanted, bool) or bool(isinstance(wanted, str) and re.compile(wanted))
    except re.error:
        return False
