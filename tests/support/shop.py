"""A namespace on the real control plane, for tests of `audit` and `audit --fix`."""

import contextlib
import json
import subprocess

from tests.support.api import ApiError, eventually
from tests.support.cli import BIN, podplace
from tests.support.deployments import claim, volume
from tests.support.installed import find, reference
from tests.support.objects import policy

POOL = {"pool": "dedicated=platform"}
ON_THE_POOL = {
    "nodeSelector": {"dedicated": "platform"},
    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
}
LEASE = reference("coordination.k8s.io/v1", "Lease", "podplace-fix", "default")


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

    def fix_in_background(self, *flags):
        command = [BIN / "podplace", "audit", *self.flags, "--fix", "--yes", *flags]
        # A test run that was started in the background would pass on that it ignores SIGINT.
        command = ["env", "--default-signal=INT", *command]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def hasten_expiry(self):
        """So that a test need not wait 15 seconds for the Lease of a run that it has killed."""
        if find(self.api, LEASE):
            self.api.patch(LEASE, {"spec": {"leaseDurationSeconds": 1}})

    def uids(self):
        return {each["metadata"]["uid"] for each in self.api.pods(self.namespace)}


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


def ensure(api, *objects):
    for obj in objects:
        with contextlib.suppress(ApiError):  # An earlier test has made it.
            api.create(obj)


def outcomes(report):
    return {name: (move["method"], move["result"]) for name, move in report["moves"].items()}


def disk(shop, name, **spec):
    """A claim, bound to a volume of a CSI driver."""
    own = f"{shop.namespace}-{name}"
    csi = {"driver": "disk.example.com", "volumeHandle": own}
    shop.api.create(volume(own, csi=csi, storageClassName="", **spec))
    return claim(name, storageClassName="", volumeName=own)
