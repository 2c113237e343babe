"""Merge tolerations. Order matters: the first that matches a NoExecute taint sets the seconds."""

from typing import Any

from podplace.kube.tolerations import DEFAULT_TOLERATIONS, Toleration
from podplace.merge.draft import Draft, Status
from podplace.merge.resolution import Resolution, ResolvedPart
from podplace.policy.placement import Item

_Entries = list[tuple[Toleration, Any]]


def merge_tolerations(draft: Draft, resolution: Resolution) -> None:
    if not resolution.tolerations and not resolution.removed_tolerations:
        return
    own = draft.items(("tolerations",))
    planned = [Toleration.of(resolved.part.value) for resolved in resolution.tolerations]
    entries = [(Toleration.of(item), item) for item in own]
    entries = [entry for entry in entries if not _is_replaced_default(entry[0], planned)]
    for removal in resolution.removed_tolerations:
        spared = (*planned, *DEFAULT_TOLERATIONS)
        kept = [entry for entry in entries if entry[0].key != removal.key or entry[0] in spared]
        if len(kept) < len(entries):
            draft.decide(removal, Status.REMOVED)
        entries = kept
    for resolved, wanted in zip(resolution.tolerations, planned, strict=True):
        entries = _with_toleration(draft, entries, resolved, wanted, planned)
    if (merged := [item for _, item in entries]) != own:
        draft.put(("tolerations",), merged)


def _is_replaced_default(toleration: Toleration, planned: list[Toleration]) -> bool:
    """Whether the API server would not have added it, had the pod come with the planned ones."""
    return (
        toleration in DEFAULT_TOLERATIONS
        and toleration not in planned
        and any(t.key in ("", toleration.key) and t.effect in ("", "NoExecute") for t in planned)
    )


def _with_toleration(
    draft: Draft,
    entries: _Entries,
    resolved: ResolvedPart[Item],
    wanted: Toleration,
    planned: list[Toleration],
) -> _Entries:
    entry = (wanted, resolved.part.value)
    is_covered = any(toleration.covers(wanted) for toleration, _ in entries)
    if not (rivals := _rivals(entries, wanted, planned)):
        draft.decide(resolved.part, Status.PRESENT if is_covered else Status.ADDED)
    else:
        draft.conflict(
            resolved.part, resolved.on_conflict, f"the toleration {wanted}", str(rivals[0])
        )
        if draft.action(resolved.on_conflict) == "Override":
            first = next(index for index, (own, _) in enumerate(entries) if own in rivals)
            gone = [wanted, *(rival for rival in rivals if wanted.covers(rival))]
            return [*entries[:first], entry, *(e for e in entries[first:] if e[0] not in gone)]
    return entries if is_covered else [*entries, entry]


def _rivals(entries: _Entries, wanted: Toleration, planned: list[Toleration]) -> list[Toleration]:
    """The workload's tolerations that would set other seconds before `wanted` is reached."""
    rivals = []
    for toleration, _ in entries if wanted.effect == "NoExecute" else ():
        if toleration.seconds == wanted.seconds:
            if toleration.covers(wanted):
                break
        elif toleration.overlaps(wanted) and toleration not in planned:
            rivals.append(toleration)
    return rivals
