"""What a pod takes from its node: resources and host ports."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from podplace.kube.objects import require_shape
from podplace.kube.resources import ONE, Resources, read_resources, round_up
from podplace.results import FieldPath, InputError, Object, Problem, describe_value

ANY_ADDRESS: Final = "0.0.0.0"
_PORT_SHAPE: Final = {"protocol": str, "hostIP": str}


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        addresses = {self.address, other.address}
        return self[:2] == other[:2] and (len(addresses) == 1 or ANY_ADDRESS in addresses)

    def __str__(self) -> str:
        address = "" if self.address == ANY_ADDRESS else f"{self.address}:"
        return f"{address}{self.number}/{self.protocol}"


def read_requests(spec: Object, overhead: Resources, status: Object | None = None) -> Resources:
    """The most that the pod needs at any one time, and its one place among the node's `pods`."""
    total: Resources = {}
    init_peak: Resources = {}
    for index, container in enumerate(spec.get("initContainers") or ()):
        requests = _requests_of(container, ("initContainers", index))
        if _is_sidecar(container):
            _add(total, _while_resizing(requests, container, status))
        else:
            _add(requests, total)  # The sidecars before it are running.
            _raise(init_peak, requests)
    for index, container in enumerate(spec.get("containers") or ()):
        requests = _requests_of(container, ("containers", index))
        _add(total, _while_resizing(requests, container, status))
    _raise(total, init_peak)
    if pod_level := spec.get("resources"):
        limits = read_resources(pod_level.get("limits"), ("resources", "limits"))
        # A pod's limit is its request only where no container has one, or for huge pages.
        total |= {n: a for n, a in limits.items() if n not in total or n.startswith("hugepages-")}
        total |= read_resources(pod_level.get("requests"), ("resources", "requests"))
    _add(total, overhead)
    return {name: amount for name, amount in round_up(total).items() if amount} | {"pods": ONE}


def _requests_of(container: Object, path: FieldPath) -> Resources:
    """The API server takes the limit for a missing request."""
    if not (resources := container.get("resources")):
        return {}
    limits = read_resources(resources.get("limits"), (*path, "resources", "limits"))
    return limits | read_resources(resources.get("requests"), (*path, "resources", "requests"))


def _while_resizing(requests: Resources, container: Object, status: Object | None) -> Resources:
    """A running container holds the larger of what it has and what it has asked for."""
    if not status:
        return requests
    for field in ("containerStatuses", "initContainerStatuses"):
        for own in status.get(field) or ():
            if own.get("name") == container.get("name") and own.get("resources") is not None:
                held = read_resources(own["resources"].get("requests"), ())
                _raise(held, read_resources(own.get("allocatedResources"), ()))
                if not _is_resize_refused(status):
                    _raise(held, requests)
                return held
    return requests


def _is_resize_refused(status: Object) -> bool:
    return any(
        (condition.get("type"), condition.get("reason")) == ("PodResizePending", "Infeasible")
        for condition in status.get("conditions") or ()
    )


def _is_sidecar(container: Object) -> bool:
    return container.get("restartPolicy") == "Always"


def _add(total: Resources, more: Resources) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount


def _raise(peak: Resources, other: Resources) -> None:
    for name, amount in other.items():
        peak[name] = max(peak.get(name, 0), amount)


def read_host_ports(spec: Object) -> Iterator[HostPort]:
    """Those held for the pod's whole life. On the host's network, every port is a host port."""
    for field in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(field) or ()):
            if field == "initContainers" and not _is_sidecar(container):
                continue
            for position, port in enumerate(container.get("ports") or ()):
                number = port.get("hostPort")
                if not number and spec.get("hostNetwork"):
                    number = port.get("containerPort")
                if not number:
                    continue
                if not isinstance(number, int):
                    message = f"expected a port number, found {describe_value(number)}"
                    raise InputError(Problem(message, (field, index, "ports")))
                require_shape(port, _PORT_SHAPE, (field, index, "ports", position))
                protocol, address = port.get("protocol"), port.get("hostIP")
                yield HostPort(number, protocol or "TCP", address or ANY_ADDRESS)
