"""Plan the moves, and carry them out one workload at a time."""

from collections.abc import Callable, Sequence
from typing import Final

from podplace.audit.workloads import Evaluation
from podplace.fix.dry_runs import read_owner, require_placement
from podplace.fix.evictions import Eviction
from podplace.fix.planner import Planner
from podplace.fix.restarts import restart
from podplace.fix.results import BlockedError, Method, Move, StalledError
from podplace.sources.cluster import Client

MOVED: Final = "moved"


class Fixer:
    """`timeout` is for each wait: a rollout, a disruption budget, a replacement."""

    def __init__(
        self, client: Client, evaluation: Evaluation, timeout: float, allow_downtime: bool
    ) -> None:
        self._client, self._evaluation = client, evaluation
        self._timeout, self._allow_downtime = timeout, allow_downtime

    async def plan(self) -> list[Move]:
        steps = await Planner(self._client, self._evaluation, self._allow_downtime).plan()
        return [step.move for step in steps]

    async def carry_out(self, moves: Sequence[Move], tell: Callable[[str], None]) -> None:
        """Sets each move's `result`."""
        stalled = None
        for move in moves:
            if move.method is Method.LEAVE:
                continue
            if stalled:
                move.result = f"not tried, since {stalled} stalled"
                continue
            tell(f"moving {move}")
            try:
                await self._move(move)
                move.result = MOVED
            except (BlockedError, StalledError) as error:
                move.result = f"not moved: {error}"
                stalled = move if isinstance(error, StalledError) else None
            tell(f"  {move.result}")

    async def _move(self, move: Move) -> None:
        client, snapshot = self._client, self._evaluation.snapshot
        strays = self._evaluation.strays[move.namespace, move.kind, move.name]
        if move.method is Method.RESTART:
            await require_placement(client, strays[0])
            return await restart(client, move.namespace, move.name, self._timeout)
        for each in sorted(strays, key=lambda each: each.pod.is_ready):
            await require_placement(client, each)
            wanted, nodes = each.expectation, snapshot.nodes
            wrong = nodes.names(
                nodes.all & ~nodes.meant_for(wanted.requirements, wanted.tolerations)
            )
            owner, budgets = await read_owner(client, each), snapshot.budgets_of(each.pod)
            await Eviction(client, each, owner, self._timeout, self._allow_downtime, budgets).run(
                wrong
            )
        return None
