"""`check --gitops` beside running kustomize and Helm on the same apps, one after another.

With no arguments it makes a Flux repository of 70 releases. `ENTRY CHARTS` measures another, in
whose last HelmRelease it sets a value; the file is put back afterwards.
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import command, compare
from podplace.documents import rewrite
from podplace.results import Edit
from podplace.sources.gitops import AppKind, Builder, BuildOptions
from tests.support.cli import BIN, ROOT
from tests.support.gitops import Repo, kustomization, release, resource
from tools import binaries

RELEASES, CHARTS = 70, 14


def make_repository(folder: Path) -> tuple[Path, Path]:
    """As in many a home lab: each app has a Kustomization, a source and a HelmRelease.

    Most make one workload, and a few make nine. The charts are tiny, which favours the baseline.
    """
    repo = Repo(folder)
    for number in range(CHARTS):
        model = repo.charts / "web" if number else ROOT / "tests/writeback/quirks"
        chart = shutil.copytree(model, repo.charts / f"chart-{number}")
        listing = (chart / "Chart.yaml").read_text()
        (chart / "Chart.yaml").write_text(listing.replace(model.name, chart.name, 1))
    for number in range(RELEASES):
        name, url = f"app-{number}", f"oci://example.com/chart-{number % CHARTS}"
        source = resource("source.toolkit.fluxcd.io/v1", "OCIRepository", name, spec={"url": url})
        own = release(name, chart=None, chartRef={"kind": "OCIRepository", "name": name}, values={})
        repo.write_objects(f"apps/{name}/release.yaml", source, own)
        repo.write_objects(f"apps/{name}/kustomization.yaml", {"resources": ["release.yaml"]})
        repo.write_objects(
            f"cluster/{name}.yaml", kustomization(name, f"apps/{name}", targetNamespace=name)
        )
    return repo.commit().root / "cluster", repo.charts


def one_after_another(build, scratch: Path) -> list:
    jobs = []
    for number, app in enumerate(build.apps):
        if app.unbuilt:
            continue
        folder = build.root / app.inputs[0] if app.inputs else scratch
        if app.kind is AppKind.KUSTOMIZATION and (folder / "kustomization.yaml").exists():
            jobs.append(["kustomize", "build", "--load-restrictor=LoadRestrictionsNone", folder])
        for each in app.releases:
            flags = [f"--namespace={each.namespace}", *each.flags]
            for layer, source in enumerate(each.values):
                (file := scratch / f"{number}-{layer}.json").write_text(json.dumps(source.values))
                flags.append(source.flag or f"--values={file}")
            jobs.append(["helm", "template", each.name, each.chart.folder, *flags])
    return list(map(command, jobs))


def measure(entry: Path, charts: Path, scratch: Path) -> None:
    os.environ["PODPLACE_CACHE"] = str(scratch / "baseline")
    build = Builder([str(entry)], BuildOptions([str(charts)], offline=True)).build()
    jobs, caches = one_after_another(build, scratch), itertools.count()
    releases = [app for app in build.apps if app.kind is AppKind.HELM_RELEASE and not app.unbuilt]
    flags = ["--gitops", "--offline", f"--charts={charts}", "--pool=dedicated=platform"]
    flags += [f"--nodes={ROOT / 'examples/nodes.yaml'}"]

    def check(*more: str) -> None:
        result = subprocess.run(
            [BIN / "podplace", "check", entry, *flags, *more], capture_output=True
        )
        assert result.returncode in (0, 1) and b" workload" in result.stdout, result.stderr

    def cold() -> None:
        os.environ["PODPLACE_CACHE"] = str(scratch / f"cache-{next(caches)}")
        check()

    document, path = releases[-1].position.document, releases[-1].position.path
    original = document.source

    def after_an_edit(*more: str) -> None:
        edit = Edit("set", (*path, "spec", "values", "podLabels"), {"edit": f"n{next(caches)}"})
        original.path.write_bytes(rewrite(original, [(document, [edit])]).content)
        check(*more)

    print(f"{len(releases)} releases, {len(jobs)} runs of kustomize and Helm")
    sides = {
        "cold": cold,
        "warm, after one edit": after_an_edit,
        "the same, with --base": lambda: after_an_edit("--base=HEAD"),
    }
    try:
        for name, ours in sides.items():
            result = compare(ours, lambda: [job() for job in jobs], pairs=3)
            print(
                f"{name}: {result.ratio:.2f}x ({result.ours:.1f} s against {result.theirs:.1f} s)"
            )
    finally:
        original.path.write_bytes(original.content)


def main(*arguments: str) -> None:
    folders = [str(binaries.find(name).parent) for name in ("helm3", "kustomize")]
    os.environ["PATH"] = os.pathsep.join([*folders, os.environ["PATH"]])
    with tempfile.TemporaryDirectory() as scratch:
        entry, charts = map(Path, arguments) if arguments else make_repository(Path(scratch))
        measure(entry, charts, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
