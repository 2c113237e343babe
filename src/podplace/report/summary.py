"""What `render` did, in a few lines."""

from collections import Counter
from collections.abc import Iterator

from podplace.results import Severity, count_of
from podplace.writeback.manifests import Placed, PlacedInventory

LABELS = {Severity.NOTE: "note", Severity.WARNING: "warning", Severity.DENIAL: "denied"}
_IMMUTABLE_KINDS = ("Job", "Pod")


def finding_lines(placing: PlacedInventory, notes: bool = True) -> Iterator[str]:
    lines = (
        f"{LABELS[finding.severity]}: {manifest.locate(('kind',))}: {manifest}: {finding.message}"
        for manifest, finding in placing.findings()
        if notes or finding.severity is not Severity.NOTE
    )
    yield from dict.fromkeys(lines)
    yield from (f"warning: {message}" for message in placing.unused_policies)


def summary_lines(placing: PlacedInventory, is_dry_run: bool = False) -> Iterator[str]:
    changed = [placed for placed in placing.workloads if placed.is_changed]
    for placed in changed:
        if placed.workload.kind in _IMMUTABLE_KINDS:
            yield (
                f"note: {placed.manifest} must be recreated if it exists already: "
                f"a {placed.workload.kind}'s placement cannot be changed"
            )
    kinds = Counter((each.workload.kind, each.workload.component is not None) for each in changed)
    headline = f"{'would place' if is_dry_run else 'placed'} {count_of(len(changed), 'workload')}"
    if kinds:
        parts = (
            f"{count:,} of {kind}" if is_custom else count_of(count, kind)
            for (kind, is_custom), count in kinds.most_common()
        )
        headline += f" ({', '.join(parts)})"
    others = Counter(_state(placed) for placed in placing.workloads if not placed.is_changed)
    others["out of reach"] += len(placing.out_of_reach)
    yield "; ".join([headline, *(f"{count:,} {state}" for state, count in others.items() if count)])


def _state(placed: Placed) -> str:
    if not placed.outcome.rules:
        return "matched by no policy"
    if placed.wanted:
        return "out of reach"
    if any(finding.code == "conflict-kept" for finding in placed.outcome.findings):
        return "unchanged, in conflict"
    return "already in place" if placed.outcome.applied else "skipped"
