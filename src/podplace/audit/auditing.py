"""Audit a live cluster."""

from msgspec import Struct

from podplace.audit.evaluation import Evaluation
from podplace.audit.results import Audit
from podplace.audit.state import Progress, read_state
from podplace.policy.selection import Policies
from podplace.results import PodplaceError
from podplace.simulator.nodes import Nodes
from podplace.simulator.pools import Pool, find_pools
from podplace.sources.cluster import Client, resources
from podplace.sources.cluster.policies import read_rulebook


class Audited(Struct, frozen=True):
    """`is_preview` says that the policies were given, and may not be those in force."""

    audit: Audit
    evaluation: Evaluation
    namespace: str | None
    is_preview: bool

    def pools(self) -> tuple[list[Pool], Nodes]:
        nodes = self.evaluation.indexed_nodes
        requirements = (r.placement.requirements for r in self.evaluation.rules_in_use())
        return find_pools(nodes, {k for own in requirements for r in own for k in r.keys}), nodes


async def audit_cluster(
    client: Client,
    namespace: str | None,
    given: Policies | None,
    node_selector: str | None = None,
    progress: Progress = lambda *_: None,
) -> Audited:
    rulebook = await read_rulebook(client, namespace, given)
    if not list(rulebook.policies) and not rulebook.problems:
        raise PodplaceError(
            f"{client.server} has no placement policy to audit by: apply one, or give one with -p"
        )
    on_nodes = None
    if node_selector:
        selected = await client.list(resources.NODES, labelSelector=node_selector)
        if not (on_nodes := {node["metadata"]["name"] for node in selected}):
            raise PodplaceError(f"no node matches --on-nodes {node_selector}")
    evaluation = Evaluation(await read_state(client, namespace, progress), rulebook, on_nodes)
    rules = evaluation.rules_in_use()
    if not namespace:  # A pool needs its agents before its first pod comes.
        rules += (policy.rule for policy in rulebook.policies)
    return Audited(evaluation.audit(rules), evaluation, namespace, given is not None)
