import functools
import re
import sys

import click

from podplace.audit.workloads import Evaluation, evaluate_cluster
from podplace.cli.console import (
    FOUND_SOMETHING,
    progress_bar,
    tell,
    terminal_width,
    write,
    write_json,
    write_lines,
)
from podplace.cli.options import ClusterOptions, PolicyOptions, cluster_options, policy_options
from podplace.fix.fixer import Fixer
from podplace.fix.results import Method, Move
from podplace.report.audit import audit_json, audit_lines, audit_page, plan_lines
from podplace.results import PodplaceError, count_of
from podplace.sources.cluster import Client


def _seconds(_: click.Context, __: click.Parameter, text: str) -> int:
    parts = re.fullmatch(r"(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,6})s?)?", text)
    hours, minutes, seconds = map(int, parts.groups("0")) if parts else (0, 0, 0)
    if not (total := hours * 3600 + minutes * 60 + seconds):
        raise click.BadParameter("write a time such as 90s, 5m or 1h30m")
    return total


@click.command("audit")
@policy_options
@cluster_options()
@click.option("--on-nodes", metavar="SELECTOR", help="Only the pods on nodes with these labels.")
@click.option("-o", "--output", type=click.Choice(["table", "json", "html"]), default="table")
@click.option(
    "--strict", is_flag=True, help="Also exit 1 on unplaced pods, conflicts and missing agents."
)
@click.option("--fix", is_flag=True, help="Print a plan to move the strays, ask, and move them.")
@click.option("-y", "--yes", is_flag=True, help="With --fix: do not ask.")
@click.option("--dry-run", is_flag=True, help="With --fix: print the plan and move nothing.")
@click.option("--allow-downtime", is_flag=True, help="With --fix: evict even a last ready replica.")
@click.option(
    "--timeout",
    default="5m",
    show_default=True,
    metavar="TIME",
    callback=_seconds,
    help="With --fix: how long to wait for each rollout, budget or replacement.",
)
def command(
    policy: PolicyOptions,
    cluster: ClusterOptions,
    on_nodes: str | None,
    output: str,
    strict: bool,
    fix: bool,
    yes: bool,
    dry_run: bool,
    allow_downtime: bool,
    timeout: int,
) -> None:
    """Judge the running pods by the policy, and move the strays.

    With no policy given, the cluster's own are used. Exits 1 if a pod is on a node that the policy
    rules out, is Pending because of its placement, or would be refused if it were made again.

    \b
    Examples:
      podplace audit -A
      podplace audit -A -p new.yaml
      podplace audit -n shop --fix
      podplace audit -A --fix --yes --on-nodes pool=old --timeout 10m
    """
    if not fix and (yes or dry_run or allow_downtime):
        raise click.UsageError("--yes, --dry-run and --allow-downtime need --fix")
    given = policy.load_if_given(cluster.namespace)

    async def run(client: Client) -> tuple[Evaluation, list[Move] | None]:
        look = functools.partial(evaluate_cluster, client, cluster.scope(client), given, on_nodes)
        with progress_bar("reading pods") as progress:
            evaluation = await look(progress)
        if not fix:
            return evaluation, None
        fixer = Fixer(client, evaluation, timeout, allow_downtime)
        moves = await fixer.plan()
        lines = [*plan_lines(moves, terminal_width()), ""]
        write_lines(lines) if output == "table" else tell(*lines)
        count = sum(move.method is not Method.LEAVE for move in moves)
        if not count or dry_run or not (yes or _agrees(count)):
            return evaluation, moves
        await fixer.carry_out(moves, tell)
        return await look(), moves

    evaluation, moves = cluster.run(run)
    if output == "json":
        write_json(audit_json(evaluation, moves))
    elif output == "html":
        write(audit_page(evaluation))
    else:
        write_lines(audit_lines(evaluation, terminal_width()))
    warnings = (*evaluation.audit.problems, *evaluation.in_force.warnings)
    tell(*(f"warning: {warning}" for warning in warnings))
    if evaluation.audit.fails(strict):
        sys.exit(FOUND_SOMETHING)


def _agrees(count: int) -> bool:
    try:
        return click.confirm(f"Move {count_of(count, 'workload')}?", err=True)
    except click.Abort:
        tell("")
        raise PodplaceError("nothing was moved, since no answer came: scripts pass --yes") from None
