"""`check` as a process on a large cluster: its cost at ten times the size, and its memory."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from benchmarks import large_cluster
from benchmarks.measuring import command, compare, peak_megabytes, report_growth, seconds
from tests.support.cli import BIN, as_yaml

DECODE = "import gc,sys,msgspec; gc.disable(); msgspec.json.decode(open(sys.argv[1],'rb').read())"


def write_list(path: Path, items: list[dict]) -> Path:
    path.write_bytes(msgspec.json.encode({"kind": "List", "items": items}))
    return path


def check_command(folder: Path, snapshot: list[dict], workloads: range) -> list[object]:
    folder = Path(tempfile.mkdtemp(dir=folder))
    manifests, policies = folder / "workloads.yaml", folder / "policies.yaml"
    manifests.write_text(as_yaml(*map(large_cluster.deployment, workloads)))
    policies.write_text(as_yaml(*large_cluster.policies()))
    nodes = write_list(folder / "cluster.json", snapshot)
    return [
        BIN / "podplace",
        "check",
        manifests,
        "-p",
        policies,
        "-o",
        "summary-json",
        "--nodes",
        nodes,
    ]


def deploying(folder: Path, pods: int) -> Callable[[], None]:
    nodes = list(map(large_cluster.node, range(pods // large_cluster.PODS_PER_NODE)))
    check = check_command(folder, nodes, range(pods // large_cluster.REPLICAS))
    print(
        f"check, {pods:,} new pods on {len(nodes):,} empty nodes: "
        f"{seconds(command(check)):.1f} s, {peak_megabytes(check):.0f} MB"
    )
    return command(check)


def beside_running_pods(folder: Path, pods: int) -> None:
    check = check_command(folder, large_cluster.running(pods), range(pods, pods + 100))
    result = compare(command(check), command([sys.executable, "-c", DECODE, check[-1]]), pairs=3)
    print(
        f"check, 1,000 new pods beside {pods:,} running ones in "
        f"{Path(str(check[-1])).stat().st_size / 1e6:.0f} MB of JSON: {result.ours:.1f} s, "
        f"{result.ratio:.1f}x decoding that with msgspec, {peak_megabytes(check):.0f} MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        report_growth(deploying(Path(name), 15_000), deploying(Path(name), 150_000), pairs=3)
        beside_running_pods(Path(name), 150_000)
