"""A private copy of a chart, and what its files say before anything is rendered."""

import io
import json
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Final

from podplace.documents import Source, load_objects
from podplace.edits import value_at
from podplace.results import FieldPath, PodplaceError

_REFERENCE: Final = re.compile(rb"(\btpl\s+\$?)?\.Values((?:\)*\.\w+)+)")
_KNOWN_DRAFT: Final = re.compile(r"https?://json-schema\.org/")
_WHAT_IS_A_CHART: Final = "give the folder that holds Chart.yaml, or a packaged chart (.tgz)"


def copy_chart(given: Path, target: Path) -> None:
    """From a folder or an archive, into a new folder inside `target`."""
    if given.is_dir() and not (given / "Chart.yaml").exists():
        inside = sorted(str(each.parent) for each in given.glob("*/Chart.yaml"))
        hint = f"; did you mean {inside[0]}?" if inside else ""
        raise PodplaceError(f"{given} is not a chart: it has no Chart.yaml{hint}")
    try:
        if given.is_dir():
            ignore, copy = shutil.ignore_patterns(".git"), target / "copy"
            shutil.copytree(given, copy, ignore=ignore, copy_function=shutil.copyfile)
            for folder in (copy, copy / "templates"):
                if folder.exists():
                    folder.chmod(0o700)  # The original may be read-only.
        elif not tarfile.is_tarfile(given):
            raise PodplaceError(
                f"{given} is not a chart: {_WHAT_IS_A_CHART}. Values files go after -f, "
                "and `podplace render` places manifests"
            )
        else:
            with tarfile.open(given) as archive:
                archive.extractall(target, filter="data")
    except shutil.Error as error:
        path = Path(error.args[0][0][0])
        cause = "cannot be read" if path.exists() else "is a link that leads nowhere"
        raise PodplaceError(f"{given} cannot be read as a chart: {path} {cause}") from None
    except (EOFError, zlib.error, tarfile.ReadError):
        raise PodplaceError(f"{given} is a damaged or incomplete archive") from None
    except (OSError, tarfile.TarError) as error:
        raise PodplaceError(f"{given} cannot be read as a chart: {error}") from None


class ChartFiles:
    """Every path here starts at the top chart's values.

    `named` are the values that templates or schemas name, as many placement keys are not in
    values.yaml, and `texts` those that they take as a string. `charts` has the name of the chart
    that reads each section. `remote_schemas` are the charts whose schema refers to another address.
    """

    def __init__(self, folder: Path) -> None:
        self.named: dict[FieldPath, None] = {}
        self.texts: set[FieldPath] = set()
        self.charts: dict[FieldPath, str] = {}
        self.remote_schemas: list[str] = []
        paths = (path for path in folder.rglob("*") if path.is_file())
        self._read({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}, ())

    def _read(self, files: Mapping[str, bytes], prefix: FieldPath) -> None:
        self.charts[prefix] = str(_field(files, "name"))
        subcharts: dict[str, dict[str, bytes]] = {}
        for name, content in sorted(files.items()):
            steps = name.split("/", 2)
            if steps[0] == "templates":
                # A subchart's helpers are often called by its parent, with the parent's values.
                is_helper = steps[-1].rpartition("/")[2].startswith("_")
                self._read_template(content, [prefix, prefix[:-1]] if is_helper else [prefix])
            elif name == "values.schema.json":
                self._read_schema(content, prefix)
            elif steps[0] == "charts" and len(steps) == 3:
                subcharts.setdefault(steps[1], {})[steps[2]] = content
            elif steps[0] == "charts" and name.endswith(".tgz"):
                subcharts[name] = _unpack(name, content)
        listed = _field(files, "dependencies") or _field(files, "dependencies", "requirements.yaml")
        dependencies = (
            [e for e in listed if isinstance(e, dict)] if isinstance(listed, list) else []
        )
        for subchart in subcharts.values():
            own = _field(subchart, "name")
            aliases = [each.get("alias") or own for each in dependencies if each.get("name") == own]
            for alias in aliases or [own]:
                self._read(subchart, (*prefix, str(alias)))

    def _read_template(self, content: bytes, prefixes: list[FieldPath]) -> None:
        for tpl, found in dict.fromkeys(_REFERENCE.findall(content)):
            own = tuple(found.decode().replace(")", "").split(".")[1:])
            for prefix in prefixes:
                self._add(prefix, own, is_text=bool(tpl))

    def _read_schema(self, content: bytes, prefix: FieldPath) -> None:
        try:
            schema = json.loads(content)
        except (ValueError, RecursionError):
            return  # Helm says what is wrong with it.
        if _refers_elsewhere(schema):
            self.remote_schemas.append(self.charts[prefix])
        for path, types in _properties(schema, ()):
            self._add(prefix, path, "string" in types and not {"object", "array"} & set(types))

    def _add(self, prefix: FieldPath, own: FieldPath, is_text: bool) -> None:
        path = own if own[0] == "global" else prefix + own
        self.named[path] = None
        self.texts.update([path] if is_text else ())


def _properties(schema: Any, at: FieldPath) -> Iterator[tuple[FieldPath, list[str]]]:
    properties = value_at(schema, ("properties",))
    for name, each in properties.items() if isinstance(properties, dict) else ():
        types = value_at(each, ("type",))
        yield (*at, name), list(map(str, types if isinstance(types, list) else [types]))
        yield from _properties(each, (*at, name))


def _refers_elsewhere(schema: Any) -> bool:
    if isinstance(schema, list):
        return any(map(_refers_elsewhere, schema))
    if not isinstance(schema, dict):
        return False
    references = (schema.get(key) for key in ("$ref", "$dynamicRef", "$recursiveRef"))
    draft = schema.get("$schema")
    return (
        any(isinstance(each, str) and each[:1] not in ("", "#") for each in references)
        or (isinstance(draft, str) and not _KNOWN_DRAFT.match(draft))
        or any(map(_refers_elsewhere, schema.values()))
    )


def _field(files: Mapping[str, bytes], name: str, file: str = "Chart.yaml") -> Any:
    return value_at(load_objects(Source.from_bytes(file, files.get(file, b"{}"))), (0, name))


def _unpack(name: str, archive: bytes) -> dict[str, bytes]:
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            opened = ((member.name, tar.extractfile(member)) for member in tar if member.isfile())
            return {path.partition("/")[2]: file.read() for path, file in opened if file}
    except (EOFError, OSError, zlib.error, tarfile.TarError):
        raise PodplaceError(f"the chart's {name} is a damaged or incomplete archive") from None
