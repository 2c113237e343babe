"""`serve --cert-manager`. The test writes the Secret, in the form that cert-manager does."""

from datetime import UTC, datetime

import yaml

from podplace.server.certificates import issue
from tests.support.api import eventually
from tests.support.cli import as_yaml, podplace
from tests.support.installed import SECRET, Replica, find, secret_data, wait_for_crds


def test_it_waits_for_the_certificate_and_follows_its_renewal(new_control_plane):
    objects = yaml.safe_load_all(podplace("manifests", "--cert-manager").stdout)
    built_in = [each for each in objects if not each["apiVersion"].startswith("cert-manager.io/")]
    with new_control_plane(controllers=False, scheduler=False) as cluster:
        api = cluster.api
        cluster.kubectl("apply", "-f", "-", stdin=as_yaml(*built_in))
        wait_for_crds(api)
        with Replica(cluster, "--cert-manager") as replica:
            eventually(lambda: replica.logs("certificate not updated"), "it to miss the Secret")
            assert not replica.is_ready() and find(api, SECRET) is None

            first, renewed = (issue(["127.0.0.1"], datetime.now(UTC)) for _ in range(2))
            api.create(SECRET | {"type": "kubernetes.io/tls", "data": first.to_secret_data()})
            replica.wait_until_ready().wait_until_called(api)
            assert replica.certificate() == first.chain == secret_data(api)["tls.crt"]

            api.patch(SECRET, {"data": renewed.to_secret_data()})
            eventually(lambda: replica.certificate() == renewed.chain, "the renewed certificate")
            replica.wait_until_called(api)
