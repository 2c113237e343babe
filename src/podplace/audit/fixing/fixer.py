"""Plan the moves, and carry them out one workload at a time."""

from collections.abc import Callable, Sequence
from typing import Final

from podplace.audit.auditing import Audited
from podplace.audit.fixing.evicting import Eviction
from podplace.audit.fixing.moves import BlockedError, Method, Move, StalledError
from podplace.audit.fixing.planning import Plan, Planner, owner_of
from podplace.audit.fixing.rehearsal import rehearse
from podplace.audit.fixing.restarting import restart
from podplace.simulator import Snapshot
from podplace.sources.cluster import Client
from podplace.sources.cluster.snapshots import read_snapshot

MOVED: Final = "moved"


class Fixer:
    """`timeout` is for each wait: a rollout, a disruption budget, a replacement."""

    def __init__(
        self, client: Client, audited: Audited, timeout: float, allow_downtime: bool
    ) -> None:
        self._client, self._judge = client, audited.evaluation.judge
        self._timeout, self._allow_downtime = timeout, allow_downtime
        self._planner = Planner(client, audited, allow_downtime)

    async def plan(self) -> list[Move]:
        if not (keys := self._planner.failing()):
            return []
        snapshot = await read_snapshot(self._client)
        return [(await self._planner.plan(key, snapshot)).move for key in keys]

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
        # Earlier moves have taken room, and the question may have been open for long.
        snapshot = await read_snapshot(self._client)
        plan = await self._planner.plan((move.namespace, move.kind, move.name), snapshot)
        if plan.move.method is not move.method:
            raise BlockedError(plan.move.reason or "it has changed since the plan was made")
        if plan.deployment:
            await restart(self._client, plan.deployment, self._timeout)
        else:
            await self._evict(plan, snapshot)

    async def _evict(self, plan: Plan, snapshot: Snapshot) -> None:
        for case in sorted(plan.strays, key=lambda case: case.pod.is_ready):
            owner = await owner_of(self._client, case)
            await rehearse(self._client, case, owner, snapshot)
            eviction = Eviction(self._client, case, owner, self._timeout, self._allow_downtime)
            await eviction.run(self._judge.allowed_nodes(case.expectation))
