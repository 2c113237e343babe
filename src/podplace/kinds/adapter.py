"""PlacementAdapter files, which say where a kind keeps the placement of its pods.

They also say how many those pods are, and what they request. Their paths read `groups.*.template`,
`workloads[name=webhook]` or `annotations[example.com/size]`. The shipped adapters have a file for
each API group, in `adapters/`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Final, Literal, TypeAlias, get_args

from msgspec import Meta

from podplace.decoding import Model, decode
from podplace.documents import Document, parse, read_sources
from podplace.edits import NamedItem, ValuePath, resolve, value_at
from podplace.kube.keys import AFFINITY_PARTS
from podplace.kube.readability import POD_SPEC, require_shape
from podplace.kube.terms import as_text
from podplace.results import FieldPath, InputError, Object, Problem, describe_value, join_words

PlacementField: TypeAlias = Literal[
    "nodeSelector",
    "tolerations",
    "affinity",
    "topologySpreadConstraints",
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
]
PodField: TypeAlias = Literal[
    "containers",
    "initContainers",
    "volumes",
    "priorityClassName",
    "runtimeClassName",
    "schedulerName",
    "hostNetwork",
]
Paths: TypeAlias = str | list[str]
EACH: Final = "*"
ROOT: Final = "$"
TOP: Final = "$$"
_ADDITIVE: Final = ("nodeSelector", "tolerations")
_DEFAULTS: Final = {
    **{field: {} for field in ("nodeSelector", "affinity", *AFFINITY_PARTS)},
    "tolerations": POD_SPEC["tolerations"],
    "topologySpreadConstraints": [{"topologyKey": str, "whenUnsatisfiable": str, "maxSkew": int}],
}
_SHIPPED: Final = Path(__file__).with_name("adapters")
_STEP: Final = re.compile(r"\[([^=\]]+)=([^\]]+)\]|\[([^=\]]+)\]|([^.\[\]]+)")
# A key in brackets needs a dot or a slash, so that `items[0]` is refused rather than never found.
_PART: Final = r"[^.\[\]]+(\[([^=\]]+=[^\]]+|[^=\]]*[./][^=\]]*)\])?"
_PATH: Final = re.compile(rf"{_PART}(\.{_PART})*")


def parse_path(text: str) -> ValuePath:
    steps = _STEP.findall(text)
    return tuple(name or quoted or NamedItem(key, value) for key, value, quoted, name in steps)


def as_list(paths: Paths) -> list[str]:
    return paths if isinstance(paths, list) else [paths]


def read_count(value: Any, path: FieldPath) -> int:
    """It may be in quotes only where all values are text."""
    is_text = not {"annotations", "sparkConf", "flinkConfiguration"}.isdisjoint(path[:-1])
    if is_text and re.fullmatch("[0-9]{1,9}", as_text(value)):
        return int(value)
    if type(value) is not int or value < 0:
        raise InputError(Problem(f"expected a whole number, found {describe_value(value)}", path))
    return value


def read_resource_requirements(value: Any, path: FieldPath) -> dict[str, Object]:
    """The `requests` and `limits` that are set, once they are known to hold quantities."""
    from podplace.kube.resources import read_resources  # `render` has little need of it.

    require_shape(value, {"requests": {}, "limits": {}}, path)
    parts = {part: own for part in ("requests", "limits") if (own := value_at(value, (part,)))}
    for part, quantities in parts.items():
        read_resources(quantities, (*path, part))
    return parts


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


class AdapterCount(Model, frozen=True):
    """How the operator gets from `replicas` to a number of pods."""

    default: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    at_least: Paths = []
    at_most: Paths = []
    times: str | None = None
    times_at_most: str | None = None
    factor: Annotated[int, Meta(ge=1, le=1000)] = 1
    further_workloads: str | None = None
    zero_when: list[dict[str, Any]] = []

    def problems(self) -> Iterator[Problem]:
        yield from _path_problems(self.at_least, "atLeast")
        yield from _path_problems(self.at_most, "atMost")
        yield from _path_problems(self.times or [], "times")
        yield from _path_problems(self.times_at_most or [], "timesAtMost")
        yield from _workload_problems(self.further_workloads, "furtherWorkloads")
        for index, conditions in enumerate(self.zero_when):
            yield from _condition_problems(conditions, "zeroWhen", index)


class AdapterContainer(Model, frozen=True):
    """A container that the operator makes."""

    name: str
    resources: Paths = []
    defaults: dict[str, Any] = {}
    keeps_defaults: bool = False
    limits_drop_defaults: bool = False
    requests: dict[str, str] = {}
    init: bool = False
    when: dict[str, Any] = {}

    def problems(self) -> Iterator[Problem]:
        yield from _path_problems(self.resources, "resources")
        for name, path in self.requests.items():
            yield from _path_problems(path, "requests", name)
        yield from _condition_problems(self.when, "when")
        for key in self.defaults.keys() - {"requests", "limits"}:
            yield Problem("expected requests or limits", ("defaults", key))
        try:
            if self.defaults:
                read_resource_requirements(self.defaults, ("defaults",))
        except InputError as error:
            yield from error.problems


class AdapterGap(Model, frozen=True):
    """Something about the pods that the adapter cannot tell."""

    what: str
    when: dict[str, Any] = {}

    def problems(self) -> Iterator[Problem]:
        return _condition_problems(self.when, "when")


class AdapterCase(Model, frozen=True):
    """Fields of `AdapterPods` that depend on a setting."""

    when: dict[str, Any]
    inherits: dict[str, Paths] = {}
    defaults: dict[str, Any] = {}
    always: dict[str, Any] = {}

    def problems(self) -> Iterator[Problem]:
        yield from _condition_problems(self.when, "when")
        for field, paths in self.inherits.items():
            yield from _path_problems(paths, "inherits", field)
        yield from _placement_problems(self.defaults, self.always)


class AdapterPods(Model, frozen=True):
    """One sort of pod that the kind makes. docs/custom-resources.md describes each field."""

    name: str = ""
    at: str = ""
    when: dict[str, Any] = {}
    when_any: dict[str, Any] = {}
    unless: dict[str, Any] = {}
    only_if_set: bool = False
    borrows: bool = False
    follows: list[PlacementField] = []
    leader: str | None = None
    template: str | None = None
    partial: bool = False
    under: str = ""
    fields: dict[str, Any] | None = None
    inherits: dict[str, Paths] = {}
    starts_from: dict[str, Paths] = {}
    patches: list[PlacementField] = []
    patches_by_index: bool = False
    empty_is_set: list[PlacementField] = []
    adds: dict[str, Paths] = {}
    exclusive: list[PlacementField] = []
    as_text: list[PlacementField] = []
    defaults: dict[str, Any] = {}
    always: dict[str, Any] = {}
    cases: list[AdapterCase] = []
    alongside: dict[str, Any] = {}
    workload: str | None = None
    labels: dict[str, str] = {}
    labels_from: list[str] = []
    replicas: Paths = []
    count: AdapterCount = AdapterCount()
    containers: list[AdapterContainer] = []
    pod_fields: dict[PodField, Paths] = {}
    formula: Literal["spark", "flink"] | None = None
    unchecked: list[AdapterGap] = []
    check_only: bool = False
    fallback: bool = False
    refuses: list[str] = []
    daemon_set: bool = False
    unreachable: str | None = None
    note: str | None = None

    def field_paths(self) -> dict[str, list[str]]:
        fields = self.fields
        if fields is None:
            fields = {name: name for name in get_args(PlacementField) if name not in AFFINITY_PARTS}
        return {name: as_list(own) for name, own in fields.items()}

    def problems(self) -> Iterator[Problem]:
        own = self.field_paths()
        for part, paths, known in (
            ("fields", own, get_args(PlacementField)),
            ("inherits", self.inherits, tuple(own)),
            ("startsFrom", self.starts_from, tuple(own)),
            ("adds", self.adds, _ADDITIVE),
        ):
            for name, path in paths.items():
                if name not in known:
                    yield Problem(f"expected {join_words(known or ['none'], 'or')}", (part, name))
                yield from _path_problems(path or "", part, name)
        for part in ("at", "under", "template", "replicas"):
            yield from _path_problems(getattr(self, part) or [], part)
        for index, path in enumerate(self.labels_from):
            yield from _path_problems(path, "labelsFrom", index)
        for field, own_paths in self.pod_fields.items():
            yield from _path_problems(own_paths, "podFields", field)
        yield from _condition_problems(self.when, "when")
        yield from _condition_problems(self.when_any, "whenAny")
        yield from _condition_problems(self.unless, "unless")
        yield from _workload_problems(self.workload, "workload")
        yield from _workload_problems(self.leader, "leader")
        if "affinity" in own and own.keys() & AFFINITY_PARTS:
            yield Problem("give either affinity or its parts, not both", ("fields",))
        yield from _placement_problems(self.defaults, self.always)


class AdapterSpec(Model, frozen=True):
    """`kinds` gives for each the path at which the paths of `pods` start.

    The `dormant` kinds make no pod on being applied.
    """

    group: str
    kinds: dict[str, str]
    pods: list[AdapterPods]
    dormant: list[str] = []

    def problems(self) -> Iterator[Problem]:
        for kind, root in self.kinds.items():
            yield from _path_problems(root or [], "kinds", kind)
        for index, kind in enumerate(self.dormant):
            if kind not in self.kinds:
                yield Problem(f"{kind} is not among `kinds`", ("dormant", index))


class Adapter(Model, frozen=True):
    api_version: Literal["podplace.dev/v1"]
    kind: Literal["PlacementAdapter"]
    spec: AdapterSpec
    metadata: dict[str, Any] = {}


def _path_problems(paths: Paths, *at: str | int) -> Iterator[Problem]:
    for path in as_list(paths):
        if not isinstance(path, str) or not _PATH.fullmatch(path):
            yield Problem("expected a path such as groups.*.pod or workloads[name=web]", at)


def _placement_problems(defaults: Object, always: Object) -> Iterator[Problem]:
    for name in sorted(always.keys() - {*_ADDITIVE, "topologySpreadConstraints"}):
        yield Problem(
            "expected nodeSelector, tolerations or topologySpreadConstraints", ("always", name)
        )
    for part, placement in (("defaults", defaults), ("always", always)):
        try:
            require_shape(placement, _DEFAULTS, (part,))
        except InputError as error:
            yield from error.problems


def _workload_problems(workload: str | None, field: str) -> Iterator[Problem]:
    if workload and not re.fullmatch("[A-Za-z]+/.+", workload):
        yield Problem("expected Kind/name, such as Deployment/{object}-web", (field,))


def _condition_problems(conditions: dict[str, Any], *at: str | int) -> Iterator[Problem]:
    for path, wanted in conditions.items():
        yield from _path_problems(path, *at, path)
        if not _is_condition(wanted):
            yield Problem("expected true, false or a regular expression", (*at, path))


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
def shipped_documents(group: str) -> list[Document]:
    path = _SHIPPED / f"{group}.yaml"
    return parse(read_sources([str(path)])[0]) if group in shipped_groups() else []


@cache
def shipped_adapters(group: str, kind: str = "") -> Adapters:
    """Given a kind, it loads only those whose text names it, in any case, since loading is slow."""
    documents = shipped_documents(group)
    return load_adapters(each for each in documents if kind.lower() in each.text.lower())
