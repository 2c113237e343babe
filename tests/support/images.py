"""buildah with a store of its own, and a base image made without any registry."""

import json
import re
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

from tests.support.cli import ROOT, run

_NOT_NEEDED = shutil.ignore_patterns(
    "site-packages", "test", "config-*", "idlelib", "ensurepip", "*.opt-?.pyc"
)


class Buildah:
    """It needs no daemon and no container runtime, and containers share the host's network."""

    def __init__(self, folder):
        self.folder = folder
        self.command = ["buildah", f"--root={folder}/store", f"--runroot={folder}/state"]
        self.command += ["--storage-driver=vfs"]

    def __call__(self, *arguments):
        return run(*self.command, *arguments).stdout.strip()

    def build(self, tag, context, *flags):
        """The image's configuration."""
        self("build", "--isolation=chroot", "--pull-never", f"--tag={tag}", *flags, context)
        return json.loads(self("inspect", "--type=image", tag))["OCIv1"]["config"]

    def build_base(self, tag):
        """This Python, with pip and a shell. Only root may write to its /tmp, or anywhere else."""
        root = self.folder / "base/root"
        python = Path(sys.executable).resolve()
        library = Path(sysconfig.get_path("stdlib"))
        shutil.copytree(library, _under(root, library), ignore=_NOT_NEEDED)
        packages = Path(sysconfig.get_path("purelib"))
        own_packages = run(python, "-c", "import site; print(site.getsitepackages()[0])").stdout
        shutil.copytree(packages / "pip", _under(root, own_packages.strip()) / "pip")
        programs = [python, Path("/bin/sh")]
        modules = [*library.glob("lib-dynload/*.so"), *packages.rglob("*.so")]
        linked = run("ldd", *programs, *modules, check=False).stdout
        for file in {*programs, *map(Path, re.findall(r"(/\S+) \(0x", linked))}:
            if not file.is_relative_to(packages):
                _under(root, file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, _under(root, file))
        (root / "bin/python").symlink_to(python)
        (root / "tmp").mkdir(exist_ok=True)
        (root.parent / "Dockerfile").write_text(
            "FROM scratch\nCOPY root /\nENV PATH=/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels\n"
        )
        self.build(tag, root.parent)

    def download_wheels(self):
        """What the build installs, for /wheels. The base knows of no package index."""
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())
        wanted = [*project["build-system"]["requires"], *project["project"]["dependencies"]]
        pip = [sys.executable, "-m", "pip", "download", f"--constraint={ROOT}/constraints.txt"]
        run(*pip, f"--dest={self.folder}/wheels", *wanted)
        return self.folder / "wheels"


def _under(root, path):
    return root / Path(path).relative_to("/")
