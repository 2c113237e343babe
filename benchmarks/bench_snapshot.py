"""`check`, `plan` and `survey` as processes on a large saved cluster, beside only decoding it.

Only time in user space counts. The baseline takes gigabytes, and on a virtual machine
the kernel can spend several times as long on supplying those, which would flatter podplace.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import msgspec

from benchmarks import large_cluster
from benchmarks.measuring import usage_of
from tests.support.cli import BIN, write_yaml

PODS, ROUNDS = 150_000, 3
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
        commands = {
            job: [BIN / "podplace", job, *own, "--nodes", path] for job, own in jobs.items()
        }
        commands["decode"] = [sys.executable, "-c", DECODE, path]
        rounds = [{job: usage_of(each) for job, each in commands.items()} for _ in range(ROUNDS)]
        for job in commands:
            ratio = median(each[job].user_seconds / each["decode"].user_seconds for each in rounds)
            print(
                f"  {job}: {median(each[job].user_seconds for each in rounds):.1f} s, "
                f"{ratio:.1f}x decoding it with msgspec, "
                f"{max(each[job].megabytes for each in rounds):,.0f} MB"
            )
    print("the targets are 4x and 1,500 MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))
