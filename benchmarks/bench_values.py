"""`values` beside one `helm template`. Arguments name another chart, and flags for Helm."""

import sys

from benchmarks.measuring import command, compare
from tests.support.cli import BIN, ROOT
from tools import binaries


def main(chart: object = ROOT / "tests/writeback/quirks", *flags: str) -> None:
    helm = binaries.find("helm3")
    values = [
        BIN / "podplace",
        "values",
        chart,
        *flags,
        "--pool=dedicated=platform",
        "--helm",
        helm,
    ]
    result = compare(command(values), command([helm, "template", chart, *flags]), pairs=5)
    print(f"values: {result.ours:.1f} s, the time of {result.ratio:.1f} renders")


if __name__ == "__main__":
    main(*sys.argv[1:])
