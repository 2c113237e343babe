import itertools
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from podplace.cli.console import FOUND_SOMETHING, tell, write
from podplace.cli.options import (
    PolicyOptions,
    kind_options,
    namespace_option,
    policy_options,
    read_inputs,
)
from podplace.documents import load_objects, to_yaml
from podplace.edits import diff
from podplace.report.summary import finding_lines
from podplace.results import Object, count_of, format_path
from podplace.sources.inventory import Kinds
from podplace.writeback.values.helm import Helm, Release
from podplace.writeback.values.solver import Solver

_HEADER = "# Written by `podplace values`. Pass it to Helm after your own values files.\n"
_TEMPLATE_FLAGS = ("set", "set-string", "set-json", "kube-version", "api-versions")
_PULL_FLAGS = ("version", "repo")


@click.command("values")
@click.argument("chart")
@policy_options
@namespace_option
@click.option("--release", default="release-name", metavar="NAME", help="The release's name.")
@click.option("-f", "--values", "files", multiple=True, metavar="FILE", help="As for Helm.")
@click.option("--set", multiple=True, metavar="KEY=VALUE", help="As for Helm.")
@click.option("--set-string", multiple=True, metavar="KEY=VALUE", help="As for Helm.")
@click.option("--set-json", multiple=True, metavar="KEY=JSON", help="As for Helm.")
@click.option("--kube-version", multiple=True, metavar="VERSION", help="As for Helm.")
@click.option("--api-versions", multiple=True, metavar="GROUP/VERSION", help="As for Helm.")
@click.option("--version", multiple=True, metavar="VERSION", help="Of a chart to download.")
@click.option("--repo", multiple=True, metavar="URL", help="Of a chart to download.")
@click.option(
    "--helm", default="helm", envvar="HELM_BIN", metavar="PATH", help="Helm 3.16 or later."
)
@kind_options
@click.option("--check", "saved", metavar="FILE", help="Print nothing; exit 1 if FILE is stale.")
@click.option(
    "--strict", is_flag=True, help="Exit 1 on a kept conflict or a workload out of reach."
)
@click.option("-q", "--quiet", is_flag=True, help="Report only warnings and errors.")
def command(
    chart: str,
    policy: PolicyOptions,
    namespace: str | None,
    release: str,
    files: tuple[str, ...],
    helm: str,
    kinds: Kinds,
    saved: str | None,
    strict: bool,
    quiet: bool,
    **passed: Sequence[str],
) -> None:
    """Write the Helm values that carry out the policy in a chart.

    CHART is a folder, an archive, or what `helm pull` takes. It is rendered a few times to learn
    which keys reach which workloads, and once more to verify the result.

    \b
    Examples:
      podplace values ./cost-analyzer -f mine.yaml --pool dedicated=platform > placement.yaml
      podplace values ./cost-analyzer -f mine.yaml -p policy.yaml --check placement.yaml
    """

    def flags(names: Sequence[str]) -> list[str]:
        return [f"--{name}={value}" for name in names for value in passed[name.replace("-", "_")]]

    def on_render(purpose: str) -> None:
        tell(*[f"render {next(numbers)}: {purpose}"][quiet:])

    if "-" in files:
        raise click.UsageError("the chart is rendered several times, so -f cannot read stdin")
    policies, numbers = policy.load(namespace), itertools.count(1)
    old: object = next(iter(load_objects(read_inputs([saved])[0])), {}) if saved else None
    own = [file for file in files if not saved or Path(file).resolve() != Path(saved).resolve()]
    given = Release(
        chart, helm, release, namespace, own, flags(_TEMPLATE_FLAGS), flags(_PULL_FLAGS)
    )
    with tempfile.TemporaryDirectory() as scratch:
        solver = Solver(Helm(given, Path(scratch), on_render), policies, namespace, kinds)
        tell(*finding_lines(solver.placing, notes=False))
        if solver.placing.is_refused():
            tell("nothing was written, since a workload was denied")
            sys.exit(FOUND_SOMETHING)
        solution = solver.solve()
    tell(*(f"warning: {text}" for text in (*solution.unreached, *solution.warnings)))
    if not quiet:
        reached = solution.covered - len(solution.unreached)
        total = count_of(solution.covered, "workload")
        rest = "; `podplace render` or the webhook reaches the rest" if solution.unreached else ""
        tell(f"reached {reached} of {total} with {count_of(solution.keys, 'key')}{rest}")
    if strict and (solution.unreached or solver.placing.is_refused(strict)):
        tell("nothing was written, since --strict is set")
        sys.exit(FOUND_SOMETHING)
    if saved is None:
        write(_HEADER + to_yaml(solution.values))
    elif old != solution.values:
        tell(*(f"{saved} is stale: {line}" for line in _differences(old, solution.values)))
        sys.exit(FOUND_SOMETHING)


def _differences(old: object, new: Object) -> list[str]:
    paths = (edit.path for edit in diff(old, new))
    return [f"{format_path(path) or 'everything'} would change" for path in dict.fromkeys(paths)]
