import pytest

from tests.support.gitops import use_programs


@pytest.fixture(scope="module", autouse=True)
def _programs(program, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_programs(patch, program, tmp_path_factory.mktemp("cache"))
        yield
