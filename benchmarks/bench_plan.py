"""`plan` as a process: what losing each zone and finding a size cost, beside a plain plan."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import large_cluster
from benchmarks.measuring import compare
from tests.support.cli import BIN, write_yaml
from tests.support.deployments import ZONE

PODS, PODS_PER_NODE = 30_000, 20


def plan(*arguments: object) -> Callable[[], str]:
    def run() -> str:
        command = [str(each) for each in (BIN / "podplace", "plan", *arguments)]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert result.returncode < 2 and not result.stderr, result.stderr
        return result.stdout

    return run


def measure(folder: Path, pools: int) -> None:
    """The plain plan is of a policy that moves one workload in eleven, if there are other pools."""
    objects = large_cluster.running(PODS, strays=True, pools=pools, pods_per_node=PODS_PER_NODE)
    policies = write_yaml(folder / "policies.yaml", *large_cluster.policies(pools))
    plain = ("--nodes", large_cluster.write_list(folder / "cluster.json", objects), "-p", policies)
    hard = plan(*plain, "--survive", ZONE, "--size", "dedicated=pool-0")
    result = compare(hard, plan(*plain), pairs=3)
    print(
        f"{PODS:,} pods on {PODS // PODS_PER_NODE:,} nodes in {pools} pools: --survive with --size "
        f"takes {result.ours:.1f} s, {result.ratio:.1f}x a plain plan\n  {hard().splitlines()[0]}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name), large_cluster.POOLS)
        measure(Path(name), 1)
