"""What a release has offered stays: its interface, and the files that people have stored."""

import inspect
import json

import click
import msgspec
import pytest
import yaml

import podplace
from podplace.audit.results import Audit, MissingAgent, PodResult, PodVerdict, WorkloadResult
from podplace.cli.main import cli
from podplace.explain.explanation import Explanation, FieldOrigin, PodExplanation, PolicyVerdict
from podplace.fix.results import Move
from podplace.plans import results as plans
from podplace.simulator.pools import PoolFill
from podplace.surveys import results as surveys
from tests.support import cli as programs
from tests.support.cli import ROOT

_AS_JSON = (Audit, WorkloadResult, PodResult, MissingAgent, Move)
_AS_JSON += (Explanation, FieldOrigin, PolicyVerdict, PodExplanation)
_AS_JSON += (plans.Plan, plans.PlanCounts, plans.AffectedPods, plans.Blocker, plans.PoolChange)
_AS_JSON += (PoolFill, plans.Loss, plans.Sizing)
_AS_JSON += (surveys.Survey, surveys.SurveyCounts, surveys.SurveyedPool, surveys.SurveyedNode)
_AS_JSON += (surveys.SurveyedWorkload, surveys.Risk)
_RESULTS = {
    "PlaceResult": "object edits findings changed denied",
    "CheckResult": "workloads ok unchecked warnings notes unbuilt",
    "RepositoryBuild": "objects unbuilt unchecked",
    "Unbuilt": "name file reason line kind namespace",
    "WorkloadCheck": "kind namespace name component verdict nodes rejected unchecked findings "
    "app location",
    "Edit": "op path value",
    "Finding": "severity code message policy",
    "Problem": "message path location",
}


def interface():
    for name in cli.list_commands(click.Context(cli)):
        for parameter in cli.get_command(click.Context(cli), name).params:
            flags = (*parameter.opts, *parameter.secondary_opts)
            yield from (f"podplace {name} {flag}" for flag in flags if flag.startswith("-"))
            yield from (
                f"podplace {name} {flags[0]}={c}" for c in getattr(parameter.type, "choices", ())
            )
        yield f"podplace {name}"
    for name in podplace.__all__:
        yield f"python {name}"
        if inspect.isfunction(value := getattr(podplace, name)):
            for index, each in enumerate(inspect.signature(value).parameters.values()):
                position = "" if each.kind is each.KEYWORD_ONLY else f" at {index}"
                yield f"python {name}({each.name}{position})"
        yield from (
            f"python {name}.{a}" for a in _RESULTS.get(name, "").split() if hasattr(value, a)
        )
    for struct in _AS_JSON:
        yield from (
            f"json {struct.__name__}.{f.encode_name}" for f in msgspec.structs.fields(struct)
        )
    yield from (f"json audit verdict {each}" for each in PodVerdict)
    yield from (f"json survey risk {each}" for each in surveys.RiskCode)
    yield from (f"json check verdict {each}" for each in podplace.Verdict)
    inputs = (
        ROOT / "examples/dedicated-pool/manifests.yaml",
        "--nodes",
        ROOT / "examples/nodes.yaml",
    )
    report = json.loads(programs.podplace("check", *inputs, "-o", "json").stdout)
    yield from (f"json check.{key}" for key in report)
    yield from (
        f"json check.{part}.{key}" for part in ("workloads", "pools") for key in report[part][0]
    )


def test_the_public_interface_only_grows():
    pinned, current = (
        set((ROOT / "tests/public_interface.txt").read_text().splitlines()),
        set(interface()),
    )
    assert not pinned - current, "these were released, and must keep working"
    assert not current - pinned, "add these to tests/public_interface.txt"


@pytest.mark.parametrize("folder", sorted(ROOT.glob("tests/stored/*")), ids=lambda path: path.name)
def test_stored_files_mean_what_they_did(folder):
    stored = ["-p", folder / "policies.yaml"]
    stored += (f"--adapters={path}" for path in folder.glob("adapters.yaml"))
    placed = programs.podplace("render", *stored, folder / "manifests.yaml").stdout
    expected = (folder / "placed.yaml").read_text()
    assert list(yaml.safe_load_all(placed)) == list(yaml.safe_load_all(expected))
