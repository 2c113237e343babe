"""The controllers whose templates say what a pod's replacement would ask for."""

from collections.abc import Iterable
from typing import Final, NamedTuple

import msgspec
from msgspec import Raw, Struct

from podplace.audit.pods import OwnerReference, Placing, Placings, Spec, controller_among
from podplace.merge.record import own_template
from podplace.sources.cluster import Resource, resources

OWNER_RESOURCES: Final[dict[tuple[str, str], Resource]] = {
    (resource.api_version, resource.kind): resource
    for resource in (
        resources.REPLICA_SETS,
        resources.STATEFUL_SETS,
        resources.DAEMON_SETS,
        resources.REPLICATION_CONTROLLERS,
        resources.JOBS,
    )
}


class Owner(NamedTuple):
    """`labels` and `annotations` are the template's. `parent` is the owner's own controller.

    `own_placing` is `placing` without what admission has added to a DaemonSet's template.
    """

    kind: str
    namespace: str
    name: str
    parent: OwnerReference | None
    labels: dict[str, str]
    annotations: dict[str, str]
    placing: Placing
    own_placing: Placing


class _TemplateMetadata(Struct):
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    annotations: dict[str, str] = msgspec.field(default_factory=dict)


class _Template(Struct):
    spec: Spec
    metadata: _TemplateMetadata = msgspec.field(default_factory=_TemplateMetadata)


class _Metadata(Struct, rename="camel"):
    name: str
    namespace: str
    uid: str
    owner_references: tuple[OwnerReference, ...] = ()


class _Spec(Struct):
    template: _Template | None = None


class _Owner(Struct):
    metadata: _Metadata
    spec: _Spec


_decode_owner: Final = msgspec.json.Decoder(_Owner).decode


def _own(placing: Placing, metadata: _TemplateMetadata) -> Placing:
    template = {"metadata": {"annotations": metadata.annotations}, "spec": placing.spec}
    return Placing(own_template(template)["spec"])


class Owners:
    """Keeps the DaemonSets, and the others that `wanted` has the UID of."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self.by_uid: dict[str, Owner] = {}
        self._wanted = frozenset(wanted)
        self._placings = Placings()

    @property
    def daemon_sets(self) -> list[Owner]:
        return [owner for owner in self.by_uid.values() if owner.kind == "DaemonSet"]

    def add(self, kind: str, items: Iterable[Raw]) -> None:
        for item in items:
            owner = _decode_owner(item)
            metadata, template = owner.metadata, owner.spec.template
            if template and (kind == "DaemonSet" or metadata.uid in self._wanted):
                placing = self._placings.of(template.spec)
                self.by_uid[metadata.uid] = Owner(
                    kind,
                    metadata.namespace,
                    metadata.name,
                    controller_among(metadata.owner_references),
                    template.metadata.labels,
                    template.metadata.annotations,
                    placing,
                    _own(placing, template.metadata) if kind == "DaemonSet" else placing,
                )

    def of(self, namespace: str, reference: OwnerReference | None) -> Owner | None:
        owner = self.by_uid.get(reference.uid) if reference else None
        return owner if owner and owner.namespace == namespace else None
