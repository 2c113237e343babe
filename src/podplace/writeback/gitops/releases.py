"""The values that place a release of a repository, from the solver behind `podplace values`."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Final, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podplace import __version__
from podplace.documents import Document, Source, parse
from podplace.edits import value_at
from podplace.kinds.builtin import custom_group
from podplace.policy.selection import Policies
from podplace.results import FieldPath, Object, PodplaceError, join_words
from podplace.sources.gitops import BuiltObject, ChartRelease
from podplace.sources.gitops.cache import Pieces, digest
from podplace.sources.gitops.objects import merged
from podplace.sources.gitops.tools import BuildOptions, Tools
from podplace.sources.inventory import Kinds
from podplace.writeback.gitops.routes import first_name
from podplace.writeback.values.helm import Helm, Release
from podplace.writeback.values.renders import Rendering, other_changes
from podplace.writeback.values.solver import Solver

CRD: Final = "CustomResourceDefinition"
NAME: Final = ("metadata", "name")


class Solved(Struct, frozen=True):
    """`misses` say why no key reaches a workload, by its name; `failure`, why none reaches any.

    Values that place pods which are made `at_run_time` must change more than placement fields.
    """

    values: Object = {}
    misses: Mapping[str, str] = {}
    failure: str | None = None
    notes: Sequence[str] = ()
    may_make_pods: bool = False
    at_run_time: bool = False
    misses_at_run_time: Sequence[str] = ()


class _RandomFields(NamedTuple):
    """`names` are the kinds and names that stay. In `fields`, a name that does not is None."""

    names: set[tuple[str | None, str]]
    fields: set[tuple[str | None, str | None, FieldPath]]


def merged_values(release: ChartRelease) -> Object:
    values: Object = reduce(merged, (each.values for each in release.values), {})
    return values


class _CachedHelm(Helm):
    """Each render also shows the `surroundings`: what the rest of the repository says of the
    release's namespaces and kinds."""

    def __init__(
        self,
        release: ChartRelease,
        scratch: Path,
        tools: Tools,
        surroundings: Sequence[Document] | None,
    ) -> None:
        values = json.dumps(merged_values(release))
        (scratch / "own.json").write_text(values)
        flags = [*release.flags, *(each.flag for each in release.values if each.flag)]
        chart, program = str(release.chart.folder), tools.path_of("helm")
        given = Release(
            chart, program, release.name, release.namespace, [str(scratch / "own.json")], flags
        )
        super().__init__(given, scratch, lambda _: None)
        self._cache, self._surroundings = tools.cache, surroundings
        # The chart's folder in the cache is named after its content.
        self._key = __version__, tools.version("helm"), chart, release.name, release.namespace
        self._key_of_values = values, flags

    def render(self, purpose: str, values: Object, is_probe: bool = False) -> list[Document]:
        def run(_: Path) -> Pieces:
            documents = Helm.render(self, purpose, values, is_probe)
            return [(purpose, documents[0].source.text if documents else "")]

        key = digest(self._key, self._key_of_values, purpose, json.dumps(values), is_probe)
        ((_, text),) = self._cache.pieces(key, run)
        own = parse(Source.from_text("<helm template>", text))
        if self._surroundings is None:
            return own
        # CRDs are long, so only those that the release's objects need are kept.
        kinds = {f"{e.kind}".encode() for e in own if custom_group(e.api_version, e.kind or "")}
        needed = (e for e in self._surroundings if e.kind != CRD or any(map(e.has, kinds)))
        return [*(each for each in own if each.kind != CRD), *needed]


class Releases:
    def __init__(self, policies: Policies, kinds: Kinds, surroundings: Sequence[Document]) -> None:
        self._tools, self._policies, self._kinds = Tools(BuildOptions()), policies, kinds
        self._surroundings = surroundings
        self._random: dict[ChartRelease, _RandomFields] = {}

    @contextmanager
    def _helm(
        self, release: ChartRelease, surroundings: Sequence[Document] | None
    ) -> Iterator[Helm]:
        with tempfile.TemporaryDirectory() as scratch:
            yield _CachedHelm(release, Path(scratch), self._tools, surroundings)

    def solve(self, release: ChartRelease, namespace: str | None) -> Solved:
        """A chart in a kustomization may get its `namespace` only from that."""
        release = replace(release, namespace=release.namespace or namespace or "default")
        try:
            with self._helm(release, self._surroundings) as helm:
                solver = Solver(helm, self._policies, release.namespace, self._kinds)
                solution = solver.solve()
        except PodplaceError as error:
            return Solved(failure=f"no values were found: {error}")
        misses = {
            each.workload: "; ".join(
                [f"the chart has no key for its {join_words(each.lost, 'or')}", *each.details]
            )
            for each in solution.unreached
        }
        runtime = solver.runtime
        return Solved(
            solution.values,
            misses,
            None,
            runtime.notes,
            bool(solution.unexamined),
            any(value_at(solution.values, path) is not None for path in runtime.paths),
            [f"{each.workload}: {misses[each.workload]}" for each in runtime.unreached],
        )

    def is_random(self, built: BuiltObject, path: FieldPath) -> bool:
        """Whether this field differs from one render to the next, as a password may."""
        if not (release := built.origin.release):
            return False
        if release not in self._random:
            self._random[release] = self._random_fields(release)
        names, fields = self._random[release]
        name = first_name(built)
        return (built.kind, name if (built.kind, name) in names else None, path) in fields

    def _random_fields(self, release: ChartRelease) -> _RandomFields:
        try:
            with self._helm(release, None) as helm:
                first = Rendering(helm.render("once", {}), release.namespace, self._kinds)
                again = Rendering(helm.render("twice", {}), release.namespace, self._kinds, first)
        except PodplaceError:
            return _RandomFields(set(), set())
        names, later = (
            {key: (key[1], value_at(each.data, NAME)) for key, each in one.documents.items()}
            for one in (first, again)
        )
        steady = {key: name for key, name in names.items() if later.get(key) == name}
        changes = other_changes(first, again)
        fields = {(*steady.get(key, (key[1], None)), path) for key, path in changes}
        return _RandomFields(set(steady.values()), fields)
