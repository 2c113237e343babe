"""How much of one resource each node has."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from operator import or_

from podplace.simulator.nodes import NodeSet


class Amounts:
    """An amount for each node. None is unknown, and counts as enough."""

    def __init__(self, amounts: Sequence[int | None]) -> None:
        self.of_node = amounts
        nodes_with: dict[int, NodeSet] = defaultdict(int)
        for index, amount in enumerate(amounts):
            if amount is not None:
                nodes_with[amount] |= 1 << index
        self._steps = sorted(nodes_with)
        self._below = list(accumulate(map(nodes_with.__getitem__, self._steps), or_, initial=0))

    def below(self, amount: int) -> NodeSet:
        return self._below[bisect_left(self._steps, amount)]
