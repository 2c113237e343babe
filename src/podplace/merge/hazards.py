"""Warn where a policy's toleration is merged as asked, and may still not do what was meant."""

import re
from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from podplace.kube.requirements import NodeRequirements
from podplace.kube.tolerations import Toleration, TolerationIndex, read_tolerations
from podplace.merge.draft import Draft, Status
from podplace.merge.scope import ScopedRules
from podplace.policy.placement import Item
from podplace.policy.policy import Rule
from podplace.results import Finding, Severity

# `kubernetes.io/arch`, with which GKE taints its Arm nodes, and the keys that people make up.
_ARCHITECTURE_KEY: Final = re.compile(r"(.*[/.-])?arch(itecture)?", re.I)
_ARCHITECTURE_NAME: Final = re.compile(r"\b(arm(64)?|aarch64|graviton\d*|ppc64le|s390x)\b", re.I)


def toleration_hazards(draft: Draft, scoped: ScopedRules) -> Iterator[Finding]:
    for_an_architecture = {rule.policy for rule, _ in scoped if _selects_architecture(rule)}
    merged = TolerationIndex(read_tolerations(draft.spec))
    for decision in draft.decisions:
        item, policy = decision.part, decision.policy
        if not isinstance(item, Item) or item.path != ("tolerations",):
            continue
        wanted = Toleration.of(item.value)
        if (
            decision.status is Status.ADDED
            and (policy in for_an_architecture or _names_architecture(wanted))
            and not _has_chosen(draft, wanted)
        ):
            message = (
                f"the toleration {wanted} lets it onto nodes of another architecture, where its "
                "images may not run: if they are for one architecture, select kubernetes.io/arch"
            )
            yield Finding(Severity.WARNING, "other-architecture", message, policy)
        if shadow := _shadow(merged, wanted):
            message = (
                f"its toleration {shadow} comes before the policy's {wanted}, and the first match "
                f"decides: a NoExecute taint would evict it after {shadow.seconds} seconds; move "
                "that toleration last, or remove it"
            )
            yield Finding(Severity.WARNING, "toleration-shadowed", message, policy)


def _selects_architecture(rule: Rule) -> bool:
    keys = (key for each in rule.placement.requirements for key in each.keys)
    return any(map(_ARCHITECTURE_KEY.fullmatch, keys))


def _names_architecture(wanted: Toleration) -> bool:
    text = f"{wanted.key} {wanted.value}"
    return bool(_ARCHITECTURE_KEY.fullmatch(wanted.key) or _ARCHITECTURE_NAME.search(text))


def _has_chosen(draft: Draft, wanted: Toleration) -> bool:
    """A pod that is sent to those nodes, or that has chosen its architecture, is not at risk."""
    return all(
        any(each.key == wanted.key or _ARCHITECTURE_KEY.fullmatch(each.key) for each in term)
        for term in NodeRequirements.of(draft.spec).alternatives()
    )


def _shadow(merged: TolerationIndex, wanted: Toleration) -> Toleration | None:
    """For a toleration of any effect. With the effect NoExecute, this is a conflict instead."""
    for toleration in () if wanted.effect else merged.overlapping(wanted):
        if toleration.seconds is None and toleration.covers(replace(wanted, effect="NoExecute")):
            break
        if toleration.seconds is not None:
            return toleration
    return None
