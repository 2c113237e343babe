"""Timing that holds up on a noisy machine: alternate the two sides, and take the median ratio."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple


class Comparison(NamedTuple):
    """Median seconds of each side, and the median of the pairs' `ours / theirs`."""

    ours: float
    theirs: float
    ratio: float


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def compare(ours: Callable[[], object], theirs: Callable[[], object], pairs: int = 7) -> Comparison:
    times = [(seconds(ours), seconds(theirs)) for _ in range(pairs)]
    return Comparison(
        statistics.median(own for own, _ in times),
        statistics.median(other for _, other in times),
        statistics.median(own / other for own, other in times),
    )


def report_growth(small: Callable[[], object], large: Callable[[], object], pairs: int = 5) -> None:
    """Ten small runs are set against one large, so that both sides meet as much noise."""
    ratio = compare(large, lambda: [small() for _ in range(10)], pairs).ratio
    print(f"ten times the input takes {ratio * 10:.1f}x the time")


def command(arguments: Sequence[object], stdin: Path | None = None) -> Callable[[], None]:
    """A job that runs a program, and raises if it fails.

    The output is read through a pipe: sent to /dev/null, yq colours it and takes twice as long.
    """

    def run() -> None:
        with (stdin or Path(os.devnull)).open("rb") as source:
            subprocess.run(
                [str(argument) for argument in arguments],
                stdin=source,
                capture_output=True,
                check=True,
            )

    return run


def corpus_folder() -> Path | None:
    """The folder of real manifests that $PODPLACE_CORPUS names, if any."""
    return Path(os.environ["PODPLACE_CORPUS"]) if os.environ.get("PODPLACE_CORPUS") else None


class Usage(NamedTuple):
    user_seconds: float
    megabytes: float


def usage_of(arguments: Sequence[object]) -> Usage:
    """Of a program, as a small parent sees it: a child starts with the peak of its parent."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime, used.ru_maxrss / 1024)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)])
    return Usage(*map(float, printed.split()))
