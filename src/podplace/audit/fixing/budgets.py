"""PodDisruptionBudgets."""

from collections.abc import Mapping
from typing import NamedTuple

from podplace.kube.terms import read_label_selector, term_matches
from podplace.sources.cluster import Client, resources


class Budget(NamedTuple):
    """One that `never_allows` has no disruption to give even with every pod healthy."""

    name: str
    allowed: int
    never_allows: bool

    def __str__(self) -> str:
        return f"PodDisruptionBudget {self.name}"


async def budgets_of(client: Client, namespace: str, labels: Mapping[str, str]) -> list[Budget]:
    budgets = []
    for budget in await client.list(resources.DISRUPTION_BUDGETS, namespace):
        if term_matches(read_label_selector(budget["spec"].get("selector")), labels):
            status = budget.get("status") or {}
            expected = status.get("expectedPods", 0)
            never_allows = 0 < expected <= status.get("desiredHealthy", 0)
            name = budget["metadata"]["name"]
            budgets.append(Budget(name, status.get("disruptionsAllowed", 0), never_allows))
    return budgets
