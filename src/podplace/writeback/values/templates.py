"""The values that a chart's templates name. Many placement keys are not in its values.yaml."""

import io
import re
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Final

from podplace.documents import Source, load_objects

_REFERENCE: Final = re.compile(rb"\.Values((?:\)*\.\w+)+)")


def named_values(chart: Path) -> Iterator[tuple[str, ...]]:
    """As paths from the top chart's values."""
    paths = (path for path in chart.rglob("*") if path.is_file())
    return _named({path.relative_to(chart).as_posix(): path.read_bytes() for path in paths}, ())


def _named(files: Mapping[str, bytes], prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    subcharts: dict[str, dict[str, bytes]] = {}
    for name, content in sorted(files.items()):
        steps = name.split("/", 2)
        if steps[0] == "templates":
            for found in dict.fromkeys(_REFERENCE.findall(content)):
                path = tuple(found.decode().replace(")", "").split(".")[1:])
                yield path if path[0] == "global" else prefix + path
        elif steps[0] == "charts" and len(steps) == 3:
            subcharts.setdefault(steps[1], {})[steps[2]] = content
        elif steps[0] == "charts" and name.endswith(".tgz"):
            subcharts[name] = _unpack(content)
    dependencies = _field(files, "dependencies") or ()
    for subchart in subcharts.values():
        own = _field(subchart, "name")
        aliases = [each.get("alias") or own for each in dependencies if each.get("name") == own]
        for alias in aliases or [own]:
            yield from _named(subchart, (*prefix, str(alias)))


def _field(files: Mapping[str, bytes], name: str) -> Any:
    documents = load_objects(Source.from_bytes("Chart.yaml", files.get("Chart.yaml", b"{}")))
    return documents[0].get(name)


def _unpack(archive: bytes) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        opened = ((member.name, tar.extractfile(member)) for member in tar if member.isfile())
        return {name.partition("/")[2]: file.read() for name, file in opened if file}
