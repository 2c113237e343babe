import pytest

from tests.support.edited_repo import EditedRepo
from tests.support.gitops import use_programs


@pytest.fixture(scope="module", autouse=True)
def _programs(program, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_programs(patch, program, tmp_path_factory.getbasetemp() / "edits-cache")
        yield


@pytest.fixture
def new_repo(tmp_path):
    return lambda text: EditedRepo(tmp_path, text)
