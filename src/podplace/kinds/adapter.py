"""PlacementAdapter files, which say where a kind keeps the placement of its pods.

Their paths read `groups.*.template` or `workloads[name=webhook]`. The shipped adapters have a file
for each API group, in `adapters/`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Final, Literal, TypeAlias, get_args

from msgspec import Meta

from podplace.decoding import Model, decode
from podplace.documents import Document, parse, read_sources
from podplace.edits import NamedItem, ValuePath, resolve
from podplace.kube.objects import POD_SPEC, require_shape
from podplace.results import FieldPath, InputError, Problem, join_words

PlacementField: TypeAlias = Literal[
    "nodeSelector",
    "tolerations",
    "affinity",
    "topologySpreadConstraints",
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
]
AFFINITY_PARTS: Final = ("nodeAffinity", "podAffinity", "podAntiAffinity")
EACH: Final = "*"
ROOT: Final = "$"
_PATH: Final = r"^$|^[^.\[\]]+(\[[^=\]]+=[^\]]+\])?(\.[^.\[\]]+(\[[^=\]]+=[^\]]+\])?)*$"
_ADDITIVE: Final = ("nodeSelector", "tolerations")
_DEFAULTS: Final = {"nodeSelector": {}, "tolerations": POD_SPEC["tolerations"], "affinity": {}}
_SHIPPED: Final = Path(__file__).with_name("adapters")
_STEP: Final = re.compile(r"\[([^=\]]+)=([^\]]+)\]|([^.\[\]]+)")


def parse_path(text: str) -> ValuePath:
    return tuple(name or NamedItem(key, value) for key, value, name in _STEP.findall(text))


def expand(value: Any, path: ValuePath, at: FieldPath = ()) -> Iterator[FieldPath]:
    """The paths of the mappings that are there, with an item's own step in place of each `*`."""
    if not path:
        yield from [at] if isinstance(value, dict) else ()
        return
    steps: Iterable[Any] = resolve(value, path[:1])[0]
    if path[0] == EACH and isinstance(value, dict | list):
        steps = value if isinstance(value, dict) else range(len(value))
    for step in steps:
        yield from expand(value[step], path[1:], (*at, step))


class AdapterPods(Model, frozen=True):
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
    exclusive: list[PlacementField] = []
    as_text: list[PlacementField] = []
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
            fields = {name: name for name in get_args(PlacementField) if name not in AFFINITY_PARTS}
        return {name: own if isinstance(own, list) else [own] for name, own in fields.items()}

    def problems(self) -> Iterator[Problem]:
        own = self.field_paths()
        for part, paths in (("fields", own), ("inherits", self.inherits), ("adds", self.adds)):
            known = {"fields": get_args(PlacementField), "inherits": own}.get(part, _ADDITIVE)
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


class AdapterSpec(Model, frozen=True):
    """`kinds` gives for each the path at which the paths of `pods` start."""

    group: str
    kinds: dict[str, str]
    pods: list[AdapterPods]

    def problems(self) -> Iterator[Problem]:
        for kind, root in self.kinds.items():
            yield from _path_problems([root], "kinds", kind)


class Adapter(Model, frozen=True):
    api_version: Literal["podplace.dev/v1"]
    kind: Literal["PlacementAdapter"]
    spec: AdapterSpec
    metadata: dict[str, Any] = {}


def _path_problems(paths: list[Any], *at: str | int) -> Iterator[Problem]:
    is_needed = at[0] in ("fields", "inherits", "adds", "when", "unless", "labelsFrom")
    for path in paths or [None]:
        if not isinstance(path, str) or not re.match(_PATH, path) or (is_needed and not path):
            yield Problem("expected a path such as groups.*.pod or workloads[name=web]", at)


def _is_condition(wanted: Any) -> bool:
    try:
        return isinstance(wanted, bool) or bool(isinstance(wanted, str) and re.compile(wanted))
    except re.error:
        return False


Adapters: TypeAlias = dict[tuple[str, str], AdapterSpec]
"""By API group and kind."""


def load_adapters(documents: Iterable[Document]) -> Adapters:
    adapters: Adapters = {}
    problems: list[Problem] = []
    for document in documents:
        adapter, own = decode(Adapter, document.data, document.raw)
        problems += InputError(*own).located(document.locate).problems
        problems += (Problem("is given twice", *each) for each in document.duplicate_keys())
        if not adapter:
            continue
        for kind in adapter.spec.kinds:
            if adapters.setdefault((adapter.spec.group, kind), adapter.spec) is not adapter.spec:
                where = document.locate(("spec", "kinds", kind))
                problems.append(Problem(f"{kind} has an adapter already", location=where))
    if problems:
        raise InputError(*problems)
    return adapters


@cache
def shipped_groups() -> frozenset[str]:
    return frozenset(path.stem for path in _SHIPPED.glob("*.yaml"))


@cache
def shipped_adapters(group: str) -> Adapters:
    if group not in shipped_groups():
        return {}
    return load_adapters(parse(read_sources([str(_SHIPPED / f"{group}.yaml")])[0]))
