"""What a workload's controller adds to the question: how many pods, which claims, what rollout."""

from typing import Final

from podplace.kinds.rollout import Rollout, read_rollout
from podplace.kinds.workload import Workload
from podplace.kube.objects import require_shape
from podplace.kube.terms import as_text
from podplace.results import FieldPath, InputError, Object, Problem, describe_value

_SHAPE: Final[Object] = {
    "strategy": {"rollingUpdate": {}},
    "ordinals": {},
    "volumeClaimTemplates": [{"metadata": {}}],
}
REVISION_LABELS: Final = {
    "Deployment": "pod-template-hash",
    "StatefulSet": "controller-revision-hash",
}


class Controller:
    """Raises `InputError`, with paths that start at the object."""

    def __init__(self, obj: Object, workload: Workload) -> None:
        self._workload = workload
        self._kind = None if workload.component is not None else workload.kind
        self._path = workload.spec_path[:-2]
        self._spec: Object = {}
        if self._kind and self._path:
            self._spec = obj
            for step in self._path:
                self._spec = self._spec[str(step)]
            require_shape(self._spec, _SHAPE, self._path)
        self.replicas = self._replicas()
        is_rolled = self._kind == "Deployment" and self.replicas
        self.rollout = read_rollout(self._spec, self.replicas) if is_rolled else Rollout(0, 0)

    def _replicas(self) -> int:
        if self._kind in ("Job", "CronJob"):
            parallelism = self._number(self._spec, ("parallelism",), 1)
            return min(parallelism, self._number(self._spec, ("completions",), parallelism))
        default = self._workload.replicas
        return self._number(self._spec, ("replicas",), 1 if default is None else default)

    def claim_templates(self) -> list[str]:
        templates = self._spec.get("volumeClaimTemplates") if self._kind == "StatefulSet" else None
        return [as_text(((t or {}).get("metadata") or {}).get("name")) for t in templates or ()]

    def own_claims(self, most: int) -> list[tuple[str, ...]]:
        """Those of each of a StatefulSet's replicas."""
        start = self._number(self._spec.get("ordinals") or {}, ("ordinals", "start"), 0)
        templates, name = self.claim_templates(), self._workload.name
        ordinals = range(start, start + min(self.replicas, most)) if templates else ()
        return [tuple(f"{each}-{name}-{ordinal}" for each in templates) for ordinal in ordinals]

    def _number(self, holder: Object, path: FieldPath, default: int) -> int:
        if (value := holder.get(str(path[-1]))) is None:
            return default
        if type(value) is not int or value < 0:
            message = f"expected a whole number, found {describe_value(value)}"
            raise InputError(Problem(message, self._path + path))
        return value
