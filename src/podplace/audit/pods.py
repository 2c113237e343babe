"""The little that an audit keeps of each pod. The rest of its JSON is never decoded."""

import sys
from collections.abc import Iterable
from typing import Any, Final, NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from podplace.kube.keys import MIRROR_ANNOTATION, POLICIES_ANNOTATION
from podplace.results import Object


class OwnerReference(Struct, frozen=True, rename="camel", gc=False):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False


class Placing(Struct, frozen=True, eq=False):
    """The fields of a pod's spec that the merge reads. Equal ones are the same object."""

    spec: Object


class Pod(NamedTuple):
    """`unschedulable` is the scheduler's message, if it has found no node."""

    name: str
    uid: str
    labels: dict[str, str]
    placing: Placing
    node: str
    is_ready: bool
    is_mirror: bool
    was_placed: bool
    was_given_its_node: bool
    unschedulable: str


class PodGroup(NamedTuple):
    """Pods that share a controller, or none."""

    namespace: str
    owner: OwnerReference | None


class Spec(Struct, rename="camel", omit_defaults=True, gc=False):
    node_name: str = ""
    node_selector: Any = None
    affinity: Any = None
    tolerations: Any = None
    topology_spread_constraints: Any = None
    os: Any = None
    runtime_class_name: str = ""


class _Annotations(Struct, frozen=True, gc=False):
    mirror: str | None = field(default=None, name=MIRROR_ANNOTATION)
    policies: str = field(default="", name=POLICIES_ANNOTATION)


class _Metadata(Struct, rename="camel", gc=False):
    name: str
    namespace: str
    uid: str
    labels: Raw = Raw(b"{}")
    annotations: _Annotations = _Annotations()
    owner_references: tuple[OwnerReference, ...] = ()
    deletion_timestamp: str | None = None
    managed_fields: Raw = Raw(b"")


class _Condition(Struct, gc=False):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class _Status(Struct, frozen=True, gc=False):
    conditions: tuple[_Condition, ...] = ()


class _Pod(Struct, gc=False):
    metadata: _Metadata
    spec: Spec
    status: _Status = _Status()


_decode_pod: Final = msgspec.json.Decoder(_Pod).decode
_encode: Final = msgspec.json.Encoder().encode


class Placings:
    """Shares one Placing among all that are equal, so that each is judged once."""

    def __init__(self) -> None:
        self._known: dict[bytes, Placing] = {}

    def of(self, spec: Spec) -> Placing:
        text = _encode(spec)
        if (placing := self._known.get(text)) is None:
            placing = self._known[text] = Placing(msgspec.json.decode(text))
        return placing


class Pods:
    """Pods by controller. Those that are being deleted are left out."""

    def __init__(self) -> None:
        self.groups: dict[PodGroup, list[Pod]] = {}
        self._placings = Placings()
        self._labels: dict[bytes, dict[str, str]] = {}

    def add(self, items: Iterable[Raw]) -> None:
        for item in items:
            pod = _decode_pod(item)
            if not pod.metadata.deletion_timestamp:
                owner = controller_among(pod.metadata.owner_references)
                group = PodGroup(pod.metadata.namespace, owner)
                self.groups.setdefault(group, []).append(self._record(pod))

    def _record(self, pod: _Pod) -> Pod:
        metadata, spec = pod.metadata, pod.spec
        node, spec.node_name = sys.intern(spec.node_name), ""
        if (labels := self._labels.get(text := bytes(metadata.labels))) is None:
            labels = self._labels[text] = msgspec.json.decode(text)
        is_ready, unschedulable = False, ""
        for condition in pod.status.conditions:
            if condition.type == "Ready":
                is_ready = condition.status == "True"
            elif condition.reason == "Unschedulable" and not node:
                unschedulable = condition.message or "the scheduler found no node"
        return Pod(
            metadata.name,
            metadata.uid,
            labels,
            self._placings.of(spec),
            node,
            is_ready,
            metadata.annotations.mirror is not None,
            bool(metadata.annotations.policies),
            # The scheduler's binding has no field manager, so only the pod's creator owns this.
            b'"f:nodeName"' in bytes(metadata.managed_fields),
            unschedulable,
        )


def controller_among(references: Iterable[OwnerReference]) -> OwnerReference | None:
    for reference in references:
        if reference.controller:
            return reference
    return None
