"""Run Helm on a private copy of a chart."""

import json
import shutil
import subprocess
import tarfile
from base64 import b64decode
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Final

from msgspec import Struct

from podplace.documents import Document, Source, parse
from podplace.results import Object, PodplaceError

_TIMEOUT_SECONDS: Final = 300
_VALUES_KIND: Final = "PodplaceComputedValues"
_VALUES_TEMPLATE: Final = f"""
apiVersion: podplace.dev/v1
kind: {_VALUES_KIND}
json: {{{{ toJson .Values | b64enc }}}}
"""


class HelmError(PodplaceError):
    """Helm ran, and failed."""


class Release(Struct, frozen=True):
    """`value_files` and `flags` go to `helm template`, and `pull_flags` to `helm pull`."""

    chart: str
    program: str = "helm"
    name: str = "release-name"
    namespace: str | None = None
    value_files: Sequence[str] = ()
    flags: Sequence[str] = ()
    pull_flags: Sequence[str] = ()


class Helm:
    """`on_render` is told what each render is for."""

    def __init__(self, release: Release, scratch: Path, on_render: Callable[[str], None]) -> None:
        self._release, self._scratch, self._on_render = release, scratch, on_render
        self.chart = self._copy_chart()

    def render_with_values(self) -> tuple[list[Document], Object]:
        """As the user would, and the values that Helm computed, the subcharts' included."""
        # With no extension or common word, since .helmignore files have patterns for those.
        extra = self.chart / "templates" / "podplacecomputed"
        extra.parent.mkdir(exist_ok=True)
        extra.write_text(_VALUES_TEMPLATE)
        documents = self.render("the chart as it is", {})
        extra.unlink()
        dumps = [each for each in documents if each.kind == _VALUES_KIND]
        if not dumps:
            raise PodplaceError("the chart's .helmignore leaves out templates/, so it has no pods")
        values = json.loads(b64decode(dumps[0].data["json"]))
        return [each for each in documents if each.kind != _VALUES_KIND], values

    def render(self, purpose: str, values: Object, is_probe: bool = False) -> list[Document]:
        self._on_render(purpose)
        release, path = self._release, self._scratch / "values.json"
        path.write_text(json.dumps(values))
        arguments = [f"--values={each}" for each in (*release.value_files, path)]
        arguments += [f"--namespace={release.namespace}"] if release.namespace else []
        arguments += ["--skip-schema-validation"] if is_probe else []
        output = self._run("template", *arguments, *release.flags, "--", release.name, self.chart)
        return parse(Source.from_bytes("<helm template>", output))

    def _copy_chart(self) -> Path:
        given, target = Path(self._release.chart), self._scratch / "chart"
        try:
            if given.is_dir() and not (given / "Chart.yaml").exists():
                raise PodplaceError(f"{given} is not a chart: it has no Chart.yaml")
            if given.is_dir():
                ignore = shutil.ignore_patterns(".git")
                shutil.copytree(
                    given, target / "copy", ignore=ignore, copy_function=shutil.copyfile
                )
                for folder in (target / "copy", target / "copy/templates"):
                    if folder.exists():
                        folder.chmod(0o700)  # The original may be read-only.
            elif given.is_file():
                with tarfile.open(given) as archive:
                    archive.extractall(target, filter="data")
            else:
                flags = (*self._release.pull_flags, "--untar", f"--untardir={target}")
                self._run("pull", *flags, "--", self._release.chart)
        except (OSError, tarfile.TarError) as error:
            raise PodplaceError(f"{given} cannot be read as a chart: {error}") from None
        if not (found := next(target.glob("*/Chart.yaml"), None)):
            raise PodplaceError(f"{given} is not a chart: it has no Chart.yaml")
        return found.parent

    def _run(self, *arguments: str | Path) -> bytes:
        program = self._release.program
        try:
            result = subprocess.run(
                [program, *arguments], capture_output=True, timeout=_TIMEOUT_SECONDS, input=b""
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise PodplaceError(f"Helm cannot be run (--helm names it): {error}") from None
        if result.returncode:
            cause = result.stderr.decode(errors="replace").strip()
            raise HelmError(f"`helm {arguments[0]}` failed on {self._release.chart}: {cause}")
        return result.stdout
