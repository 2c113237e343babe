"""The values from which JupyterHub's spawner places each user's server."""

from typing import Final

from podplace.dialects.runtime import Product, RuntimePods, UnwritableError
from podplace.edits import value_at, with_value
from podplace.kube.keys import (
    PREFERRED,
    PREFERRED_NODES_PATH,
    REQUIRED,
    REQUIRED_TERMS_PATH,
    SPREAD,
)
from podplace.results import FieldPath, Object, format_path, join_words

_SHARED_TOLERATIONS: Final = ("scheduling", "userPods", "tolerations")
_NODE_PURPOSE: Final = ("scheduling", "userPods", "nodeAffinity", "matchNodePurpose")
_PURPOSE_TERM: Final = {
    "matchExpressions": [
        {"key": "hub.jupyter.org/node-purpose", "operator": "In", "values": ["user"]}
    ]
}
# Each key under `singleuser`, and where it goes in the pod.
_IN_POD: Final[dict[FieldPath, FieldPath]] = {
    ("nodeSelector",): ("nodeSelector",),
    ("extraTolerations",): ("tolerations",),
    ("extraNodeAffinity", "required"): REQUIRED_TERMS_PATH,
    ("extraNodeAffinity", "preferred"): PREFERRED_NODES_PATH,
    ("extraPodAffinity", "required"): ("affinity", "podAffinity", REQUIRED),
    ("extraPodAffinity", "preferred"): ("affinity", "podAffinity", PREFERRED),
    ("extraPodAntiAffinity", "required"): ("affinity", "podAntiAffinity", REQUIRED),
    ("extraPodAntiAffinity", "preferred"): ("affinity", "podAntiAffinity", PREFERRED),
    ("extraPodConfig", SPREAD): (SPREAD,),
}
# In `extraPodConfig`, each of these replaces what the keys above give.
_OVERRIDES: Final = frozenset(
    {"affinity", "node_selector", "nodeSelector", "tolerations", "topology_spread_constraints"}
)


def _requires_purpose(values: Object) -> bool:
    return bool(value_at(values, _NODE_PURPOSE) == "require")


def _added(values: Object, in_pod: FieldPath) -> list[Object]:
    """The items that the spawner puts beside those of `singleuser`."""
    if in_pod == REQUIRED_TERMS_PATH and _requires_purpose(values):
        return [_PURPOSE_TERM]
    return (in_pod == ("tolerations",) and value_at(values, _SHARED_TOLERATIONS)) or []


def _read(values: Object) -> Object:
    extra = value_at(values, ("singleuser", "extraPodConfig"))
    if isinstance(extra, dict) and (fields := sorted(_OVERRIDES & extra.keys())):
        raise UnwritableError(
            f"singleuser.extraPodConfig has the last word on {join_words(fields)}"
        )
    spec: Object = {}
    for key, in_pod in _IN_POD.items():
        own = value_at(values, ("singleuser", *key))
        if added := _added(values, in_pod):
            if not isinstance(own or [], list):
                raise UnwritableError(f"{format_path(('singleuser', *key))} is not a list")
            own = [*added, *(own or ())]
        spec = with_value(spec, in_pod, own or None)
    return spec


def _write(values: Object, spec: Object) -> Object:
    own = value_at(values, ("singleuser", "nodeSelector")) or {}
    if gone := sorted(own.keys() - (spec.get("nodeSelector") or {}).keys()):
        raise UnwritableError(
            f"a later values file cannot take {join_words(gone)} out of singleuser.nodeSelector"
        )
    for key, in_pod in _IN_POD.items():
        value = value_at(spec, in_pod) or ({} if key == ("nodeSelector",) else [])
        if added := _added(values, in_pod):
            if any(each not in value for each in added):
                raise UnwritableError("it would have to lose what scheduling.userPods gives it")
            value = [each for each in value if each not in added]
        if value or value_at(values, ("singleuser", *key)):
            values = with_value(values, ("singleuser", *key), value)
    return values


def _fields(values: Object) -> list[str]:
    # The term for the node's purpose is an alternative to any other, so it cannot be narrowed.
    node_affinity = [] if _requires_purpose(values) else ["nodeAffinity"]
    return [
        "nodeSelector",
        "tolerations",
        "podAffinity",
        "podAntiAffinity",
        SPREAD,
        *node_affinity,
    ]


JUPYTERHUB: Final = Product(
    chart="jupyterhub",
    pods=(
        RuntimePods("Pod", "jupyter-USER", {"app": "jupyterhub", "component": "singleuser-server"}),
    ),
    paths=(*(("singleuser", key[0]) for key in _IN_POD), _SHARED_TOLERATIONS),
    read=_read,
    write=_write,
    fields=_fields,
    note="a kubespawner_override, hub.config or hub.extraConfig may replace these settings",
)
