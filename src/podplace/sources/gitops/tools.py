"""The settings of a build, and the programs that it runs."""

import os
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Final, TypeVar

from msgspec import Struct

from podplace.sources.gitops.apps import BuildError
from podplace.sources.gitops.cache import Cache
from podplace.sources.programs import MissingProgramError, ProgramError, run_program

DEFAULT_KUBE_VERSION: Final = "1.34.0"
BUILD_SECONDS: Final = 60
_MAX_CAUSE: Final = 600
T = TypeVar("T")


class BuildOptions(Struct, frozen=True):
    """`kube_version` and `api_versions` are what charts see of the cluster."""

    charts: Sequence[str] = ()
    offline: bool = False
    exclude: Sequence[str] = ()
    helm: str = "helm"
    kube_version: str = DEFAULT_KUBE_VERSION
    api_versions: Sequence[str] = ()


class Once:
    """Does each job once, however many threads ask for it. A failure is remembered too."""

    def __init__(self) -> None:
        self._lock, self._results = threading.Lock(), dict[Hashable, Future[Any]]()

    def __call__(self, key: Hashable, job: Callable[[], T]) -> T:
        own: Future[T] = Future()
        with self._lock:
            first: Future[T] = self._results.setdefault(key, own)
        if first is own:
            try:
                own.set_result(job())
            except BaseException as error:
                own.set_exception(error)
        return first.result()


class Tools:
    """It outlives a build, so that a second one downloads and asks nothing again."""

    def __init__(self, options: BuildOptions) -> None:
        self.options, self.cache, self.once = options, Cache(), Once()
        # A chart's address can name a plugin, and kustomize's can start git.
        self.environment = os.environ | {
            "HELM_PLUGINS": str(self.cache.folder / "no-plugins"),
            "GIT_ALLOW_PROTOCOL": "https:http:ssh:git",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_NO_LAZY_FETCH": "1" if options.offline else "0",
        }

    def path_of(self, program: str) -> str:
        named = self.options.helm if program == "helm" else program
        return str(Path(named).absolute()) if os.sep in named else named

    def version(self, program: str) -> str:
        """For the keys of the cache."""
        word = "--version" if program == "helmfile" else "version"  # That would look for updates.
        return self.once(program, lambda: self.run(program, word).decode())

    def run(
        self,
        program: str,
        *arguments: str | Path,
        folder: Path | None = None,
        timeout: float = BUILD_SECONDS,
        environment: dict[str, str] | None = None,
    ) -> bytes:
        try:
            return run_program(
                self.path_of(program),
                arguments,
                environment=environment or self.environment,
                folder=folder,
                timeout=timeout,
            )
        except MissingProgramError as error:
            raise MissingProgramError(f"{error}; this repository needs it on the PATH") from None
        except ProgramError as error:
            said = str(error).replace(f"{folder}{os.sep}", "") if folder else str(error)
            said = said.replace("Use --debug flag to render out invalid YAML", "")
            said = " ".join(said.removeprefix("Error: ").split())
            if len(said) > _MAX_CAUSE:  # Go puts the cause last.
                said = f"{said[: _MAX_CAUSE // 3]} ... {said[-_MAX_CAUSE * 2 // 3 :]}"
            raise BuildError(f"`{program} {arguments[0]}` failed: {said}") from None
