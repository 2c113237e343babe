"""A real Argo CD syncs what podplace builds, before its edits and after them."""

import hashlib
import json
import os
from textwrap import dedent
from types import SimpleNamespace

import pytest
import yaml

from podplace.sources.gitops import Builder, BuildOptions
from tests.support.argo_cd import CHART_REPOSITORY, ISOLATED, PROGRAMS, argo_cd
from tests.support.argo_repository import FILES, MIRROR, ROOT_APPLICATION, application, chart
from tests.support.cli import ROOT, as_yaml, podplace, run
from tests.support.gitops import causes, use_programs
from tests.support.markdown import code_blocks
from tests.support.objects import pod_spec_of

RECIPE = {block.tag: block.text for block in code_blocks(ROOT / "docs/recipes/gitops.md")}
POOL = {"dedicated": "platform"}


def write(folder, files, url=""):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(addressed(dedent(text), url))


def addressed(text, url):
    return text.replace("HERE", url).replace("CHARTS", CHART_REPOSITORY)


def chart_for_the_plugin():
    """It has a locked dependency, which has to be downloaded."""
    wanted = [{"name": "cache", "version": "1.0.0", "repository": CHART_REPOSITORY}]
    digest = hashlib.sha256(json.dumps([wanted, wanted], separators=(",", ":")).encode())
    lock = {"dependencies": wanted, "digest": f"sha256:{digest.hexdigest()}"}
    return chart("charts/plugged", "plugged", as_yaml({"dependencies": wanted})) | {
        "charts/plugged/Chart.lock": as_yaml(lock),
        "charts/plugged/values-prod.yaml": "colour: red\nreplicas: 1\n",
        "charts/plugged/podplace.yaml": RECIPE["policy.yaml"],
    }


@pytest.fixture(scope="module")
def argo(program, tmp_path_factory):
    for name in (*PROGRAMS, "unshare"):
        program(name)
    if (refusal := run(*ISOLATED, "true", check=False)).returncode:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"this system allows no network namespace: {refusal.stderr}")
    folder = tmp_path_factory.mktemp("argo")
    repo, helm = folder / "fleet", program("helm3")
    url = repo.as_uri()
    write(folder, chart("cache", "cache") | {"plugin/plugin.yaml": RECIPE["plugin.yaml"]})
    write(folder, {"home/.gitconfig": f'[url "{url}"]\ninsteadOf = {MIRROR}\n'})
    run(helm, "package", folder / "cache", "-d", folder / "charts")
    run(helm, "repo", "index", folder / "charts")
    write(repo, FILES | chart_for_the_plugin(), url)

    def git(*arguments):
        return run("git", "-c", "user.name=test", "-c", "user.email=", *arguments, cwd=repo).stdout

    def commit():
        git("add", ".")
        git("commit", "--allow-empty", "-m", "change")
        return git("rev-parse", "HEAD").strip()

    git("init", "-b", "main")
    git("remote", "add", "origin", url)
    git("remote", "add", "mirror", MIRROR)
    commit()
    git("tag", "v1")
    # The remote base stays at the tag.
    write(repo, {"released/kustomization.yaml": "resources: []\n"})
    source = "repoURL: HERE\n" + RECIPE["source.yaml"].replace("charts/shop", "charts/plugged")
    roots = (ROOT_APPLICATION, application("plugged", source))
    with pytest.MonkeyPatch.context() as patch, argo_cd(folder) as sync:
        use_programs(patch, program, folder / "podplace-cache")
        first = sync([yaml.safe_load(addressed(each, url)) for each in roots], commit())
        yield SimpleNamespace(
            first=first,
            sync=lambda: sync([], commit()),
            entry=repo / "root.yaml",
            charts=folder / "charts",
        )


def by_name(objects):
    """Without what Argo CD adds to track an object, and without nulls, which mean nothing."""

    def cleaned(value):
        if not isinstance(value, dict):
            return list(map(cleaned, value)) if isinstance(value, list) else value
        own = {k: cleaned(v) for k, v in value.items() if k != "argocd.argoproj.io/tracking-id"}
        return {k: v for k, v in own.items() if v is not None and (v or k != "annotations")}

    return {
        (each["kind"], each["metadata"]["namespace"], each["metadata"]["name"]): cleaned(each)
        for each in objects
    }


def test_argo_cd_syncs_what_podplace_builds(argo):
    known = ["argoproj.io/v1alpha1/Application"]
    options = BuildOptions(charts=[str(argo.charts)], offline=True, api_versions=known)
    build = Builder([str(argo.entry)], options).build()
    assert not causes(build)
    built = {app.name: app.objects for app in build.apps if app.kind == "Application"}
    assert built.keys() == argo.first.keys() - {"plugged"}
    assert len(built) == 17
    for name, objects in built.items():
        assert by_name(each.data for each in objects) == by_name(argo.first[name]), name


def test_argo_cd_syncs_the_placement_after_the_edits(argo):
    """Law 9: the workloads are those that `render` makes of the ones that it synced before."""

    def workloads(apps):
        objects = (each for name in apps.keys() - {"plugged"} for each in apps[name])
        return [each for each in objects if each["kind"] in ("Deployment", "ConfigMap")]

    pool = "--pool=dedicated=platform"
    wanted = podplace("render", pool, stdin=as_yaml(*workloads(argo.first))).stdout
    flags = ("--gitops", "--offline", "--charts", argo.charts, "--in-place", "--strict")
    result = podplace("render", argo.entry, pool, *flags)
    assert result.exit_code == 0, result.stderr
    assert by_name(workloads(argo.sync())) == by_name(yaml.safe_load_all(wanted))


def test_the_plugin_of_the_recipe(argo):
    objects = {(each["kind"], each["metadata"]["name"]): each for each in argo.first["plugged"]}
    for name in ("store-plugged", "store-cache"):
        assert pod_spec_of(objects["Deployment", name])["nodeSelector"] == POOL
    given = objects["ConfigMap", "store-plugged"]["data"]
    assert json.loads(given["values"]).items() >= {"colour": "red", "replicas": 3}.items()
    assert (given["namespace"], given["argo"]) == ("plugged", "true")
