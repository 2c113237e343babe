import pytest

from tests.support.downloads import serving
from tests.support.gitops import use_programs


@pytest.fixture(scope="module", autouse=True)
def _programs(program, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_programs(patch, program, tmp_path_factory.mktemp("cache"))
        yield


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path) as running:
        yield running
