"""The manifests and kustomizations of a folder that has no kustomization of its own."""

import posixpath
from collections.abc import Callable, Iterator
from typing import Final

from podplace.sources.gitops.apps import App
from podplace.sources.gitops.checkouts import FileType, GitPath
from podplace.sources.manifest_files import KUSTOMIZATION_NAMES, has_content, holds_manifests

_IGNORED_BY_FLUX: Final = (
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml"),
    *("cloudbuild.yaml", "codeship-services.yml", "codeship-steps.yml"),
    *(".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)


def ignored_by_flux(folder: GitPath, ignore: str | None) -> Callable[[str], bool]:
    """For paths from `folder`. `ignore` is the source's own, which replaces Flux's defaults."""
    from pathspec import GitIgnoreSpec

    root, lines = folder.checkout.root, list(_IGNORED_BY_FLUX if ignore is None else ())
    steps = folder.path.split("/")
    above = (posixpath.join("", *steps[:count]) for count in range(len(steps) + 1))
    below = (posixpath.join(folder.path, p) for p, kind in folder.walk() if kind is FileType.FOLDER)
    for path in dict.fromkeys((*above, *below)):
        if file := (root / path).find(".sourceignore"):
            lines += [_from_root(path, line) for line in file.read().text.splitlines()]
    patterns = GitIgnoreSpec.from_lines([*lines, *(ignore or "").splitlines()])
    return lambda path: patterns.match_file(posixpath.join(folder.path, path))


def _from_root(folder: str, line: str) -> str:
    if not folder or not line.strip() or line.startswith("#"):
        return line
    pattern = line.removeprefix("!")
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    return f"{'!' * (pattern != line)}/{folder}/{anywhere}{pattern.lstrip('/')}"


def scan(app: App, folder: GitPath, is_ignored: Callable[[str], bool]) -> Iterator[str]:
    """Paths from `folder`, as Flux finds them. YAML that is no manifest goes in `app.skipped`."""
    entered, chart = "", ""
    for path, kind in folder.walk():
        if entered and path.startswith(entered):
            continue
        if kind is FileType.FOLDER:
            found = (folder / path).find(*KUSTOMIZATION_NAMES)
            if found and not is_ignored(f"{path}/{found.name}"):
                entered = f"{path}/"
                yield path
            elif (folder / path).find("Chart.yaml") and not (chart and path.startswith(chart)):
                chart = f"{path}/"
        elif path.endswith((".yaml", ".yml")) and not is_ignored(path):
            source = (folder / path).read()
            if not (chart and path.startswith(chart)) and holds_manifests(source):
                yield path
            elif has_content(source):
                app.skipped.append(source.name)
