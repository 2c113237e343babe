"""Merge tolerations. Order matters: the first that matches a NoExecute taint sets the seconds."""

from collections.abc import Container
from typing import Any

from podplace.kube.tolerations import DEFAULT_TOLERATIONS, Toleration, TolerationIndex
from podplace.merge.draft import DecisionStatus, Draft
from podplace.merge.resolution import Resolution, ResolvedPart
from podplace.policy.placement import ListItem


class _Entries:
    """The pod's tolerations, each with the item that it was read from."""

    def __init__(self, pairs: list[tuple[Toleration, Any]]) -> None:
        self.pairs = pairs
        self.index = TolerationIndex([toleration for toleration, _ in pairs])

    def append(self, toleration: Toleration, item: Any) -> None:
        self.pairs.append((toleration, item))
        self.index.add(toleration)


def merge_tolerations(draft: Draft, resolution: Resolution) -> None:
    if not resolution.tolerations and not resolution.removed_tolerations:
        return
    own = draft.items(("tolerations",))
    planned, replaced = resolution.planned, resolution.replaced_defaults
    pairs = [(each, item) for item in own if (each := Toleration.of(item)) not in replaced]
    if resolution.removed_tolerations:
        spared = {*planned, *DEFAULT_TOLERATIONS}
        keys = {each.key for each, _ in pairs if each not in spared}
        for removal in resolution.removed_tolerations:
            if removal.key in keys:
                keys.remove(removal.key)
                draft.decide(removal, DecisionStatus.REMOVED)
        pairs = [(each, item) for each, item in pairs if each.key in keys or each in spared]
    entries = _Entries(pairs)
    for wanted, resolved in planned.items():
        entries = _with_toleration(draft, entries, resolved, wanted, planned)
    draft.tolerations = entries.index
    if (merged := [item for _, item in entries.pairs]) != own:
        draft.put(("tolerations",), merged)


def _with_toleration(
    draft: Draft,
    entries: _Entries,
    resolved: ResolvedPart[ListItem],
    wanted: Toleration,
    planned: Container[Toleration],
) -> _Entries:
    is_covered = any(entries.index.covering(wanted))
    if not (rivals := _rivals(entries, wanted, planned)):
        draft.decide(resolved.part, DecisionStatus.PRESENT if is_covered else DecisionStatus.ADDED)
    else:
        draft.conflict(
            resolved.part, resolved.on_conflict, f"the toleration {wanted}", str(rivals[0])
        )
        if draft.action(resolved.part, resolved.on_conflict) == "Override":
            pairs = entries.pairs
            first = next(index for index, (own, _) in enumerate(pairs) if own == rivals[0])
            gone = {wanted, *(rival for rival in rivals if wanted.covers(rival))}
            rest = (pair for pair in pairs[first:] if pair[0] not in gone)
            return _Entries([*pairs[:first], (wanted, resolved.part.value), *rest])
    if not is_covered:
        entries.append(wanted, resolved.part.value)
    return entries


def _rivals(
    entries: _Entries, wanted: Toleration, planned: Container[Toleration]
) -> list[Toleration]:
    """The workload's tolerations that would set other seconds before `wanted` is reached."""
    rivals = []
    for toleration in entries.index.overlapping(wanted) if wanted.effect == "NoExecute" else ():
        if toleration.seconds == wanted.seconds:
            if toleration.covers(wanted):
                break
        elif toleration not in planned:
            rivals.append(toleration)
    return rivals
