"""What Flux, Argo CD, kustomize or helmfile would apply from a repository, and from which files."""

from podplace.sources.gitops.apps import (
    App,
    AppKind,
    Build,
    BuiltObject,
    Chart,
    ChartRelease,
    Origin,
    Overlay,
    Patch,
    Position,
    ValuesSource,
)
from podplace.sources.gitops.builder import Builder
from podplace.sources.gitops.positions import patches_on, where_to_edit
from podplace.sources.gitops.tools import BuildOptions

__all__ = [
    "App",
    "AppKind",
    "Build",
    "BuildOptions",
    "Builder",
    "BuiltObject",
    "Chart",
    "ChartRelease",
    "Origin",
    "Overlay",
    "Patch",
    "Position",
    "ValuesSource",
    "patches_on",
    "where_to_edit",
]
