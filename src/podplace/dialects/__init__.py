"""Other tools' placement settings: read into policies, and written from them. No I/O."""

from collections.abc import Sequence
from typing import NamedTuple

from podplace.results import FieldPath, Object


class Imported(NamedTuple):
    """Policy `specs` by name. Of Helm values, only those at the `carried` paths are in them."""

    specs: dict[str, Object]
    notes: Sequence[str] = ()
    carried: Sequence[FieldPath] = ()
