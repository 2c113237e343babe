import contextlib
import json
import os
import random
import shlex
import signal
import subprocess

import pytest

from tests.support import pools
from tests.support.api import eventually
from tests.support.cli import BIN, as_yaml, podplace, write_yaml
from tests.support.deployments import requesting
from tests.support.installed import Installed
from tests.support.kubelet import Kubelets
from tests.support.objects import node, pod, policy, workload

POOL = {"pool": "dedicated=platform"}


@pytest.fixture(scope="module")
def installed(new_control_plane):
    with new_control_plane() as control_plane, Installed(control_plane) as installation:
        yield installation


class Shop:
    """A namespace whose pods were made before there was a policy."""

    def __init__(self, installed, kubelets, namespace):
        self.installed, self.kubelets, self.namespace = installed, kubelets, namespace
        self.api = installed.api
        self.flags = ("--kubeconfig", installed.control_plane.kubeconfig, "-n", namespace)

    def start(self, *objects, pods, **spec):
        for obj in objects:
            self.api.create(obj, self.namespace)
        eventually(lambda: self.kubelets.ready().total() == pods, "ready pods")
        self.kubelets.start_counting()
        self.apply(**spec or POOL)

    def apply(self, **spec):
        self.installed.only(policy(match={"namespaces": [self.namespace]}, **spec))

    def audit(self, *flags, **options):
        result = podplace("audit", *self.flags, "-o", "json", *flags, **options)
        assert result.exit_code != 2, result.stderr
        report = json.loads(result.stdout)
        return report | {
            "exit": result.exit_code,
            "verdicts": {each["name"]: each["verdict"] for each in report["workloads"]},
            "moves": {each["name"]: each for each in report.get("moves", ())},
        }

    def fix(self, *flags):
        return self.audit("--fix", "--yes", *flags)

    def uids(self):
        return {each["metadata"]["uid"] for each in self.api.pods(self.namespace)}


@pytest.fixture
def shop(installed):
    cluster = installed.control_plane
    installed.only()
    pools.add_nodes(cluster.api)
    namespace = cluster.new_namespace()
    with Kubelets(cluster.api, namespace) as kubelets:
        yield Shop(installed, kubelets, namespace)
    cluster.reset()


def budget(app, minimum):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": f"{app}-budget"},
        "spec": {"minAvailable": minimum, "selector": {"matchLabels": {"app": app}}},
    }


def with_strategy(deployment, **strategy):
    deployment["spec"]["strategy"] = strategy
    return deployment


def test_fix_moves_strays_with_no_outage(shop):
    hasty = with_strategy(workload(name="hasty", replicas=3), rollingUpdate={"maxUnavailable": 2})
    objects = workload(name="single"), workload("StatefulSet", "db", replicas=3), hasty
    shop.start(*objects, budget("db", 2), budget("hasty", 2), pods=7)
    before = shop.audit()
    assert (before["exit"], before["counts"]["stray"]) == (1, 7)
    after = shop.fix()
    methods = {name: (move["method"], move["result"]) for name, move in after["moves"].items()}
    assert methods == {
        "single": ("restart", "moved"),
        "db": ("evict", "moved"),
        "hasty": ("evict", "moved"),
    }
    assert shop.kubelets.fewest == {"single": 1, "db": 2, "hasty": 2}
    assert after["exit"] == shop.audit()["exit"] == 0
    assert set().union(*pools.where(shop.api, shop.namespace, 7).values()) == {"platform"}


def test_an_interrupted_fix_costs_no_more_than_one_replica_and_can_be_run_again(shop):
    shop.start(workload("StatefulSet", "db", replicas=3), pods=3)
    uids = shop.uids()
    shop.kubelets.broken_nodes.add("platform")  # So that it is waiting for the first replacement.
    command = [BIN / "podplace", "audit", *shop.flags, "--fix", "--yes"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as fixing:
        try:
            eventually(lambda: shop.uids() - uids, "the first replacement")
            fixing.send_signal(signal.SIGINT)
            messages = fixing.communicate(timeout=30)[1]
        finally:
            fixing.kill()
    assert fixing.returncode > 0 and b"Traceback" not in messages
    assert len(shop.uids() & uids) == 2
    shop.kubelets.broken_nodes.clear()
    assert shop.fix()["verdicts"] == {"db": "ok"}
    assert shop.kubelets.fewest == {"db": 2}


def test_only_a_terminal_gets_a_progress_bar(shop):
    shop.start(workload(replicas=2), pods=2)
    assert "reading pods" not in podplace("audit", *shop.flags).stderr
    screen, terminal = os.openpty()
    command, shown = [BIN / "podplace", "audit", *shop.flags], b""
    options = {"stdout": subprocess.DEVNULL, "stderr": terminal, "env": {"TERM": "xterm"}}
    with subprocess.Popen(command, **options), os.fdopen(screen, "rb", buffering=0) as reader:
        os.close(terminal)
        with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
            while chunk := reader.read(4096):
                shown += chunk
    assert b"reading pods" in shown and b"2/2" in shown


def test_fix_leaves_alone_what_it_cannot_move_safely(shop):
    objects = (
        pod("bare"),
        workload("Job", "job"),
        workload("StatefulSet", "last"),
        with_strategy(workload(name="recreate"), type="Recreate"),
        workload("StatefulSet", "guarded", replicas=2),
        budget("guarded", "80%"),
        workload("StatefulSet", "twice", replicas=2),
        budget("twice", 1),
        budget("twice", 1) | {"metadata": {"name": "wide"}},
    )
    shop.start(*objects, pods=8)
    uids, report = shop.uids(), shop.fix()
    reasons = {name: move["reason"] for name, move in report["moves"].items()}
    assert reasons == {
        "bare": "nothing would replace a bare pod",
        "job": "a running Job would lose its work",
        "last": "evicting its last ready replica needs --allow-downtime",
        "recreate": "its strategy does not surge, and evicting its last ready replica needs "
        "--allow-downtime",
        "guarded": "PodDisruptionBudget guarded-budget allows no eviction",
        "twice": "Kubernetes evicts no pod that has several budgets: "
        "PodDisruptionBudget twice-budget and PodDisruptionBudget wide",
    }
    assert (report["exit"], shop.uids()) == (1, uids)
    verdicts = shop.fix("--allow-downtime")["verdicts"]
    assert {name for name in verdicts if verdicts[name] == "ok"} == {"last", "recreate"}


def test_fix_moves_nothing_with_no_webhook_no_node_or_no_consent(shop):
    shop.start(workload(), workload("StatefulSet", "db", replicas=2), pods=3)
    uids = shop.uids()
    assert shop.audit("--fix", stdin="n\n")["exit"] == 1
    assert podplace("audit", *shop.flags, "--fix", stdin="").exit_code == 2
    assert "a rolling restart" in podplace("audit", *shop.flags, "--fix", "--dry-run").stdout
    with shop.installed.down():
        moves = shop.fix()["moves"].values()
    assert ["is the webhook running?" in move["reason"] for move in moves] == [True, True]
    shop.apply(pool="dedicated=platfrom")
    moves = shop.fix()["moves"].values()
    assert ["1 has dedicated=platform" in move["reason"] for move in moves] == [True, True]
    assert shop.uids() == uids


def test_fix_stops_when_a_replacement_does_not_start(shop):
    shop.start(*(workload("StatefulSet", name, replicas=2) for name in "ab"), pods=4)
    shop.kubelets.broken_nodes.add("platform")
    moves = shop.fix("--timeout", "2s")["moves"]
    assert "no replacement for a-0 was ready within 2 s" in moves["a"]["result"]
    assert moves["b"]["result"].startswith("not tried")
    # Run again, as after an interruption: the one ready replica that is left stays.
    assert shop.fix("--timeout", "2s")["moves"]["a"]["method"] == "leave"
    assert shop.kubelets.fewest["a"] == 1


def test_the_plan_warns_of_an_update_that_an_eviction_would_set_off(shop):
    database = workload("StatefulSet", "db", replicas=2)
    database["spec"]["updateStrategy"] = {"type": "OnDelete"}
    shop.start(database, pods=2)

    def warnings():
        return shop.audit("--fix", "--dry-run")["moves"]["db"]["warnings"]

    assert warnings() == []
    database["metadata"]["namespace"] = shop.namespace
    shop.api.patch(database, {"spec": {"template": {"metadata": {"annotations": {"v": "2"}}}}})
    assert "template change" in eventually(warnings, "the new revision")[0]


def test_on_nodes_limits_the_fix(shop):
    shop.api.create(node("old", {"old": "true"}))
    pinned = {"nodeSelector": {"old": "true"}}
    elsewhere = {"nodeSelector": {"kubernetes.io/os": "linux"}}
    shop.api.patch(node("old"), {"spec": {"unschedulable": True}})
    shop.start(workload(name="stays", **elsewhere), pods=1, tolerations=[])
    shop.api.patch(node("old"), {"spec": {"unschedulable": False}})
    shop.start(workload(name="goes", **pinned), pods=2, **POOL, remove={"nodeLabels": ["old"]})
    assert list(shop.fix("--on-nodes", "old=true")["moves"]) == ["goes"]
    assert shop.audit()["verdicts"] == {"stays": "stray", "goes": "ok"}


def test_verdicts_come_from_the_template_and_a_change_can_be_previewed(shop, tmp_path):
    lucky = workload(name="lucky")
    conflicting = workload(name="own", nodeSelector={"kubernetes.io/os": "linux", "a": "b"})
    shop.api.patch(node("general"), {"metadata": {"labels": {"a": "b", "tier": "x"}}})
    shop.start(lucky, conflicting, pods=2, nodeSelector={"tier": "x"})
    assert shop.audit()["verdicts"] == {"lucky": "unplaced", "own": "unplaced"}
    assert (shop.audit()["exit"], shop.audit("--strict")["exit"]) == (0, 1)

    shop.apply(**POOL)
    shop.start(workload(name="new"), pods=3)
    path = write_yaml(tmp_path / "new.yaml", policy(pool="dedicated=edge"))
    preview = {each["name"]: each for each in shop.audit("-p", path)["workloads"]}
    assert (preview["new"]["verdict"], preview["new"]["stranded"]) == ("stray", False)
    assert preview["own"]["stranded"]
    text = podplace("audit", *shop.flags, "-p", path).stdout
    print(text)
    assert "would move 2 workloads and strand 1" in text
    assert max(map(len, text.splitlines())) <= 80
    assert "Deployment" in podplace("audit", *shop.flags, "-o", "html").stdout


def test_a_pod_that_is_pending_by_a_policy_is_explained_and_mended(shop):
    shop.apply(pool="dedicated=platfrom")
    shop.api.create(workload(), shop.namespace)
    eventually(lambda: shop.audit()["verdicts"] == {"app": "pending"}, "a Pending pod")
    [name] = (each["metadata"]["name"] for each in shop.api.pods(shop.namespace))
    audited = podplace("audit", *shop.flags).stdout
    assert "note: no node has dedicated=platfrom; 1 has dedicated=platform" in audited
    for target in (f"pod/{name}", "deploy/app"):
        text = podplace("explain", target, *shop.flags).stdout
        assert "from policy policy, pool; added" in text
        assert "no node has dedicated=platfrom; 1 has dedicated=platform" in text
    shop.apply(**POOL)
    assert shop.fix()["verdicts"] == {"app": "ok"}
    assert "is on platform: ok" in podplace("explain", "deploy/app", *shop.flags).stdout


def test_a_missing_agent_comes_with_a_patch_that_mends_it(shop):
    cluster = shop.installed.control_plane
    cluster.api.create(workload("DaemonSet", "logs"), cluster.new_namespace())
    shop.start(workload(), pods=1)
    [agent] = shop.audit()["missingAgents"]
    assert (
        "logs has no pod on 1 node"
        in shop.audit("--fix", "--dry-run")["moves"]["app"]["warnings"][0]
    )
    cluster.kubectl(*shlex.split(agent["command"])[1:])
    assert pools.where(cluster.api, agent["namespace"], 2) == {"logs": {"general", "platform"}}
    assert shop.audit()["missingAgents"] == []


def test_a_policy_that_the_webhook_has_not_read_is_named(shop):
    shop.apply(**POOL)
    assert podplace("audit", *shop.flags).stderr == ""
    with shop.installed.down():
        shop.api.patch(policy(), {"spec": {"pool": "dedicated=edge"}})
        for command in (("audit",), ("check", "--cluster")):
            result = podplace(*command, *shop.flags, stdin=as_yaml(workload()))
            assert "policy policy is not in force yet" in result.output


def test_check_reads_the_cluster_and_its_policies(shop):
    shop.apply(**POOL)
    result = podplace("check", "--cluster", *shop.flags, "-o", "json", stdin=as_yaml(workload()))
    assert json.loads(result.stdout)["workloads"][0]["nodes"] == ["platform"]


@pytest.mark.parametrize("command", [("audit",), ("check", "--cluster")])
def test_no_access_and_no_nodes_are_never_an_all_clear(shop, command):
    cluster, manifest = shop.installed.control_plane, as_yaml(workload())
    shop.apply(**POOL)
    _, tenant = cluster.act_as(shop.namespace, "default")
    result = podplace(*command, "--kubeconfig", tenant, stdin=manifest)
    assert (result.exit_code, result.stdout) == (2, "") and "no access" in result.stderr
    shop.api.delete_all("v1", "Node")
    result = podplace(*command, *shop.flags, stdin=manifest)
    assert (result.exit_code, result.stdout) == (2, "") and "has no nodes" in result.stderr


@pytest.mark.parametrize("seed", range(3))
def test_check_and_audit_agree_on_what_a_new_policy_strands(shop, tmp_path, seed):
    rng, api = random.Random(seed), shop.api
    for number in range(2):
        api.create(
            node(f"new-{number}", {"dedicated": "new"}, ["dedicated=new:NoSchedule"], cpu="4")
        )
    template = {"dedicated": "growing", "podplace.dev/template": "true"}
    api.create(node("next", template, ["dedicated=growing:NoSchedule"], cpu="2"))
    apps = [
        with_strategy(
            workload(
                name=f"app-{n}",
                replicas=2,
                containers=requesting(cpu=rng.choice("1123" if n else "1")),
            ),
            type="Recreate",
        )
        for n in range(7)
    ]
    shop.start(*apps, pods=14, tolerations=[])
    overrides = [
        {"match": {"names": ["app-0", "app-1"]}, "pool": "dedicated=growing"},
        {"match": {"names": ["app-2"]}, "pool": "dedicated=nothing"},
    ]
    path = write_yaml(tmp_path / "new.yaml", policy(pool="dedicated=new", overrides=overrides))
    stranded = {each["name"]: each["stranded"] for each in shop.audit("-p", path)["workloads"]}
    flags = ("--cluster", *shop.flags, "-p", path, "-o", "json")
    checked = json.loads(podplace("check", *flags, stdin=as_yaml(*apps)).stdout)["workloads"]
    verdicts = {each["name"]: each["verdict"] for each in checked}
    assert stranded == {name: each in ("nowhere", "too-few") for name, each in verdicts.items()}
    assert set(verdicts.values()) == {"ok", "scale-up", "too-few", "nowhere"}
