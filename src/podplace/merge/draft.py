"""A pod's spec while it is being merged, what is decided on the way, and the outcome."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec import Struct

from podplace.edits import value_at, with_value
from podplace.kube.tolerations import TolerationIndex
from podplace.policy.model import OnConflict
from podplace.policy.placement import ListItem, Removal, Requirement
from podplace.policy.policy import Rule
from podplace.results import Edit, FieldPath, Finding, Object, Severity


class DecisionStatus(StrEnum):
    ADDED = "added"
    PRESENT = "already there"
    OVERRODE = "overrode the workload's own"
    REMOVED = "removed"
    KEPT = "not applied: the workload's own stands"
    DENIED = "refused"
    SKIPPED = "not applied"


class Decision(Struct, frozen=True, gc=False):
    """What became of one part of a policy."""

    part: Requirement | ListItem | Removal
    status: DecisionStatus

    @property
    def is_change(self) -> bool:
        return self.status in (
            DecisionStatus.ADDED,
            DecisionStatus.OVERRODE,
            DecisionStatus.REMOVED,
        )

    @property
    def policy(self) -> str:
        return self.part.policy if isinstance(self.part, Requirement) else self.part.origin.policy


class Outcome(Struct, frozen=True):
    """`spec` is the pod's spec after the `edits`, whose paths start at the whole object.

    `rules` are those of the policies that cover the workload, and `applied` names the policies
    that took effect. A denied workload has no edits.
    """

    spec: Object
    edits: tuple[Edit, ...] = ()
    findings: tuple[Finding, ...] = ()
    decisions: tuple[Decision, ...] = ()
    rules: tuple[Rule, ...] = ()
    applied: tuple[str, ...] = ()

    @property
    def denials(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity is Severity.DENIAL)


class Draft:
    """The workload's own spec is never changed: `put` copies the mappings on its path."""

    def __init__(self, spec: Object, labels: Mapping[str, str]) -> None:
        self.spec = spec
        self.labels = labels
        self.findings: list[Finding] = []
        self.decisions: list[Decision] = []
        self.guards_its_os = False
        self.tolerations = TolerationIndex()
        """Those of the spec, once a policy's have been merged into them."""

    def items(self, path: FieldPath) -> list[Any]:
        return list(value_at(self.spec, path) or ())

    def put(self, path: FieldPath, value: Any) -> None:
        """Set a field. An empty value removes it, and the parents that this leaves empty."""
        while not value and len(path) > 1:
            path, value = path[:-1], with_value(value_at(self.spec, path[:-1]), path[-1:], None)
        self.spec = with_value(self.spec, path, value or None)

    def decide(self, part: Requirement | ListItem | Removal, status: DecisionStatus) -> None:
        self.decisions.append(Decision(part, status))

    def action(self, part: Requirement | ListItem, on_conflict: OnConflict) -> OnConflict:
        return "Keep" if on_conflict == "Override" and self._why_no_override(part) else on_conflict

    def _why_no_override(self, part: Requirement | ListItem) -> str:
        # A RuntimeClass brings placement of its own, and the API server refuses to lose it.
        if self.spec.get("runtimeClassName"):
            return "Override does not apply to a pod with a runtimeClassName"
        if self.guards_its_os and isinstance(part, Requirement):
            return "Override could take away the OS for which another policy leaves it alone"
        return ""

    def conflict(
        self, part: Requirement | ListItem, on_conflict: OnConflict, wanted: str, own: str
    ) -> None:
        """Record a conflict, and how it ends."""
        action = self.action(part, on_conflict)
        status = {
            "Keep": DecisionStatus.KEPT,
            "Override": DecisionStatus.OVERRODE,
            "Deny": DecisionStatus.DENIED,
        }[action]
        self.decide(part, status)
        policy = self.decisions[-1].policy
        clash = f"policy {policy} wants {wanted}, but the workload asks for {own}"
        if action == "Deny":
            finding = Severity.DENIAL, "conflict-denied", f"{clash}; remove that from the workload"
        elif action == "Override":
            finding = Severity.NOTE, "conflict-overridden", f"{clash}, which was overridden"
        elif on_conflict == "Override":
            reason = self._why_no_override(part)
            finding = Severity.WARNING, "conflict-kept", f"{clash}, which stands: {reason}"
        else:
            ways_out = "change the workload, exclude it, or set `onConflict: Override`"
            finding = Severity.WARNING, "conflict-kept", f"{clash}, which stands; {ways_out}"
        self.findings.append(Finding(*finding, policy))
