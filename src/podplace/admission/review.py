"""An AdmissionReview as the API server sends it. Of a pod, only what placement needs is decoded."""

from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Raw, Struct, field

from podplace.kube.keys import MIRROR_ANNOTATION, POLICIES_ANNOTATION
from podplace.results import Object, PodplaceError

_UNSET: Final = Raw()


class MalformedReviewError(PodplaceError):
    """The body is not a review, so there is no UID to answer to."""


class _Part(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    pass


class Owner(_Part, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class Annotations(_Part, frozen=True):
    policies: str | None = field(default=None, name=POLICIES_ANNOTATION)
    mirror: str | None = field(default=None, name=MIRROR_ANNOTATION)


class Metadata(_Part, frozen=True):
    name: str | None = None
    generate_name: str | None = None
    labels: dict[str, str] | None = None
    annotations: Annotations | None = None
    owner_references: list[Owner] | None = None

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references or ():
            if owner.controller:
                return owner
        return None


class PodSpec(_Part, frozen=True):
    """Every field that the merge reads, left as JSON text."""

    node_selector: Raw = _UNSET
    tolerations: Raw = _UNSET
    affinity: Raw = _UNSET
    topology_spread_constraints: Raw = _UNSET
    node_name: Raw = _UNSET
    os: Raw = _UNSET
    runtime_class_name: Raw = _UNSET


class Pod(_Part, frozen=True):
    metadata: Metadata | None = None
    spec: PodSpec | None = None

    def to_object(self) -> Object:
        parts: Object = msgspec.json.decode(msgspec.json.encode(self))
        if "spec" in parts:
            # Stands for all that was not decoded: an edit would replace an empty spec whole.
            parts["spec"]["containers"] = []
        return {"apiVersion": "v1", "kind": "Pod", **parts}


class GroupKind(_Part, frozen=True):
    group: str = ""
    kind: str = ""


class User(_Part, frozen=True):
    username: str = ""
    groups: list[str] | None = None


class Request(_Part, frozen=True):
    """The objects stay as JSON text, so that a fault in one can be answered with the UID."""

    uid: Annotated[str, Meta(min_length=1)]
    kind: GroupKind
    operation: str
    namespace: str = ""
    name: str = ""
    sub_resource: str = ""
    user_info: User = User()
    object: Raw = _UNSET
    old_object: Raw = _UNSET


class _Review(_Part, frozen=True):
    api_version: Literal["admission.k8s.io/v1"]
    request: Request


_decode_review: Final = msgspec.json.Decoder(_Review).decode
read_pod: Final = msgspec.json.Decoder(Pod).decode
read_object: Final = msgspec.json.Decoder(Object).decode


def read_review(body: bytes | bytearray) -> Request:
    try:
        return _decode_review(body).request
    except (ValueError, RecursionError) as error:
        raise MalformedReviewError(f"expected an AdmissionReview: {error}") from None
