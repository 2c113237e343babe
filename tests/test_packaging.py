"""podplace as users get it: outside the checkout, with none of the test tools beside it."""

import shutil
import sys

import pytest

from tests.support.cli import ROOT, as_yaml, run
from tests.support.objects import workload

PACKAGED = ("pyproject.toml", "constraints.txt", "README.md", "LICENSE")


@pytest.fixture
def source(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "source/src")
    for name in PACKAGED:
        shutil.copy(ROOT / name, tmp_path / "source")
    return tmp_path / "source"


def install(folder, *requirement):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", f"--python={folder}/bin/python", "install", "--no-compile"]
    run(*pip, f"--constraint={ROOT}/constraints.txt", *requirement)
    return folder / "bin/podplace"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_podplace_renders(source, tmp_path, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", source)
        (requirement,) = source.glob("dist/*.whl")
    else:
        run("git", "init", source)
        run("git", "add", ".", cwd=source)
        run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "all", cwd=source)
        requirement = f"git+{source.as_uri()}"
    podplace = install(tmp_path / "venv", requirement)
    result = run(podplace, "render", "--pool=a=b", stdin=as_yaml(workload()), cwd=tmp_path)
    assert "nodeSelector:\n        a: b\n" in result.stdout
