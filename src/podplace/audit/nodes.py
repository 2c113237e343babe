"""Nodes as placement sees them: labels, and the taints that are there to stay."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from podplace.kube.requirements import NodeRequirements
from podplace.kube.tolerations import Taint, Toleration
from podplace.results import Object


class Node(NamedTuple):
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...]

    @classmethod
    def of(cls, node: Object) -> "Node":
        taints = map(Taint.of, (node.get("spec") or {}).get("taints") or ())
        lasting = (
            taint for taint in taints if taint.effect != "PreferNoSchedule" and not taint.is_passing
        )
        metadata = node["metadata"]
        return cls(metadata["name"], metadata.get("labels") or {}, tuple(lasting))

    def untolerated(self, tolerations: Sequence[Toleration]) -> list[Taint]:
        return [t for t in self.taints if not any(each.tolerates(t) for each in tolerations)]


class Nodes:
    """Answers for a class of like nodes at once, and remembers."""

    def __init__(self, nodes: Iterable[Object]) -> None:
        self.by_name = {node.name: node for node in map(Node.of, nodes)}
        self._classes: dict[frozenset[str | None], list[list[Node]]] = {}
        self._admitting: dict[object, frozenset[str]] = {}

    def admitting(
        self, requirements: NodeRequirements, tolerations: tuple[Toleration, ...] | None
    ) -> frozenset[str]:
        """The names of the nodes that these allow. With no tuple of tolerations, taints aside."""
        if (names := self._admitting.get((requirements, tolerations))) is None:
            names = self._admitting[requirements, tolerations] = frozenset(
                node.name
                for alike in self._alike(requirements)
                if requirements.matches(alike[0].labels, alike[0].name)
                and (tolerations is None or not alike[0].untolerated(tolerations))
                for node in alike
            )
        return names

    def _alike(self, requirements: NodeRequirements) -> list[list[Node]]:
        """Nodes that these requirements cannot tell apart. A key of None is the node's name."""
        keys = frozenset(None if e.is_field else e.key for e in requirements.expressions)
        if keys not in self._classes:
            classes: dict[object, list[Node]] = {}
            for node in self.by_name.values():
                values = [node.name if key is None else node.labels.get(key) for key in keys]
                classes.setdefault((node.taints, *values), []).append(node)
            self._classes[keys] = list(classes.values())
        return self._classes[keys]
