"""Flags that several commands share."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, Final, get_args

import click
from msgspec import Struct

from podplace.cli.console import tell
from podplace.documents import Source, read_sources
from podplace.kube.formats import namespace_problem
from podplace.policy.flags import policy_from_flags
from podplace.policy.loading import load_policies
from podplace.policy.model import Preset
from podplace.policy.selection import Policies
from podplace.results import PodplaceError

POLICY_VARIABLE: Final = "PODPLACE_POLICY"

Command = Callable[..., None]


class PolicyOptions(Struct, frozen=True):
    """Where the command line says that the policy comes from."""

    paths: Sequence[str]
    pools: Sequence[str]
    presets: Sequence[str]
    node_selectors: Sequence[str]
    tolerations: Sequence[str]

    def load_if_given(self, namespace: str | None = None) -> Policies | None:
        flags = (self.pools, self.presets, self.node_selectors, self.tolerations)
        paths = self.paths or ([] if any(flags) else policy_paths_from_environment())
        policies = load_policies(read_inputs(paths), namespace) if paths else []
        if any(flags):
            policies.append(policy_from_flags(*flags))
            if not paths and policy_paths_from_environment():
                tell(f"warning: the flags take the place of ${POLICY_VARIABLE}: -p adds to them")
        tell(*(f"warning: {warning}" for policy in policies for warning in policy.warnings()))
        return Policies(policies) if policies else None

    def load(self, namespace: str | None = None) -> Policies:
        if (policies := self.load_if_given(namespace)) is None:
            raise PodplaceError(
                f"no policy was given: use -p FILE, a flag such as --pool, or ${POLICY_VARIABLE}"
            )
        return policies


def policy_paths_from_environment() -> list[str]:
    return [path for path in os.environ.get(POLICY_VARIABLE, "").split(os.pathsep) if path]


def read_inputs(paths: Sequence[str]) -> list[Source]:
    """Files, folders and stdin. With none named, it does not wait on a terminal."""
    if not paths and sys.stdin and sys.stdin.isatty():
        raise PodplaceError("there is no input: name a file or a folder, or pipe it in")
    if not paths or "-" in paths:
        claimed = click.get_current_context().meta
        if claimed.setdefault("podplace.stdin", paths) is not paths:
            raise PodplaceError("stdin can give only one of the inputs: name a file for the other")
    return read_sources(paths)


_POLICY_OPTIONS: Final = (
    click.option(
        "-p",
        "--policy",
        "paths_of_policies",
        multiple=True,
        type=click.Path(readable=False),
        help=f"A policy file or folder. Repeatable. Default: ${POLICY_VARIABLE}.",
    ),
    click.option(
        "--pool",
        "pools",
        multiple=True,
        metavar="KEY=VALUE",
        help="Select nodes with this label, and tolerate this taint.",
    ),
    click.option(
        "--preset",
        "presets",
        multiple=True,
        metavar="NAME",
        shell_complete=lambda _, __, typed: [n for n in get_args(Preset) if n.startswith(typed)],
        help="linux, infra, control-plane or worker. Repeatable.",
    ),
    click.option(
        "--node-selector",
        "node_selectors",
        multiple=True,
        metavar="KEY=VALUE",
        help="Select nodes with this label. Repeatable.",
    ),
    click.option(
        "--toleration",
        "tolerations",
        multiple=True,
        metavar="KEY[=VALUE][:EFFECT]",
        help="Tolerate this taint. Repeatable.",
    ),
)


def policy_options(command: Command) -> Command:
    """Adds the policy flags, and passes them as `policy: PolicyOptions`."""

    @functools.wraps(command)
    def with_policy(**options: Any) -> None:
        names = ("paths_of_policies", "pools", "presets", "node_selectors", "tolerations")
        command(policy=PolicyOptions(*(options.pop(name) for name in names)), **options)

    decorated: Command = with_policy
    for option in reversed(_POLICY_OPTIONS):
        decorated = option(decorated)
    return decorated


def valid_namespace(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    if value is not None and (problem := namespace_problem(value)):
        raise click.BadParameter(problem)
    return value


namespace_option = click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    callback=valid_namespace,
    help="The namespace of objects that name none.",
)
paths_argument = click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False)
)
