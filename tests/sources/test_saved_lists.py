"""A list in kubectl's layout is read in blocks, and means what it does when it is read whole."""

import json

import pytest

from podplace.documents import read_sources
from podplace.documents.saved_list import SavedList
from podplace.results import InputError
from podplace.sources.snapshot import load_snapshot
from tests.support.objects import node, pod

PADDING = {"note": "\n        },\n" * 4000}  # What ends an item, but within a string.
PODS = [pod(f"pod-{n}", namespace="shop", nodeName="a") for n in range(60)]
for each in PODS:
    each["metadata"]["annotations"] = PADDING


def printed(*items, kind="List"):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": kind, "metadata": {}}, indent=4)


def outcome(source):
    try:
        snapshot = load_snapshot([source])
    except InputError as error:
        return str(error)
    return sorted(snapshot.pods), len(snapshot.nodes), snapshot.unchecked


WHOLE = printed(node("a"), *PODS)
UNREADABLE = pod("bad", nodeName="a", containers=[{"resources": {"requests": {"cpu": "lots"}}}])


def test_a_list_of_several_blocks_is_never_held_whole(tmp_path, monkeypatch):
    (path := tmp_path / "cluster.json").write_text(WHOLE)
    monkeypatch.delattr(SavedList, "whole")
    assert len(WHOLE) > 3_000_000
    assert len(load_snapshot([SavedList.at(str(path))]).pods) == len(PODS)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(WHOLE[:2_500_000], id="cut short"),
        pytest.param(WHOLE + "\n" + printed(node("b")), id="two lists"),
        pytest.param(WHOLE + "\n---\n" + json.dumps(node("b")), id="then YAML"),
        pytest.param(printed(node("a"), *PODS, json.loads(printed(node("b")))), id="nested"),
        pytest.param(printed(node("a"), *PODS, UNREADABLE), id="a bad quantity"),
        pytest.param(printed(node("a"), *PODS, pod("lost", nodeName="b")), id="an unknown node"),
        pytest.param(printed(node("a"), *PODS, 7, node("b")), id="a number"),
        pytest.param(printed({"metadata": {"name": "a"}}, kind="NodeList"), id="untyped items"),
    ],
)
def test_whatever_follows_the_first_blocks_gives_the_same_result_or_message(tmp_path, text):
    (path := tmp_path / "cluster.json").write_text(text)
    assert outcome(SavedList.at(str(path))) == outcome(*read_sources([str(path)]))
