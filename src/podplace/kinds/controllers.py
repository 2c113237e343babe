"""What a workload's controller does: how many pods it makes, and how it replaces them."""

import math
from typing import Any, Final, NamedTuple, Self

from msgspec import Struct

from podplace.kinds.workload import Workload
from podplace.kube.owners import Identity
from podplace.kube.readability import name_of, require_shape
from podplace.kube.resources import read_count, read_share
from podplace.kube.storage import Claim
from podplace.kube.terms import as_text
from podplace.results import FieldPath, InputError, Object

_SHAPE: Final[Object] = {
    "strategy": {"rollingUpdate": {}, "rollingParams": {}, "canary": {}},
    "updateStrategy": {"rollingUpdate": {}},
    "ordinals": {},
    "volumeClaimTemplates": [{"metadata": {}}],
}
_ROLLED_KINDS: Final = ("Rollout", "DeploymentConfig")


class Strategy(NamedTuple):
    """How far an update may go above the replicas, and how many of them may be down."""

    surge: int
    unavailable: int


AT_ONCE: Final = Strategy(0, 2**31)
ONE_BY_ONE: Final = Strategy(0, 1)


class ControllerSpec(Struct, frozen=True):
    """`replicas` is None if the manifest leaves the number to an autoscaler or the default.

    One that `is_ordered` makes each pod only once those before it are ready. Ordinals below
    `partition` keep their pods in an update. `holds_updates` says why a change replaces no pod.
    """

    kind: str
    spec: Object
    path: FieldPath = ("spec",)
    replicas: int | None = None
    claim_templates: dict[str, Claim] = {}
    first_ordinal: int = 0
    is_ordered: bool = False
    partition: int = 0
    holds_updates: str = ""

    @classmethod
    def of_workload(cls, obj: Object, workload: Workload) -> Self:
        """Raises `InputError`, with paths that start at the object."""
        path = workload.spec_path[:-2]
        is_plain = workload.component is None or (
            workload.kind in _ROLLED_KINDS and path == ("spec",)
        )
        if not (path and is_plain):
            return cls("", {}, replicas=workload.replicas)
        spec = obj
        for step in path:
            spec = spec[str(step)]
        return cls.of(workload.kind, spec, path, workload.replicas)

    @classmethod
    def of(
        cls, kind: str, spec: Object, path: FieldPath = ("spec",), replicas: int | None = None
    ) -> Self:
        require_shape(spec, _SHAPE, path)

        def count(holder: Object | None, *at: str, default: int = 0) -> int:
            return read_count((holder or {}).get(at[-1]), (*path, *at), default)

        if kind in ("Job", "CronJob"):
            parallelism = count(spec, "parallelism", default=1)
            replicas = min(parallelism, count(spec, "completions", default=parallelism))
        elif replicas is None and spec.get("replicas") is not None:
            replicas = count(spec, "replicas")
        update = spec.get("updateStrategy") or {}
        held = "it is paused" if spec.get("paused") is True else ""
        held = "its updateStrategy is OnDelete" if update.get("type") == "OnDelete" else held
        if kind != "StatefulSet":
            return cls(kind, spec, path, replicas, holds_updates=held)
        templates = {}
        for index, template in enumerate(spec.get("volumeClaimTemplates") or ()):
            try:
                templates[name_of(template or {})] = Claim.of(template or {})
            except InputError as error:
                raise error.under((*path, "volumeClaimTemplates", index)) from None
        return cls(
            kind,
            spec,
            path,
            replicas,
            templates,
            count(spec.get("ordinals"), "ordinals", "start"),
            spec.get("podManagementPolicy") != "Parallel",
            count(update.get("rollingUpdate"), "updateStrategy", "rollingUpdate", "partition"),
            held,
        )

    def strategy(self, replicas: int) -> Strategy:
        """An operator's is not known, so its pods count as replaced all at once."""
        own = self.spec.get("strategy") or {}
        match self.kind:
            case "StatefulSet":
                return ONE_BY_ONE
            case "DaemonSet":
                rolling = (self.spec.get("updateStrategy") or {}).get("rollingUpdate")
                return self._rolling(rolling, ("updateStrategy", "rollingUpdate"), replicas)
            case "Rollout" if own.get("blueGreen") or (own.get("canary") or {}).get(
                "trafficRouting"
            ):
                return Strategy(replicas, 0)  # The old pods stay until the new ones are promoted.
            case "Deployment" | "DeploymentConfig" | "Rollout" if own.get("type") != "Recreate":
                field = {"Rollout": "canary", "DeploymentConfig": "rollingParams"}.get(
                    self.kind, "rollingUpdate"
                )
                return self._rolling(own.get(field), ("strategy", field), replicas)
        return AT_ONCE

    def _rolling(self, settings: Object | None, at: FieldPath, replicas: int) -> Strategy:
        is_daemon = self.kind == "DaemonSet"

        def share(field: str, default: Any) -> Any:
            value = (settings or {}).get(field)
            return read_share(
                default if value is None else value, replicas, (*self.path, *at, field)
            )

        surge = math.ceil(share("maxSurge", 0 if is_daemon else "25%"))
        unavailable = share("maxUnavailable", int(not surge) if is_daemon else "25%")
        rounded = math.ceil(unavailable) if is_daemon else math.floor(unavailable)
        return Strategy(surge, rounded if rounded or surge else 1)


class Autoscaler(Struct, frozen=True):
    """A HorizontalPodAutoscaler or KEDA's ScaledObject."""

    kind: str
    name: str
    target: Identity
    least: int
    most: int

    @classmethod
    def of(cls, obj: Object) -> Self:
        require_shape(obj, {"spec": {"scaleTargetRef": {"kind": str, "name": str}}}, ())
        spec, is_keda = obj.get("spec") or {}, obj["kind"] == "ScaledObject"
        target = spec.get("scaleTargetRef") or {}
        least, most = (f"{m}{'ReplicaCount' if is_keda else 'Replicas'}" for m in ("min", "max"))
        return cls(
            obj["kind"],
            name_of(obj),
            Identity(as_text(target.get("kind")) or "Deployment", as_text(target.get("name"))),
            read_count(spec.get(least), ("spec", least), int(not is_keda)),
            read_count(spec.get(most), ("spec", most), 100 if is_keda else 2**31),
        )

    def replicas(self, own: int | None, running: int) -> int:
        """With no number in the manifest, an update keeps as many pods as are running."""
        if own == 0:  # That switches a HorizontalPodAutoscaler off, but not KEDA.
            return self.least if self.kind == "ScaledObject" else 0
        return max(self.least, min(own or running or 1, self.most))
