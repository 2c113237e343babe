"""Merge node requirements: find the conflicts, settle them, and AND in the rest."""

from collections.abc import Sequence

from podplace.kube.requirements import NodeRequirements
from podplace.kube.terms import describe_terms
from podplace.merge.draft import Draft
from podplace.merge.narrowing import Narrowed
from podplace.merge.outcome import Status
from podplace.merge.plan import Claim, Plan
from podplace.merge.stripping import strip_keys
from podplace.policy.placement import Requirement
from podplace.results import Finding, Object, Severity


def merge_requirements(draft: Draft, plan: Plan) -> None:
    if not plan.requirements and not plan.removed_labels:
        return
    original = draft.spec
    removals = [removal for removal in plan.removed_labels if strip_keys(draft, [removal.key])]
    overridden: list[Claim[Requirement]] = []
    while True:
        narrowed, verdicts = _try_in_turn(draft, plan.requirements)
        refused = next((claim for claim, status in verdicts if status is Status.OVERRODE), None)
        if refused is None:
            break
        _override(draft, refused, verdicts)
        overridden.append(refused)

    for claim, status in verdicts:
        if status is Status.KEPT:
            _record_conflict(draft, claim, narrowed.own)
        elif claim not in overridden:
            draft.decide(claim.part, status)
    if narrowed.is_stranded:
        message = "no node could satisfy its own nodeSelector and affinity; the affinity is kept"
        draft.findings.append(Finding(Severity.WARNING, "unsatisfiable", message))
    narrowed.write(draft)
    if removals and _is_put_back(original, draft.spec, plan):
        draft.spec = original
        return
    for removal in removals:
        draft.decide(removal, Status.REMOVED)


def _try_in_turn(
    draft: Draft, claims: Sequence[Claim[Requirement]]
) -> tuple[Narrowed, list[tuple[Claim[Requirement], Status]]]:
    """Stops at a conflict to override, since what that strips can settle earlier conflicts."""
    narrowed = Narrowed.start(NodeRequirements.of(draft.spec))
    verdicts = []
    for claim in claims:
        if further := narrowed.conjoin(claim.part.nodes):
            verdicts.append((claim, Status.PRESENT if further == narrowed else Status.ADDED))
            narrowed = further
        elif draft.action(claim.on_conflict) == "Override":
            verdicts.append((claim, Status.OVERRODE))
            break
        else:
            verdicts.append((claim, Status.KEPT))
    return narrowed, verdicts


def _override(
    draft: Draft, claim: Claim[Requirement], verdicts: list[tuple[Claim[Requirement], Status]]
) -> None:
    _record_conflict(draft, claim, NodeRequirements.of(draft.spec))
    if not strip_keys(draft, claim.part.keys):
        # It clashes only through an earlier affinity of several terms, so those keys go too.
        earlier = (other for other, status in verdicts if status is not Status.KEPT)
        strip_keys(draft, {key for other in earlier for key in other.part.keys})


def _record_conflict(draft: Draft, claim: Claim[Requirement], own: NodeRequirements) -> None:
    terms = own.alternatives() or [own.selector]
    on_keys = [tuple(e for e in term if e.key in claim.part.keys) for term in terms]
    asked = describe_terms(on_keys if all(on_keys) else terms)
    draft.conflict(claim.part, claim.on_conflict, str(claim.part), asked)


def _is_put_back(original: Object, merged: Object, plan: Plan) -> bool:
    """Whether `remove` took away only what the policy adds, as it does on a second merge."""
    before, after = NodeRequirements.of(original), NodeRequirements.of(merged)
    planned = {key for claim in plan.requirements for key in claim.part.keys}
    return (
        set(before.selector) == set(after.selector)
        and bool(before.alternatives())
        and _keys(before) <= _keys(after) | planned
        and before.is_equivalent(after)
    )


def _keys(requirements: NodeRequirements) -> set[str]:
    return {expression.key for expression in requirements.expressions}
