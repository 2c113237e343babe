"""Longhorn's two settings for the pods that its manager makes."""

from typing import Final

from podplace.dialects.runtime import (
    Product,
    RuntimePods,
    UnwritableError,
    taint_of,
    tolerations_of,
    without_empty,
)
from podplace.edits import value_at, with_value
from podplace.kube.terms import as_text
from podplace.results import FieldPath, Object, format_path

_SELECTOR: Final = ("defaultSettings", "systemManagedComponentsNodeSelector")
_TOLERATIONS: Final = ("defaultSettings", "taintToleration")
_EFFECTS: Final = ("NoSchedule", "PreferNoSchedule", "NoExecute")


def _pairs(values: Object, path: FieldPath) -> list[tuple[str, str]]:
    """Of a setting such as `a:b; c:d`."""
    text = as_text(value_at(values, path)).replace(" ", "")
    entries = [entry.split(":") for entry in text.split(";") if entry]
    if any(len(entry) != 2 for entry in entries):
        raise UnwritableError(f"each entry of {format_path(path)} must have one colon")
    return [(left, right) for left, right in entries]


def _read(values: Object) -> Object:
    selector, taints = _pairs(values, _SELECTOR), _pairs(values, _TOLERATIONS)
    for taint in dict.fromkeys(taint for taint, _ in taints):
        each_effect = [(taint, effect) for effect in _EFFECTS]
        if set(each_effect) <= set(taints):
            taints = [pair for pair in taints if pair not in each_effect] + [(taint, "")]
    return without_empty({"nodeSelector": dict(selector), "tolerations": tolerations_of(taints)})


def _write(values: Object, spec: Object) -> Object:
    # The chart may not quote these, and a colon at the end would break Longhorn's settings file.
    # So "any effect" is spelt as each effect, and an empty label value is refused.
    selector = spec.get("nodeSelector") or {}
    if "" in selector.values():
        raise UnwritableError("its settings cannot hold a label with an empty value")
    taints = [
        (taint_of(each), effect)
        for each in spec.get("tolerations") or ()
        for effect in ([each["effect"]] if each.get("effect") else _EFFECTS)
    ]
    for path, pairs in ((_SELECTOR, list(selector.items())), (_TOLERATIONS, taints)):
        if set(pairs) != set(_pairs(values, path)):
            values = with_value(values, path, ";".join(map(":".join, dict.fromkeys(pairs))))
    return values


LONGHORN: Final = Product(
    chart="longhorn",
    # The CSI plugin leads: a node that it is kept from cannot mount a volume.
    pods=(
        RuntimePods("DaemonSet", "longhorn-csi-plugin", {"app": "longhorn-csi-plugin"}),
        *(
            RuntimePods("Deployment", name, {"app": name})
            for name in ("csi-attacher", "csi-provisioner", "csi-resizer", "csi-snapshotter")
        ),
    ),
    paths=(_SELECTOR, _TOLERATIONS),
    read=_read,
    write=_write,
    fields=lambda _: ("nodeSelector", "tolerations"),
    note=(
        "these settings also place Longhorn's instance managers, engine images, share managers "
        "and recurring jobs; detach its volumes before you change them"
    ),
)
