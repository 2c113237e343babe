"""Check every workload of an input."""

from collections.abc import Iterator

from podplace.checks.judging import Trial
from podplace.checks.results import CheckResult
from podplace.checks.siblings import Siblings
from podplace.policy.selection import Policies
from podplace.results import InputError, Problem
from podplace.simulator import Snapshot
from podplace.simulator.pools import find_pools
from podplace.sources.inventory import Inventory
from podplace.writeback.manifests import place_inventory


def check_inventory(
    inventory: Inventory,
    snapshot: Snapshot,
    policies: Policies,
    as_is: bool = False,
    *,
    report_unused: bool = True,
) -> CheckResult:
    if not inventory.entries:
        causes = [f"{each.manifest}: {each.finding.message}" for each in inventory.out_of_reach]
        raise InputError(*map(Problem, ["the input has no workload to check", *causes]))
    for name, labels in snapshot.namespace_labels.items():
        inventory.namespace_labels[name] = labels | inventory.namespace_labels.get(name, {})
    placing = place_inventory(inventory, policies)
    siblings = Siblings((entry.workload for entry in inventory.entries), snapshot)
    workloads, requirements = [], set()
    problems: list[Problem] = []
    for placed in placing.workloads:
        try:
            trial = Trial(placed, snapshot, siblings, as_is)
            workloads.append(trial.result())
            requirements.add(trial.pod.requirements)
        except InputError as error:
            problems += error.located(placed.manifest.locate).problems
    if problems:
        raise InputError(*problems)
    keys = {e.key for each in requirements for e in each.expressions}
    rules = {rule for placed in placing.workloads for rule in placed.outcome.rules}
    keys.update(key for rule in rules for each in rule.placement.requirements for key in each.keys)
    warnings = [f"{each.manifest}: {each.finding.message}" for each in placing.out_of_reach]
    return CheckResult(
        workloads,
        find_pools(snapshot.nodes, keys),
        list(_unchecked(snapshot, len(workloads))),
        warnings + (placing.unused_policies if report_unused else []),
    )


def _unchecked(snapshot: Snapshot, workloads: int) -> Iterator[str]:
    if workloads > 1:
        yield "whether the workloads fit together: each is judged alone"
    if not snapshot.knows_pods:
        yield "what is running on the nodes: the snapshot has no pods"
    if any(node.allocatable is None for node in snapshot.nodes.items):
        yield "resources, on the nodes that have no status.allocatable"
