"""`audit`'s evaluation of a large cluster's pages, beside only parsing them."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from benchmarks import large_cluster
from benchmarks.measuring import compare, peak_megabytes, report_growth
from podplace.audit.evaluation import Evaluation
from podplace.audit.nodes import Nodes
from podplace.audit.owners import Owners
from podplace.audit.pods import Pods
from podplace.audit.results import Audit, Verdict
from podplace.audit.state import State
from podplace.cli.main import collect_garbage_rarely
from podplace.policy.context import SystemNamespaces
from podplace.policy.policy import read_policy
from podplace.policy.selection import Policies
from podplace.sources.cluster import resources
from podplace.sources.cluster.client import PAGE_SIZE, Page
from podplace.sources.cluster.policies import Rulebook

REPLICAS, PODS_PER_NODE = 10, 30


def write_pages(folder: Path, count: int) -> None:
    nodes = count // PODS_PER_NODE
    owners = [large_cluster.replica_set(n) for n in range(count // REPLICAS)]
    pods = [
        p for n, each in enumerate(owners) for p in large_cluster.pods(each, n, REPLICAS, nodes)
    ]
    lists = {"pods": pods, "owners": owners, "nodes": list(map(large_cluster.node, range(nodes)))}
    for name, items in lists.items():
        for start in range(0, len(items), PAGE_SIZE):
            page = {"metadata": {}, "items": items[start : start + PAGE_SIZE]}
            (folder / f"{name}-{start}.json").write_bytes(msgspec.json.encode(page))


def pages(folder: Path, name: str) -> Iterator[Page]:
    return (msgspec.json.decode(p.read_bytes(), type=Page) for p in folder.glob(f"{name}-*"))


def evaluate(folder: Path) -> Audit:
    pods = Pods()
    for page in pages(folder, "pods"):
        pods.add(page.items)
    owners = Owners(group.owner.uid for group in pods.groups)
    for page in pages(folder, "owners"):
        owners.add("ReplicaSet", page.items)
    nodes = [node for page in pages(folder, "nodes") for node in page.objects(resources.NODES)]
    policies = Policies([read_policy(each) for each in large_cluster.policies()])
    rulebook = Rulebook(policies, SystemNamespaces(), {})
    evaluation = Evaluation(State(pods, owners, Nodes(nodes), nodes), rulebook)
    return evaluation.audit(evaluation.rules_in_use())


def parse(folder: Path) -> None:
    for path in folder.iterdir():
        msgspec.json.decode(path.read_bytes())


def measure(folder: Path, count: int) -> Callable[[], Audit]:
    write_pages(folder, count)
    assert evaluate(folder).counts()[Verdict.STRAY] == count // 10
    result = compare(lambda: evaluate(folder), lambda: parse(folder), pairs=5)
    megabytes = peak_megabytes([sys.executable, "-m", "benchmarks.bench_audit", folder])
    print(
        f"audit, {count:,} pods: {result.ours:.2f} s, {result.ratio:.2f}x parsing alone "
        f"with msgspec, {megabytes:.0f} MB"
    )
    return lambda: evaluate(folder)


if __name__ == "__main__":
    collect_garbage_rarely()
    if sys.argv[1:]:
        evaluate(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            report_growth(measure(Path(one), 15_000), measure(Path(other), 150_000))
