"""What volumes and their claims say about nodes."""

from typing import Final, Self

from msgspec import Struct

from podplace.kube.objects import labels_of, require_shape
from podplace.kube.requirements import NodeRequirements
from podplace.kube.terms import Expression, as_text, read_term
from podplace.results import Object

ZONE_LABELS: Final = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
}
"""Each label that ties a volume to zones, with its present name."""

_EXPRESSIONS: Final = [{"key": str, "operator": str, "values": [str]}]
_TERMS: Final = [{"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}]
_VOLUME_SHAPE: Final = {"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": _TERMS}}}}


class Volume(Struct, frozen=True):
    requirements: NodeRequirements
    zones: tuple[Expression, ...]

    @classmethod
    def of(cls, volume: Object) -> Self:
        require_shape(volume, _VOLUME_SHAPE, ())
        required = ((volume.get("spec") or {}).get("nodeAffinity") or {}).get("required")
        terms = tuple(map(read_term, required.get("nodeSelectorTerms") or ())) if required else None
        zones = (
            Expression(key, "In", tuple(value.split("__")))
            for key, value in labels_of(volume).items()
            if key in ZONE_LABELS and all(value.split("__"))
        )
        return cls(NodeRequirements((), terms), tuple(zones))


class Claim(Struct, frozen=True):
    """`volume` is empty until it is bound."""

    volume: str
    is_for_one_pod: bool

    @classmethod
    def of(cls, claim: Object) -> Self:
        require_shape(claim, {"spec": {"volumeName": str, "accessModes": [str]}}, ())
        spec = claim.get("spec") or {}
        modes = spec.get("accessModes") or ()
        return cls(as_text(spec.get("volumeName")), "ReadWriteOncePod" in modes)
