"""The fence by each route, on an API server that adds tolerations as GKE's does."""

import json

import pytest

from tests.support import exported, fence
from tests.support.cli import as_yaml, podplace, write_yaml
from tests.support.installed import Installed
from tests.support.objects import node, pod, workload
from tools.binaries import KUBERNETES_MINOR

pytestmark = pytest.mark.skipif(
    KUBERNETES_MINOR < 34, reason="MutatingAdmissionPolicy is beta from 1.34"
)


@pytest.fixture(scope="module")
def cluster(new_control_plane):
    flags = [fence.PLUGINS, *exported.API_SERVER_FLAGS]
    with new_control_plane(api_server_flags=flags, controllers=False, scheduler=False) as cluster:
        yield cluster


def test_the_exported_policy(cluster):
    namespace = cluster.new_namespace("tenant")
    try:
        fence.holds_gated_pods_that_are_older(
            cluster.api, namespace, lambda: exported.apply(cluster, fence.FENCE)
        )
        fence.allows_just_what_the_plugins_add(cluster.api, namespace)
    finally:
        cluster.kubectl("delete", "-f", "-", stdin=exported.export(fence.FENCE))


def test_the_webhook_and_audit(cluster):
    api, namespace = cluster.api, cluster.new_namespace("tenant")
    with Installed(cluster) as installed:
        fence.holds_gated_pods_that_are_older(api, namespace, lambda: installed.apply(fence.FENCE))
        namespace = cluster.new_namespace("tenant")
        fence.allows_just_what_the_plugins_add(api, namespace)
    api.create(node("gpu", {"dedicated": "tenants"}))
    binding = {"metadata": {"name": "gpu"}, "target": {"name": "gpu"}}
    api.request("POST", f"{api.path_of(pod('gpu', namespace=namespace))}/binding", binding)
    result = podplace("audit", f"--kubeconfig={cluster.kubeconfig}", "-n", namespace, "-ojson")
    assert [each["verdict"] for each in json.loads(result.stdout)["workloads"]] == ["ok"]


def test_render(tmp_path):
    policy_file = write_yaml(tmp_path / "fence.yaml", fence.FENCE)
    for specs, code in ((fence.AS_THE_PLUGINS_ADD, 0), (fence.MORE_THAN_THE_PLUGINS_ADD, 1)):
        for spec in specs:
            manifest = as_yaml(workload(namespace="tenant-a", **spec))
            assert podplace("render", "-p", policy_file, stdin=manifest).exit_code == code, spec
