"""Whether running pods were made from a manifest's template, so that applying it replaces none."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from podplace.edits import with_value
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.kube.normal_form import normal_form
from podplace.kube.pod import Pod
from podplace.kube.pod_spec import PodSpec
from podplace.kube.resources import containers_of, is_same_quantity, requests_of
from podplace.results import Object


def current_pods(pods: Iterable[Pod], template: Object, spec: Object, new: PodSpec) -> set[Pod]:
    """Those that already have all that the template says.

    `spec` is the template's after the merge, and `new` what admission makes of that.
    """
    written, current = _as_written(template, spec), set()
    known: dict[tuple[PodSpec, bytes], bool] = {}
    for pod in pods:
        if (key := (pod.spec, pod.sample)) not in known:
            known[key] = (
                bool(pod.sample)
                and _is_placed_alike(pod, new)
                and _is_within(written, _with_requests(msgspec.json.decode(pod.sample)))
            )
        if known[key]:
            current.add(pod)
    return current


def _as_written(template: Object, spec: Object) -> Object:
    """Without its placement, which is compared by meaning."""
    metadata = template.get("metadata") or {}
    rest = {name: value for name, value in spec.items() if name not in PLACEMENT_FIELDS}
    return _with_requests(
        {"metadata": {key: metadata.get(key) for key in ("labels", "annotations")}, "spec": rest}
    )


def _with_requests(pod: Object) -> Object:
    """A limit stands in for a missing request, so taking a request out changes the pod."""
    for path, container in containers_of(pod.get("spec") or {}):
        if requests := {name: f"{a}m" for name, a in requests_of(container, path).items()}:
            pod = with_value(pod, ("spec", *path, "resources", "requests"), requests)
    return pod


def _is_placed_alike(pod: Pod, new: PodSpec) -> bool:
    def form(spec: PodSpec) -> tuple[Any, ...]:
        affinity = dict(spec.fields.get("affinity") or {})
        spread = spec.fields.get("topologySpreadConstraints")
        if pod.is_daemon:  # Its controller has rewritten its node affinity.
            affinity.pop("nodeAffinity", None)
        tolerations = {t for t in spec.tolerations if not t.key.startswith("node.kubernetes.io/")}
        rest = normal_form({"affinity": affinity, "topologySpreadConstraints": spread})
        return set(spec.requirements.selector), tolerations, rest

    return form(pod.spec) == form(new)


def _is_within(written: Any, stored: Any) -> bool:
    """Whether all that was written is there. The API server and admission add much beside it."""
    if isinstance(written, dict):
        stored = stored if isinstance(stored, dict) else {}
        return all(_is_within(value, stored.get(key)) for key, value in written.items())
    if isinstance(written, list):
        rest: Iterator[Any] = iter(stored if isinstance(stored, list) else ())
        return all(any(_is_within(item, other) for other in rest) for item in written)
    return (
        written == stored
        or not (written or stored)
        or written is None
        or is_same_quantity(written, stored)
    )
