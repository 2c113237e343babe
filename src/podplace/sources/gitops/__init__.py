"""What Flux, Argo CD, kustomize or helmfile would apply from a repository, and from which files."""

from podplace.sources.gitops.apps import (
    AppKind,
    Build,
    BuiltObject,
    Chart,
    ChartRelease,
    GitopsApp,
    Overlay,
    Patch,
    Position,
    Provenance,
    ValuesSource,
)
from podplace.sources.gitops.builder import Builder
from podplace.sources.gitops.positions import patches_on, where_to_edit
from podplace.sources.gitops.tools import BuildOptions

__all__ = [
    "AppKind",
    "Build",
    "BuildOptions",
    "Builder",
    "BuiltObject",
    "Chart",
    "ChartRelease",
    "GitopsApp",
    "Overlay",
    "Patch",
    "Position",
    "Provenance",
    "ValuesSource",
    "patches_on",
    "where_to_edit",
]
