"""A snapshot of a cluster, from what `kubectl get -o yaml` or `-o json` has saved."""

from collections.abc import Sequence

from podplace.documents import Source, load_objects, parse
from podplace.kube.objects import objects_in
from podplace.results import InputError, Problem, join_words
from podplace.simulator import Snapshot, SnapshotBuilder
from podplace.simulator.snapshot import is_snapshot_kind
from podplace.sources.objects import find_objects


def load_snapshot(sources: Sequence[Source]) -> Snapshot:
    parts = SnapshotBuilder()
    for source in sources:
        try:
            for value in load_objects(source):
                for _, obj in objects_in(value, ()):
                    parts.add(obj)
        except InputError:
            _raise_with_position(source)
            raise
    if not parts.nodes and not parts.growing_pools:
        names = join_words(source.name for source in sources) if len(sources) < 4 else "the input"
        advice = "save the nodes with `kubectl get nodes -o yaml`"
        raise InputError(Problem(f"there is no Node in {names}: {advice}"))
    return Snapshot(parts)


def _raise_with_position(source: Source) -> None:
    """Positions cost time and memory, so they are read only once something is wrong."""
    for manifest in find_objects(
        parse(source), lambda version, kind, _: is_snapshot_kind(version, kind)
    ):
        try:
            SnapshotBuilder().add(manifest.obj)
        except InputError as error:
            raise error.located(manifest.locate) from None
