"""What a pod takes from its node: resources, held as whole thousandths, and host ports."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any, Final, NamedTuple, TypeAlias

from podplace.kube.readability import require_shape
from podplace.results import FieldPath, InputError, Object, Problem, describe_value

Resources: TypeAlias = dict[str, int]
ONE: Final = 1000
EXTENDED_CEILING: Final = 10**13
"""Below it, the requests of all the containers that fit in a pod add up within 64 bits."""

_QUANTITY: Final = re.compile(
    r"(\+?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40}))(?:([KMGTPE]i|[numkMGTPE])|([eE][+-]?[0-9]{1,2}))?"
)
_REQUESTING: Final[list[Object]] = [{"resources": {"requests": {}, "limits": {}}}]
_SHARE: Final = re.compile(r"([0-9]{1,9})(%?)")
_BINARY: Final = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", start=1)}
_DECIMAL: Final = {
    prefix: Fraction(1000) ** power for power, prefix in enumerate("num kMGTPE", start=-3)
}


@lru_cache(maxsize=16384)
def _parse(text: str) -> int | None:
    if not (parts := _QUANTITY.fullmatch(text.strip())):
        return None
    number, suffix, exponent = parts.groups("")
    scale = _BINARY.get(suffix) or _DECIMAL.get(suffix, 1)
    return math.ceil(Fraction(number + exponent) * scale * ONE)


def read_resources(quantities: Object | None, path: FieldPath) -> Resources:
    """A mapping such as `requests`. The API server reads a null quantity as zero."""
    resources = {}
    for name, value in (quantities or {}).items():
        amount = 0 if value is None else _parse(str(value))
        if amount is None:
            raise InputError(Problem(_not_a_quantity(value), (*path, name)))
        resources[name] = amount
    return resources


def _not_a_quantity(value: Any) -> str:
    return f"expected a quantity such as 500m, 2 or 4Gi, found {describe_value(value)}"


def is_same_quantity(one: Any, other: Any) -> bool:
    """Whether both are quantities of one amount, like `0.5` and `500m`."""
    amount = _parse(str(one)[:100])
    return amount is not None and amount == _parse(str(other)[:100])


def read_count(value: Any, path: FieldPath, default: int) -> int:
    if value is None:
        return default
    if type(value) is not int or value < 0:
        raise InputError(Problem(f"expected a whole number, found {describe_value(value)}", path))
    return value


def read_share(value: Any, total: int, path: FieldPath) -> Fraction:
    """A number of pods, or a percentage of `total`. Each user of one rounds it its own way."""
    if not (amount := _SHARE.fullmatch(str(value))):
        message = f"expected a number or a percentage, found {describe_value(value)}"
        raise InputError(Problem(message, path))
    return Fraction(int(amount[1]) * total, 100) if amount[2] else Fraction(amount[1])


def round_up(resources: Resources) -> Resources:
    """The scheduler counts CPU in thousandths, and everything else in whole units."""
    return {
        name: amount if name == "cpu" else -(-amount // ONE) * ONE
        for name, amount in resources.items()
    }


def format_quantity(name: str, amount: int) -> str:
    if amount % ONE:
        return f"{amount}m"
    units = amount // ONE
    if name.endswith(("memory", "storage")) or "hugepages-" in name:
        for suffix, scale in reversed(_BINARY.items()):
            if units >= scale:
                return f"{round(units / scale, 2):g}{suffix}"
    return str(units)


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


def read_requests(
    spec: Object, status: Object | None = None, unset: Resources | None = None
) -> Resources:
    """The most that the pod needs at any one time, and its one place among the node's `pods`.

    `status` is that of a running pod, and `unset` what a container counts as if it asks for none.
    """

    def of_container(container: Object, path: FieldPath) -> Resources:
        return (unset or {}) | _while_resizing(requests_of(container, path), container, status)

    total = _peak(spec, of_container)
    if pod_level := spec.get("resources"):
        limits = read_resources(pod_level.get("limits"), ("resources", "limits"))
        asked = _peak(spec, requests_of)
        # A pod's limit is its request only where no container has one, or for huge pages.
        total |= {n: a for n, a in limits.items() if n not in asked or n.startswith("hugepages-")}
        total |= read_resources(pod_level.get("requests"), ("resources", "requests"))
    add_to(total, read_resources(spec.get("overhead"), ("overhead",)))
    return {name: amount for name, amount in round_up(total).items() if amount} | {"pods": ONE}


def read_limits(spec: Object) -> Resources:
    """The most that the pod may use at any one time, as a quota counts it."""
    total = _peak(spec, limits_of) | limits_of(spec, ())
    overhead = read_resources(spec.get("overhead"), ("overhead",))
    add_to(total, {name: amount for name, amount in overhead.items() if total.get(name)})
    return total


def _peak(spec: Object, amounts_of: Callable[[Object, FieldPath], Resources]) -> Resources:
    """Init containers run one at a time, beside the sidecars that have started before them."""
    total: Resources = {}
    init_peak: Resources = {}
    for path, container in containers_of(spec):
        amounts = amounts_of(container, path)
        if path[0] == "containers" or _is_sidecar(container):
            add_to(total, amounts)
        else:
            add_to(amounts, total)
            _raise(init_peak, amounts)
    _raise(total, init_peak)
    return total


def containers_of(spec: Object) -> Iterator[tuple[FieldPath, Object]]:
    for field in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(field) or ()):
            yield (field, index), container


def requests_of(container: Object, path: FieldPath) -> Resources:
    """The API server takes the limit for a missing request."""
    if not (resources := container.get("resources")):
        return {}
    requests = read_resources(resources.get("requests"), (*path, "resources", "requests"))
    return limits_of(container, path) | requests


def limits_of(container: Object, path: FieldPath) -> Resources:
    limits = (container.get("resources") or {}).get("limits")
    return read_resources(limits, (*path, "resources", "limits")) if limits else {}


def _while_resizing(requests: Resources, container: Object, status: Object | None) -> Resources:
    """A running container holds the larger of what it has and what it has asked for."""
    if not status:
        return requests
    for own in status["containers"]:
        if own.get("name") == container.get("name") and own.get("resources") is not None:
            held = read_resources(own["resources"].get("requests"), ())
            _raise(held, read_resources(own.get("allocatedResources"), ()))
            if not status["isResizeRefused"]:
                _raise(held, requests)
            return held
    return requests


def is_extended(resource: str) -> bool:
    """Whether it is a resource such as nvidia.com/gpu, which Kubernetes only counts."""
    return "/" in resource and "kubernetes.io/" not in resource


def extended_requests(spec: Object) -> set[str]:
    """The extended resources that the pod's node is sure to have."""
    require_shape(spec, dict.fromkeys(("initContainers", "containers"), _REQUESTING), ())
    largest: Resources = {}
    for path, container in containers_of(spec):
        _raise(largest, requests_of(container or {}, path))
    return extended_needs(largest)


def extended_needs(requests: Resources) -> set[str]:
    """The scheduler ignores a request of none, and one so large that it overflows."""
    return {n for n in requests if is_extended(n) and 0 < requests[n] < EXTENDED_CEILING * ONE}


def spec_requesting(names: Iterable[str]) -> Object:
    """Stands for the containers of a pod that is known only by its `extended_requests`."""
    return {"containers": [{"resources": {"requests": {name: 1}}} for name in sorted(names)]}


def _is_sidecar(container: Object) -> bool:
    return container.get("restartPolicy") == "Always"


def add_to(total: Resources, more: Resources, times: int = 1) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount * times


def _raise(peak: Resources, other: Resources) -> None:
    for name, amount in other.items():
        peak[name] = max(peak.get(name, 0), amount)


def read_host_ports(spec: Object) -> Iterator[HostPort]:
    """Those held for the pod's whole life. On the host's network, every port is a host port."""
    for path, container in containers_of(spec):
        if path[0] == "initContainers" and not _is_sidecar(container):
            continue
        for position, port in enumerate(container.get("ports") or ()):
            number = port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort"))
            if not number:
                continue
            if not isinstance(number, int):
                message = f"expected a port number, found {describe_value(number)}"
                raise InputError(Problem(message, (*path, "ports")))
            require_shape(port, _PORT_SHAPE, (*path, "ports", position))
            yield HostPort(number, port.get("protocol") or "TCP", port.get("hostIP") or ANY_ADDRESS)
