"""`check` as a process on many new pods: its cost at ten times the size, and its memory."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import large_cluster
from benchmarks.measuring import command, report_growth, seconds, usage_of
from tests.support.cli import BIN, write_yaml


def deploying(folder: Path, pods: int) -> Callable[[], None]:
    nodes = list(map(large_cluster.node, range(pods // large_cluster.PODS_PER_NODE)))
    workloads = map(large_cluster.deployment, range(pods // large_cluster.REPLICAS))
    check = [
        *(BIN / "podplace", "check", write_yaml(folder / f"{pods}.yaml", *workloads)),
        *("-p", write_yaml(folder / "policies.yaml", *large_cluster.policies())),
        *("--nodes", large_cluster.write_list(folder / f"{pods}.json", nodes)),
    ]
    print(
        f"check, {pods:,} new pods on {len(nodes):,} empty nodes: "
        f"{seconds(command(check)):.1f} s, {usage_of(check).megabytes:.0f} MB"
    )
    return command(check)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report_growth(deploying(Path(name), 15_000), deploying(Path(name), 150_000), pairs=3)
