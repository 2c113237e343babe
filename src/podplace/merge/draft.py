"""A pod's spec while it is being merged, with the record of what was decided."""

from collections.abc import Mapping
from typing import Any

from podplace.edits import value_at, with_value
from podplace.merge.outcome import Decision, Status
from podplace.policy.model import OnConflict
from podplace.policy.placement import Item, Removal, Requirement
from podplace.results import FieldPath, Finding, Object, Severity


class Draft:
    """The workload's own spec is never changed: `put` copies the mappings on its path."""

    def __init__(self, spec: Object, labels: Mapping[str, str]) -> None:
        self.spec = spec
        self.labels = labels
        self.findings: list[Finding] = []
        self.decisions: list[Decision] = []

    def items(self, path: FieldPath) -> list[Any]:
        return list(value_at(self.spec, path) or ())

    def put(self, path: FieldPath, value: Any) -> None:
        """Set a field. An empty value removes it, and the parents that this leaves empty."""
        while not value and len(path) > 1:
            path, value = path[:-1], with_value(value_at(self.spec, path[:-1]), path[-1:], None)
        self.spec = with_value(self.spec, path, value or None)

    def decide(self, part: Requirement | Item | Removal, status: Status) -> None:
        self.decisions.append(Decision(part, status))

    def action(self, on_conflict: OnConflict) -> OnConflict:
        """A RuntimeClass brings placement of its own, and the API server refuses to lose it."""
        has_runtime_class = bool(self.spec.get("runtimeClassName"))
        return "Keep" if on_conflict == "Override" and has_runtime_class else on_conflict

    def conflict(
        self, part: Requirement | Item, on_conflict: OnConflict, wanted: str, own: str
    ) -> None:
        """Record a conflict, and how it ends."""
        action = self.action(on_conflict)
        status = {"Keep": Status.KEPT, "Override": Status.OVERRODE, "Deny": Status.DENIED}[action]
        self.decide(part, status)
        policy = self.decisions[-1].policy
        clash = f"policy {policy} wants {wanted}, but the workload asks for {own}"
        if action == "Deny":
            finding = Severity.DENIAL, "conflict-denied", f"{clash}; remove that from the workload"
        elif action == "Override":
            finding = Severity.NOTE, "conflict-overridden", f"{clash}, which was overridden"
        elif on_conflict == "Override":
            reason = "Override does not apply to a pod with a runtimeClassName"
            finding = Severity.WARNING, "conflict-kept", f"{clash}, which stands: {reason}"
        else:
            ways_out = "change the workload, exclude it, or set `onConflict: Override`"
            finding = Severity.WARNING, "conflict-kept", f"{clash}, which stands; {ways_out}"
        self.findings.append(Finding(*finding, policy))
