"""What `render` did, in a few lines."""

from collections import Counter
from collections.abc import Iterator

from podplace.kinds.findings import DISCOVERED, NO_PODS_FOUND, UNKNOWN_KIND
from podplace.kube.objects import annotations_of
from podplace.results import Finding, Severity, count_of
from podplace.sources.inventory import describe_unknown
from podplace.sources.objects import Manifest
from podplace.writeback.manifests import Placed, PlacedInventory

LABELS = {Severity.NOTE: "note", Severity.WARNING: "warning", Severity.DENIAL: "denied"}
_IMMUTABLE_KINDS = ("Job", "Pod")
_MAX_NAMED = 8
_SUMMARISED = (UNKNOWN_KIND, DISCOVERED, NO_PODS_FOUND.code)
_HOOKS = {"helm.sh/hook", "argocd.argoproj.io/hook"}  # Each is made anew whenever it runs.


def finding_lines(placing: PlacedInventory, notes: bool = True) -> Iterator[str]:
    """What is said of whole objects of one kind shares a line, and so do the unknown kinds."""
    alike: dict[object, tuple[Manifest, Finding, dict[str, None]]] = {}
    whole_objects = {id(each.finding) for each in placing.out_of_reach}
    whole_objects.update(id(each.finding) for each in placing.remarks)
    for manifest, finding in placing.findings():
        if finding.code in _SUMMARISED or (finding.severity is Severity.NOTE and not notes):
            continue
        subject = manifest.obj["kind"] if id(finding) in whole_objects else id(manifest)
        key = (subject, finding.message)
        alike.setdefault(key, (manifest, finding, {}))[2][str(manifest)] = None
    for first, finding, names in alike.values():
        others = [name.partition(" ")[2] for name in names][1:]
        rest = f" (so too: {', '.join(others)})" if others else ""
        where = f"{first.locate(('kind',))}: {first}"
        yield f"{LABELS[finding.severity]}: {where}: {finding.message}{rest}"
    yield from (f"warning: {line}" for line in describe_unknown(placing.remarks, Severity.WARNING))
    yield from (f"warning: {message}" for message in placing.unused_policies)


def summary_lines(placing: PlacedInventory, is_dry_run: bool = False) -> Iterator[str]:
    changed = [placed for placed in placing.workloads if placed.is_changed]
    for placed in changed:
        is_immutable = placed.workload.kind in _IMMUTABLE_KINDS and not placed.workload.component
        if is_immutable and not _HOOKS & annotations_of(placed.manifest.obj).keys():
            yield (
                f"note: {placed.manifest} must be recreated if it exists already: "
                f"a {placed.workload.kind}'s placement cannot be changed"
            )
    yield from _kind_notes(placing, changed)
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
    others["of unknown kinds"] = len(placing.unexamined)
    yield "; ".join([headline, *(f"{count:,} {state}" for state, count in others.items() if count)])


def _kind_notes(placing: PlacedInventory, changed: list[Placed]) -> Iterator[str]:
    edited = {id(placed.manifest) for placed in changed}
    discovered = {
        each.manifest.obj["kind"]
        for each in placing.remarks
        if each.finding.code == DISCOVERED and id(each.manifest) in edited
    }
    if discovered:
        yield (
            f"note: placed by schema or shape, with no adapter: {', '.join(sorted(discovered))}; "
            "a field that was written may replace a default of the operator's"
        )
    if empty := [str(each.manifest) for each in placing.remarks if each.finding is NO_PODS_FOUND]:
        more = f", and {len(empty) - _MAX_NAMED:,} more" if empty[_MAX_NAMED:] else ""
        yield f"note: no pods are described in {', '.join(empty[:_MAX_NAMED])}{more}"
    yield from (f"note: {line}" for line in describe_unknown(placing.remarks, Severity.NOTE))


def _state(placed: Placed) -> str:
    if not placed.outcome.rules:
        return "matched by no policy"
    if placed.wanted:
        return "out of reach"
    if any(finding.code == "conflict-kept" for finding in placed.outcome.findings):
        return "unchanged, in conflict"
    if any(rule.no_pool for rule in placed.outcome.rules) and placed.outcome.applied:
        return "unchanged, with no pool"
    return "already in place" if placed.outcome.applied else "skipped"
