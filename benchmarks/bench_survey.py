"""`survey` and `import` as processes on a large saved cluster, beside only decoding it."""

import sys
import tempfile
from pathlib import Path

from benchmarks import large_cluster
from benchmarks.bench_check import write_list
from benchmarks.measuring import command, compare, peak_megabytes
from tests.support.cli import BIN

PODS = 150_000
DECODE = (
    "import gc, sys, msgspec; gc.disable(); msgspec.json.decode(open(sys.argv[1], 'rb').read())"
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        path = write_list(Path(name) / "cluster.json", large_cluster.running(PODS, strays=True))
        for job in ("survey", "import"):
            ours = [BIN / "podplace", job, "--nodes", path]
            result = compare(command(ours), command([sys.executable, "-c", DECODE, path]), pairs=3)
            print(
                f"{job}, {PODS:,} pods on {PODS // large_cluster.PODS_PER_NODE:,} nodes: "
                f"{result.ours:.1f} s, {result.ratio:.1f}x decoding the file with msgspec, "
                f"{peak_megabytes(ours):.0f} MB"
            )
