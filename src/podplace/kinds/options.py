"""What podplace is told about custom resources, beyond the input itself."""

from collections.abc import Sequence

from msgspec import Struct

from podplace.documents import Document


class Kinds(Struct, frozen=True):
    """The default uses the shipped adapters, and the CRDs that are among the input."""

    crds: Sequence[Document] = ()
    adapters: Sequence[Document] = ()
    use_shipped_adapters: bool = True
