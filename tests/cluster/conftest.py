import pytest

from tests.support import pools
from tests.support.control_plane import PROGRAMS, ControlPlane
from tests.support.installed import Installed
from tests.support.kubelet import Kubelets
from tests.support.shop import Shop


@pytest.fixture(scope="session")
def new_control_plane(program, tmp_path_factory):
    """Makes a control plane to enter with `with`, for tests that need special flags."""
    for name in PROGRAMS:
        program(name)
    return lambda **options: ControlPlane(tmp_path_factory.mktemp("control-plane"), **options)


@pytest.fixture(scope="session")
def shared_control_plane(new_control_plane):
    with new_control_plane() as control_plane:
        yield control_plane


@pytest.fixture
def cluster(shared_control_plane):
    """The shared control plane, with no nodes. Make namespaces with `cluster.new_namespace()`."""
    yield shared_control_plane
    shared_control_plane.reset()


@pytest.fixture(scope="module")
def installation(new_control_plane):
    with new_control_plane() as control_plane, Installed(control_plane) as installed:
        yield installed


@pytest.fixture
def shop(installation):
    cluster = installation.control_plane
    installation.only()
    pools.add_nodes(cluster.api)
    namespace = cluster.new_namespace()
    with Kubelets(cluster.api, namespace) as kubelets:
        yield Shop(installation, kubelets, namespace)
    cluster.reset()
    cluster.api.delete_all("coordination.k8s.io/v1", "Lease", "default")
