"""The Dockerfile's image, run as a kubelet would run the Deployment's pod."""

import os
import shutil

import pytest
import yaml

from tests.support.api import eventually
from tests.support.cli import ROOT
from tests.support.images import Buildah
from tests.support.installed import NAMESPACE, Replica, apply_policies, install, reference
from tests.support.objects import pod, policy
from tests.support.olm import write_bundle

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
WHO = "import os; print(os.getuid(), any(os.access(p, os.W_OK) for p in ('/', '/tmp', '/opt')))"


@pytest.fixture
def buildah(tmp_path):
    if not shutil.which("buildah"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("buildah is not installed")
    buildah = Buildah(tmp_path)
    yield buildah
    buildah("rmi", "--all", "--force")


class Contained(Replica):
    def kill(self):
        self.process.terminate()  # buildah then ends the container, as it could not if killed.
        self.process.wait()
        eventually(lambda: self.get("/healthz")[0] is None, "the container to end")


def test_the_image_serves_a_cluster(buildah, new_control_plane, tmp_path):
    buildah.build_base("localhost/base")
    flags = ["--build-arg=BASE=localhost/base", f"--volume={buildah.download_wheels()}:/wheels:ro"]
    image = buildah.build("localhost/podplace", ROOT, *flags)
    assert (image["Entrypoint"], image["Cmd"]) == (["podplace"], ["serve"])
    container = buildah("from", "--pull-never", "localhost/podplace")
    start = [*buildah.command, "run", "--isolation=chroot"]

    with new_control_plane(controllers=False, scheduler=False) as plane:
        install(plane)
        (account := tmp_path / "account").mkdir()
        (account / "token").write_text(plane.act_as(NAMESPACE, "podplace")[0].token)
        (account / "namespace").write_text(NAMESPACE)
        (account / "ca.crt").write_bytes(plane.ca_file.read_bytes())
        start += [f"--volume={account}:{ACCOUNT}:ro", "--env=KUBERNETES_SERVICE_HOST=127.0.0.1"]
        start += [f"--env=KUBERNETES_SERVICE_PORT={plane.port}", container, "--"]
        deployment = plane.api.get(reference("apps/v1", "Deployment", "podplace", NAMESPACE))
        arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]

        with Contained(plane, command=[*start, *image["Entrypoint"], *arguments]) as replica:
            replica.wait_until_ready().wait_until_called(plane.api)
            shop = plane.new_namespace()
            apply_policies(plane.api, policy(pool="a=b", mode="Enforce"))
            small, large = pod("small", namespace=shop), pod("large", namespace=shop)
            # So large that it goes to a worker process, which has to start in the image too.
            large["spec"]["containers"][0]["args"] = ["x" * 300_000]
            assert plane.api.create(small)["spec"]["nodeSelector"] == {"a": "b"}
            assert plane.api.create(large)["spec"]["nodeSelector"] == {"a": "b"}
            assert replica.metric('podplace_costly_jobs_total{result="done"}')
    assert (
        buildah("run", "--isolation=chroot", container, "--", "python", "-c", WHO) == "65532 False"
    )


def test_the_bundles_image_is_labelled_as_its_metadata_says(buildah, tmp_path):
    write_bundle(folder := tmp_path / "bundle")
    annotations = yaml.safe_load((folder / "metadata/annotations.yaml").read_text())["annotations"]
    assert buildah.build("localhost/bundle", folder)["Labels"].items() >= annotations.items()
