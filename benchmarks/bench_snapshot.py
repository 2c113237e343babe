"""`check`, `plan` and `survey` as processes on a large saved cluster, beside only decoding it."""

import sys
import tempfile
from pathlib import Path

import msgspec

from benchmarks import large_cluster
from benchmarks.measuring import command, compare, peak_megabytes
from tests.support.cli import BIN, write_yaml

PODS = 150_000
DECODE = "import gc,sys,msgspec; gc.disable(); msgspec.json.decode(open(sys.argv[1],'rb').read())"


def save_both_forms(folder: Path) -> dict[str, Path]:
    """kubectl indents, and leaves out the `managedFields` that the API server sends."""
    items = large_cluster.running(PODS, strays=True)
    sent = large_cluster.write_list(folder / "sent.json", items)
    for each in items:
        each["metadata"].pop("managedFields", None)
    listed = msgspec.json.encode({"apiVersion": "v1", "items": items, "kind": "List"})
    (printed := folder / "printed.json").write_bytes(msgspec.json.format(listed, indent=4))
    return {"as kubectl prints them": printed, "as the API server sends them": sent}


def measure(folder: Path) -> None:
    policies = write_yaml(folder / "policies.yaml", *large_cluster.policies())
    new = write_yaml(folder / "new.yaml", *map(large_cluster.deployment, range(PODS, PODS + 100)))
    jobs = {"check": (new, "-p", policies), "plan": ("-p", policies), "survey": ()}
    for form, path in save_both_forms(folder).items():
        nodes, size = PODS // large_cluster.PODS_PER_NODE, path.stat().st_size / 1e6
        print(f"{PODS:,} running pods on {nodes:,} nodes, {form}: {size:,.0f} MB")
        for job, arguments in jobs.items():
            ours = [BIN / "podplace", job, *arguments, "--nodes", path]
            result = compare(command(ours), command([sys.executable, "-c", DECODE, path]), pairs=3)
            print(
                f"  {job}: {result.ours:.1f} s, {result.ratio:.1f}x decoding it with msgspec "
                f"(target 4x), {peak_megabytes(ours):,.0f} MB (target 1,500)"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))
