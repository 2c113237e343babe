import json

import pytest

from podplace.edits import diff
from tests.support.api import ApiError, eventually
from tests.support.cli import podplace, write_yaml
from tests.support.corpus import objects_in
from tests.support.objects import node, policy
from tests.support.schemas import PLACEMENT, custom, render, section
from tests.support.schemas import crd as crd_with
from tests.writeback.conftest import SmallChart

SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
EVERYTHING = {
    "presets": ["linux", "infra"],
    "preferredNodeLabels": {"disk": "ssd"},
    "topologySpreadConstraints": [SPREAD],
}


@pytest.fixture(scope="module")
def with_crds(new_control_plane, corpus):
    with new_control_plane(controllers=False, scheduler=False) as cluster:
        crds = [each for path in corpus.glob("crds/*") for each in objects_in(path.read_bytes())]
        for crd in crds:
            crd["spec"].pop("conversion", None)  # No operator runs to answer.
            cluster.api.create(crd)
        for crd in crds:
            eventually(lambda crd=crd: is_established(cluster.api.get(crd)), "a CRD")
        yield cluster


def is_established(crd):
    conditions = crd["status"].get("conditions") or ()
    return ("Established", "True") in [(each["type"], each["status"]) for each in conditions]


def accepted(api, obj, namespace):
    return api.create(obj, namespace, dryRun="All", fieldValidation="Strict")


def is_within(part, whole):
    if isinstance(part, dict):
        return all(is_within(value, whole.get(key)) for key, value in part.items())
    if isinstance(part, list):
        return all(any(is_within(each, other) for other in whole) for each in part)
    return part == whole


@pytest.mark.parametrize("by_schema", [False, True])
@pytest.mark.parametrize("spec", [{}, EVERYTHING])
def test_the_api_server_accepts_and_keeps_what_is_written(
    with_crds, corpus, tmp_path, spec, by_schema
):
    api, namespace = with_crds.api, with_crds.new_namespace()
    flags = [
        "-n",
        namespace,
        "-p",
        write_yaml(tmp_path / "p.yaml", policy(pool="dedicated=platform", **spec)),
    ]
    flags += ["--no-shipped-adapters", "--crds", corpus / "crds"] * by_schema
    text = b"\n---\n".join(path.read_bytes() for path in sorted(corpus.glob("manifests/*")))
    once = podplace("render", *flags, stdin=text).stdout_bytes
    assert podplace("render", *flags, stdin=once).stdout_bytes == once
    kinds = set()
    for original, placed in zip(objects_in(text), objects_in(once), strict=True):
        if original == placed or "." not in original["apiVersion"]:
            continue
        try:
            accepted(api, original, namespace)
        except ApiError:
            continue
        stored = accepted(api, placed, namespace)
        for edit in diff(original, placed):
            written, kept = placed, stored
            for step in edit.path[: -1 if edit.op == "insert" else None]:
                written, kept = written[step], kept[step]
            assert is_within(written, kept)
        kinds.add(original["kind"])
    print(len(kinds), "kinds")
    assert len(kinds) >= 20


def test_the_clusters_crds_show_where_a_kind_keeps_placement(cluster, program, tmp_path):
    schema = crd_with({"scheduling": section(**PLACEMENT)}, api_version="live.example.com/v1")
    cluster.api.create(schema)
    queue = custom(api_version="live.example.com/v1")
    flags = ["--crds", "cluster", "--kubeconfig", cluster.kubeconfig]
    assert render(queue, flags=flags)[0]["spec"]["scheduling"]["nodeSelector"] == {"a": "b"}
    flags += ["--pool=a=b"]
    path = write_yaml(tmp_path / "queue.yaml", queue)
    assert "a=b" in podplace("explain", "queue/q", "-f", path, *flags).stdout
    chart = SmallChart(tmp_path, program("helm3"))
    chart.add("templates/queue.yaml", json.dumps(queue).replace("{}", "{{ toJson .Values.queue }}"))
    chart.define(values={"queue": {"size": 3}})
    assert chart.solve().values == {}
    assert chart.solve(*flags[:-1]).values["queue"]["scheduling"].keys() >= {"nodeSelector"}
    cluster.api.create(node("n1", {"a": "b"}))
    report = json.loads(podplace("check", path, "--cluster", "-o", "json", *flags).stdout)
    assert [(each["kind"], each["nodes"]) for each in report["workloads"]] == [("Queue", ["n1"])]
