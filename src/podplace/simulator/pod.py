"""A pod as the scheduler will see it, once the API server and its controller have added theirs."""

from collections.abc import Mapping
from typing import Final, NoReturn, Self

from msgspec import Struct

from podplace.kube.keys import NODE_FAILURE_TAINTS
from podplace.kube.objects import POD_SPEC, require_shape
from podplace.kube.requirements import NodeRequirements
from podplace.kube.resources import Resources, read_resources
from podplace.kube.terms import Term, as_text, read_labels
from podplace.kube.tolerations import DEFAULT_TOLERATIONS, Toleration, read_tolerations
from podplace.results import InputError, Object, Problem
from podplace.simulator.pod_terms import PodTerm, Spread, read_pod_terms, read_spread
from podplace.simulator.requests import HostPort, read_host_ports, read_requests

CORDON_KEY: Final = "node.kubernetes.io/unschedulable"

_DAEMON_TOLERATIONS: Final = (
    *(Toleration(key, "Exists", "", "NoExecute") for key in NODE_FAILURE_TAINTS),
    *(
        Toleration(f"node.kubernetes.io/{name}", "Exists", "", "NoSchedule")
        for name in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)
_HOST_NETWORK_TOLERATION: Final = Toleration(
    "node.kubernetes.io/network-unavailable", "Exists", "", "NoSchedule"
)
_RESOURCES: Final[Object] = {"requests": {}, "limits": {}}
_CONTAINERS: Final = [{"resources": _RESOURCES, "ports": [{}]}]
SPEC_SHAPE: Final = POD_SPEC | {
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "resources": _RESOURCES,
    "overhead": {},
    "volumes": [{"persistentVolumeClaim": {"claimName": str}}],
}


class RuntimeClass(Struct, frozen=True):
    selector: Term = ()
    tolerations: tuple[Toleration, ...] = ()
    overhead: Resources = {}

    @classmethod
    def of(cls, obj: Object) -> Self:
        require_shape(obj, {"scheduling": POD_SPEC, "overhead": {"podFixed": {}}}, ())
        scheduling = obj.get("scheduling") or {}
        return cls(
            read_labels(scheduling.get("nodeSelector")),
            read_tolerations(scheduling),
            read_resources((obj.get("overhead") or {}).get("podFixed"), ("overhead", "podFixed")),
        )


class Pod(Struct, frozen=True):
    """`refusal` says why the API server would not create it."""

    namespace: str
    labels: Mapping[str, str]
    node_name: str
    requirements: NodeRequirements
    tolerations: tuple[Toleration, ...]
    requests: Resources
    host_ports: tuple[HostPort, ...]
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    spread: tuple[Spread, ...]
    claims: tuple[str, ...]
    refusal: str
    unchecked: tuple[str, ...]


def read_pod(
    spec: Object,
    namespace: str,
    labels: Mapping[str, str],
    runtime_classes: Mapping[str, RuntimeClass],
    is_daemon: bool = False,
) -> Pod:
    """Raises `InputError`, with paths that start at the spec."""
    try:
        return _read_pod(spec, namespace, labels, runtime_classes, is_daemon)
    except (AttributeError, TypeError):
        blame_shape(spec, SPEC_SHAPE)


def blame_shape(value: Object, shape: Object) -> NoReturn:
    """Say what could not be read. Checking every pod beforehand would double the cost."""
    require_shape(value, shape, ())
    raise InputError(Problem("a list in the pod has an empty item, or one of the wrong type"))


def _read_pod(
    spec: Object,
    namespace: str,
    labels: Mapping[str, str],
    runtime_classes: Mapping[str, RuntimeClass],
    is_daemon: bool,
) -> Pod:
    requirements = NodeRequirements.of(spec)
    tolerations = read_tolerations(spec)
    if is_daemon:
        tolerations += _DAEMON_TOLERATIONS
        tolerations += (_HOST_NETWORK_TOLERATION,) if spec.get("hostNetwork") else ()
    overhead = read_resources(spec.get("overhead"), ("overhead",))
    unchecked = _unchecked_fields(spec)
    refusal = ""
    class_name = as_text(spec.get("runtimeClassName"))
    if runtime_class := runtime_classes.get(class_name):
        refusal = _clash(class_name, runtime_class.selector, requirements.selector)
        selector = tuple(dict.fromkeys(requirements.selector + runtime_class.selector))
        requirements = NodeRequirements(selector, requirements.terms)
        tolerations += runtime_class.tolerations
        overhead = runtime_class.overhead
    elif class_name:
        unchecked.append(f"RuntimeClass {class_name} is not in the snapshot")
    return Pod(
        namespace=namespace,
        labels=labels,
        node_name=as_text(spec.get("nodeName")),
        requirements=requirements,
        tolerations=tolerations + DEFAULT_TOLERATIONS,
        requests=read_requests(spec, overhead),
        host_ports=tuple(read_host_ports(spec)),
        affinity=read_pod_terms(spec, "podAffinity", namespace, labels),
        anti_affinity=read_pod_terms(spec, "podAntiAffinity", namespace, labels),
        spread=read_spread(spec, namespace, labels),
        claims=read_claims(spec),
        refusal=refusal,
        unchecked=tuple(unchecked),
    )


def read_claims(spec: Object) -> tuple[str, ...]:
    claims = (volume.get("persistentVolumeClaim") for volume in spec.get("volumes") or ())
    return tuple(as_text(claim.get("claimName")) for claim in claims if claim)


def _clash(class_name: str, required: Term, own: Term) -> str:
    for theirs in required:
        for ours in own:
            if ours.key == theirs.key and ours != theirs:
                return (
                    f"RuntimeClass {class_name} selects {theirs}, so a pod with {ours} is refused"
                )
    return ""


def _unchecked_fields(spec: Object) -> list[str]:
    unchecked = []
    if (scheduler := spec.get("schedulerName")) and scheduler != "default-scheduler":
        unchecked.append(f"scheduler {scheduler} may have other rules than the default one")
    if spec.get("schedulingGates"):
        unchecked.append("scheduling gates: whoever lifts them may narrow the placement")
    if spec.get("resourceClaims"):
        unchecked.append("resourceClaims: devices are not evaluated")
    if any("ephemeral" in volume for volume in spec.get("volumes") or ()):
        unchecked.append("where its ephemeral volumes can be provisioned")
    return unchecked
