"""What `render --gitops` did to a repository's files, in a few lines."""

from collections.abc import Iterator

from podplace.results import count_of, join_words, name_some
from podplace.writeback.gitops.lock import LOCK_FILE
from podplace.writeback.gitops.repository import RepositoryEdits, Unreached


def unreached_lines(edits: RepositoryEdits) -> Iterator[str]:
    """One for all the workloads of a file that lack the same for the same reasons."""
    alike: dict[tuple[str, str], list[Unreached]] = {}
    for each in edits.unreached:
        state = f"placed but for {join_words(each.lacking)}" if each.is_in_part else "not placed"
        reasons = "; ".join(dict.fromkeys(each.reasons)) or "no file in the repository decides it"
        alike.setdefault((each.placed.manifest.locate().file, f"{state}: {reasons}"), []).append(
            each
        )
    for (_, message), group in alike.items():
        names = join_words(dict.fromkeys(str(each.placed.workload) for each in group))
        yield f"warning: {group[0].placed.manifest.locate(('kind',))}: {names}: {message}"


def note_lines(edits: RepositoryEdits, is_dry_run: bool) -> Iterator[str]:
    yield from (f"note: {each}" for each in edits.notes)
    if edits.released:
        names = name_some([str(each) for each in edits.released])
        yield f"note: {'would take' if is_dry_run else 'took'} the earlier placement from {names}"
    if edits.unreached:
        yield "note: the webhook (`podplace manifests`) reaches the pods that no edit does"


def file_lines(edits: RepositoryEdits, is_dry_run: bool) -> Iterator[str]:
    names = [old.name for old, _ in edits.files if old.name != LOCK_FILE]
    if is_dry_run:
        yield from (f"would change: {old.name}" for old, _ in edits.files)
    elif edits.files:
        changed = f"changed {count_of(len(names), 'file')}"
        is_recorded = len(names) < len(edits.files)
        yield (
            f"{changed}; commit {LOCK_FILE} too, which records the edits"
            if is_recorded
            else changed
        )
