"""What a build did not look at, for the last lines of a report."""

from collections.abc import Iterator

from podplace.results import join_words, name_some
from podplace.sources.gitops.apps import Build
from podplace.sources.manifest_files import describe_excluded, describe_skipped


def gaps_in(build: Build) -> Iterator[str]:
    """All but the unbuilt apps, which are faults."""
    alike: dict[str, list[str]] = {}
    for app in build.apps:
        for caveat in () if app.unbuilt else dict.fromkeys(app.caveats):
            alike.setdefault(caveat, []).append(app.name)
    yield from (f"{name_some(names)}: {caveat}" for caveat, names in alike.items())
    if stand_ins := {each for app in build.apps if not app.unbuilt for each in app.stand_ins}:
        yield f"chart versions that --charts lacks: it has {join_words(sorted(stand_ins))}"
    if len(clusters := {build.app_of[each].cluster for each in build.documents}) > 1:
        names = name_some(sorted(each or "its own" for each in clusters))
        yield f"which apps go to which cluster ({names}): --exclude leaves out another's"
    if skipped := sorted({file for app in build.apps for file in app.skipped}):
        yield describe_skipped(skipped)
    if build.excluded:
        yield describe_excluded(build.excluded)
