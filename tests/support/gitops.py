"""Git repositories for tests, and the programs that build them.

A repository is written as one text, in which a line `== path` starts each file. Those in
`repositories/` use every feature. `charts.txt` has the charts that they would download.
"""

import json
import os
import re
import textwrap
from pathlib import Path

from podplace.sources.gitops import Builder, BuildOptions
from tests.support.cli import as_yaml, run
from tests.support.objects import pod_spec_of

URL = "https://example.com/team/fleet.git"
SOURCE = {"kind": "GitRepository", "name": "flux-system"}
_GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")


def sample(name):
    return (Path(__file__).with_name("repositories") / f"{name}.txt").read_text()


def write_files(folder, text):
    _, *parts = re.split(r"^== (\S+)\n", textwrap.dedent(text), flags=re.MULTILINE)
    for name, content in zip(parts[::2], parts[1::2], strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def use_programs(patch, program, cache, helm="helm3"):
    """Puts the real programs on the PATH, and keeps the user's cache and git settings out."""
    folders = [str(program(name).parent) for name in (helm, "kustomize", "helmfile", "flux")]
    patch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
    patch.setenv("PODPLACE_CACHE", str(cache))
    patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in ("CACHE", "CONFIG", "DATA"):
        patch.setenv(f"HELM_{name}_HOME", str(cache / "helm" / name))


class Repo:
    """A work tree in `folder/repo`, with the charts for `--charts` beside it."""

    def __init__(self, folder, text="", url=URL):
        self.root = folder / "repo"
        self.root.mkdir(parents=True)
        self.charts = write_files(folder / "charts", sample("charts"))
        self.git("init", "--quiet", "--initial-branch=main")
        if url:
            self.git("remote", "add", "origin", url)
        self.write(text)

    def git(self, *arguments):
        return run(*_GIT, *arguments, cwd=self.root).stdout.strip()

    def write(self, text):
        write_files(self.root, text)
        return self

    def write_objects(self, path, *objects):
        return self.write(f"== {path}\n{as_yaml(*objects)}")

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new, 1))
        return self

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=change")
        return self

    def builder(self, *entries, **options):
        options = {"charts": [str(self.charts)], "offline": True} | options
        return Builder([str(self.root / each) for each in entries], BuildOptions(**options))

    def build(self, *entries, **options):
        return self.builder(*entries, **options).build()

    def flags(self):
        return ["--gitops", "--offline", "--charts", str(self.charts)]

    def line_of(self, location):
        return (self.root / location.file).read_text().splitlines()[location.line - 1].strip()


def causes(build):
    return {app.name: app.unbuilt for app in build.unbuilt}


def app_named(build, name, kind=None):
    [found] = [app for app in build.apps if app.name == name and kind in (None, app.kind)]
    return found


def built(build, kind, name):
    [found] = [each for each in build.app_of if each.kind == kind and each.name == name]
    return found


def selector_of(build, name, kind="Deployment"):
    return pod_spec_of(built(build, kind, name).data).get("nodeSelector")


def resource(api_version, kind, name, **fields):
    metadata = {"name": name, "namespace": "flux-system"}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def kustomization(name, path, **spec):
    spec = {"path": path, "sourceRef": SOURCE, "interval": "1h", "prune": True} | spec
    return resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec=spec)


def release(name="web", **spec):
    chart = {"spec": {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "any"}}}
    return resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec={"chart": chart} | spec)


def settings_of(build, name="web"):
    return json.loads(built(build, "ConfigMap", f"{name}-settings").data["data"]["settings"])


def application(name, **source):
    spec = {"destination": {"namespace": "shop"}, "source": {"repoURL": URL} | source}
    metadata = {"name": name, "namespace": "argocd"}
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": metadata,
        "spec": spec,
    }


def application_set(name, *generators, **spec):
    template = {"metadata": {"name": "{{name}}"}, "spec": application("", path="apps")["spec"]}
    spec = {"generators": list(generators), "template": template} | spec
    return application(name) | {"kind": "ApplicationSet", "spec": spec}
