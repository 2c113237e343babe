"""Put the pods' verdicts together, by workload."""

from collections.abc import Collection, Iterable
from functools import cache, cached_property
from typing import Final, TypeAlias

from podplace.audit.agents import missing_agents
from podplace.audit.expectation import Expectation
from podplace.audit.judging import Case, Judge
from podplace.audit.results import FAILING, SEVERITY, Audit, Verdict, WorkloadResult
from podplace.audit.state import State
from podplace.policy.policy import Rule
from podplace.results import Finding, Severity
from podplace.simulator.near_misses import near_miss
from podplace.simulator.nodes import Node, Nodes
from podplace.sources.cluster.policies import Rulebook

WorkloadKey: TypeAlias = tuple[str, str, str]
"""Namespace, kind and name."""

_NO_TEMPLATE: Final = Finding(
    Severity.NOTE,
    "judged-by-pod",
    "it has no template to judge by, so what conflicts may be an earlier policy's placement",
)


class Evaluation:
    """`cases` are the pods that a policy has a say about. `on_nodes` leaves out all others."""

    def __init__(
        self, state: State, rulebook: Rulebook, on_nodes: Collection[str] | None = None
    ) -> None:
        self.state, self.rulebook, self.on_nodes = state, rulebook, on_nodes
        self.judge = Judge(rulebook, state.nodes)
        self.cases: dict[WorkloadKey, list[Case]] = {}
        self._uncovered = 0
        self._near_miss = cache(lambda wanted: near_miss(self.indexed_nodes, wanted))
        for case in self.judge.cases(state.pods, state.owners):
            if on_nodes is not None and case.pod.node not in on_nodes:
                continue
            if case.result:
                self.cases.setdefault(key_of(case), []).append(case)
            else:
                self._uncovered += 1

    @cached_property
    def indexed_nodes(self) -> Nodes:
        return Nodes(map(Node.of, self.state.node_objects))

    def rules_in_use(self) -> list[Rule]:
        expectations = {case.expectation: None for cases in self.cases.values() for case in cases}
        return list({rule: None for each in expectations for rule in each.outcome.rules})

    def audit(self, pool_rules: Iterable[Rule]) -> Audit:
        """The agents are looked for on the pools of `pool_rules`."""
        workloads = [self._workload(key, cases) for key, cases in sorted(self.cases.items())]
        workloads.sort(key=lambda workload: SEVERITY[workload.verdict])
        agents = missing_agents(pool_rules, self.state.owners.daemon_sets, self.state.nodes)
        return Audit(workloads, self._uncovered, list(agents), list(self.rulebook.problems))

    def _workload(self, key: WorkloadKey, cases: list[Case]) -> WorkloadResult:
        namespace, kind, name = key
        pods = [case.result for case in cases if case.result]
        verdict = min({pod.verdict for pod in pods}, key=SEVERITY.__getitem__)
        expectations = list({case.expectation: None for case in cases})
        findings = list({f: None for each in expectations for f in each.outcome.findings})
        if verdict is Verdict.CONFLICT and any(c.pod.was_placed and not c.owner for c in cases):
            findings.append(_NO_TEMPLATE)
        policies = list({rule.policy: None for each in expectations for rule in each.outcome.rules})
        stranded = verdict in FAILING and not all(map(self.judge.allowed_nodes, expectations))
        if stranded:
            findings += self._near_misses(expectations)
        return WorkloadResult(kind, namespace, name, verdict, stranded, policies, findings, pods)

    def _near_misses(self, expectations: list[Expectation]) -> list[Finding]:
        texts = {
            self._near_miss(expression): None
            for each in expectations
            for expression in each.requirements.expressions
        }
        return [Finding(Severity.NOTE, "near-miss", text) for text in texts if text]


def key_of(case: Case) -> WorkloadKey:
    return case.group.namespace, case.subject.kind, case.subject.name
