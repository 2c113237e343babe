"""Pod affinity to a workload that is among the input, and not running yet."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from podplace.kinds.workload import Workload
from podplace.simulator import Pod, Snapshot
from podplace.simulator.pod_terms import PodSelector


class Siblings:
    def __init__(self, workloads: Iterable[Workload], snapshot: Snapshot) -> None:
        self._pods = snapshot.pods
        self._by_label: dict[tuple[str, str] | None, list[Workload]] = defaultdict(list)
        for workload in workloads:
            for label in (None, *workload.labels.items()):
                self._by_label[label].append(workload)

    def without_affinity_to_them(self, pod: Pod, own: Workload) -> Pod:
        """Where such a sibling will land is open, so the term is unchecked rather than failed."""
        for term in pod.affinity:
            if not self._pods.selected_by(term.selector) and (
                sibling := self._selected(term.selector, own)
            ):
                others = tuple(each for each in pod.affinity if each is not term)
                note = f"pod affinity to {sibling}, which is not running yet"
                pod = replace(pod, affinity=others, unchecked=(*pod.unchecked, note))
        return pod

    def _selected(self, selector: PodSelector, own: Workload) -> Workload | None:
        exact = (e for e in selector.labels if e.operator == "In" and len(e.values) == 1)
        for each in self._by_label.get(next(((e.key, e.values[0]) for e in exact), None), ()):
            namespace = each.namespace or "default"
            if each is not own and self._pods.selects(selector, namespace, each.labels):
                return each
        return None
