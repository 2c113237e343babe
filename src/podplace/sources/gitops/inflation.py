"""A kustomization's `helmCharts`. kustomize runs Helm, on a chart that is found here."""

import re
from typing import Any, Final

import msgspec

from podplace.edits import value_at
from podplace.results import Object
from podplace.sources.gitops.apps import BuildError, ChartRelease, Position
from podplace.sources.gitops.build_context import BuildContext
from podplace.sources.gitops.chart_store import ChartAddress
from podplace.sources.gitops.checkouts import GitPath
from podplace.sources.gitops.objects import Spec, read_spec
from podplace.sources.gitops.releases import cluster_flags, values_from, values_in
from podplace.sources.gitops.remotes import is_remote, remote_resource

_NAME: Final = re.compile(r"([a-z0-9][a-z0-9.-]*)?")


class _HelmChart(Spec, frozen=True, omit_defaults=True):
    """kustomize gets these fields and no others."""

    name: str
    version: str = ""
    repo: str = ""
    release_name: str = ""
    name_template: str = ""
    namespace: str = ""
    values_file: str = ""
    additional_values_files: list[str] = []
    values_merge: str = ""
    include_crds: bool = msgspec.field(default=False, name="includeCRDs")
    skip_hooks: bool = False
    skip_tests: bool = False
    api_versions: list[str] = []
    kube_version: str = ""


def inflated_chart(
    context: BuildContext, folder: GitPath, entry: Any, where: Position, home: str
) -> tuple[ChartRelease, Object]:
    """The release, and the entry for kustomize, still with the repository's paths."""
    spec, options = read_spec(_HelmChart, entry, "helmCharts"), context.tools.options
    # kustomize hands the one to Helm as an argument, and Helm runs the other as a template.
    for name in (spec.release_name, spec.name_template):
        if not _NAME.fullmatch(name):
            raise BuildError(f"{where.location}: {name} is not a release's name")
    versioned = f"{spec.name}-{spec.version}" if spec.version and spec.repo else "."
    local = folder / home / versioned / spec.name
    if local.is_folder() or not spec.repo:
        chart = context.charts.at(local)
    else:
        chart = context.charts.named(ChartAddress(spec.repo, spec.name, spec.version))

    def file(path: str) -> GitPath:
        return remote_resource(context, path) if is_remote(path) else folder / path

    inline = value_at(entry, ("valuesInline",))
    values = [values_from("valuesInline", where.at("valuesInline"), inline)]
    if spec.values_file and not (inline and spec.values_merge == "replace"):
        place = 1 if spec.values_merge == "merge" else 0
        values.insert(place, values_in("valuesFile", file(spec.values_file)))
    values += [values_in("additionalValuesFiles", file(p)) for p in spec.additional_values_files]
    flags = cluster_flags(options, spec.kube_version, spec.api_versions)
    flags += ["--no-hooks"] * spec.skip_hooks + ["--skip-tests"] * spec.skip_tests
    name = spec.release_name or spec.name_template or "release-name"
    fields = {"kubeVersion": options.kube_version, "apiVersions": list(options.api_versions)}
    fields |= msgspec.to_builtins(msgspec.structs.replace(spec, repo="", version=""))
    release = ChartRelease(name, spec.namespace, chart, where, values, flags)
    return release, fields | {"valuesInline": inline or {}}
