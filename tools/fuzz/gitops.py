"""The target for a GitOps repository's definitions. The real programs build it, offline."""

import os
import re
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from podplace.results import PodplaceError
from podplace.sources.gitops import Builder, where_to_edit
from podplace.sources.gitops.gaps import gaps_in
from tests.support.gitops import Repo, sample
from tools import binaries

_SAMPLES = "".join(map(sample, ("flux", "argocd", "helmfile")))
_TEXTS = re.split(r"^== \S+\n", _SAMPLES, flags=re.MULTILINE)
_SOURCES = re.compile(r"toolkit\.fluxcd\.io|argoproj\.io|^(resources|releases):", re.MULTILINE)
GITOPS_SEEDS = [text for text in _TEXTS if _SOURCES.search(text)]
_SCRATCH = tempfile.TemporaryDirectory()


@cache
def _repository() -> Repo:
    folders = [str(binaries.find(name).parent) for name in ("helm3", "kustomize", "helmfile")]
    os.environ["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])
    os.environ["PODPLACE_CACHE"] = f"{_SCRATCH.name}/cache"
    return Repo(Path(_SCRATCH.name), f"{_SAMPLES}== input.yaml\n== helmfile.yaml\n")


@cache
def _builder(entry: str) -> Builder:
    return _repository().builder(entry)


def gitops(data: bytes) -> None:
    """The input is a kustomization, a helmfile, or else manifests that may define apps."""
    entry = "input.yaml"
    if b"apiVersion" not in data or b"kustomize.config" in data[:40]:
        entry = "helmfile.yaml" if b"releases:" in data else "apps/shop/base/kustomization.yaml"
    with suppress(PodplaceError):
        build = _builder(entry).build(replaced={entry: data})
        list(gaps_in(build))
        for each in build.app_of:
            where_to_edit(each)
