"""Run Helm, kustomize and their like."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from podplace.documents.limits import MEBIBYTE
from podplace.results import PodplaceError

TIMEOUT_SECONDS: Final = 300
MAX_MEMORY: Final = 2048 * MEBIBYTE
"""A few lines of a template can ask for any amount."""


class ProgramError(PodplaceError):
    """A program ran, and failed. The message is what it said."""


class MissingProgramError(PodplaceError):
    """A program could not be started."""


def run_program(
    program: str,
    arguments: Sequence[str | Path],
    *,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> bytes:
    """What it prints. It has no shell and no input."""
    try:
        process = subprocess.Popen(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=folder,
        )
    except (FileNotFoundError, PermissionError) as error:
        raise MissingProgramError(f"{program} cannot be run: {error.strerror}") from None
    except (OSError, ValueError) as error:
        raise ProgramError(f"{program} cannot be run with these arguments: {error}") from None
    with process:
        _limit_memory(process.pid)
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            raise ProgramError(f"it was stopped after {timeout:g} seconds, the limit") from None
    if process.returncode:
        said = errors.decode(errors="replace").strip()
        raise ProgramError(said.partition("\n\nruntime stack:")[0].partition("\n\ngoroutine ")[0])
    return output


def _limit_memory(pid: int) -> None:
    if sys.platform == "linux":
        import resource

        with suppress(OSError):  # It has ended, or has a lower limit.
            resource.prlimit(pid, resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
