"""Remake the shipped index of public kinds: `python -m tools.index FOLDER`.

FOLDER holds JSON schemas as a clone of datreeio/CRDs-catalog does: `GROUP/KIND_VERSION.json`, and
OpenShift's as `openshift/RELEASE/KIND_GROUP_VERSION.json`. Only paths go into the index.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podplace.kinds.adapter import AdapterPods
from podplace.kinds.discovery import Discovery, read_schema
from podplace.kinds.index import INDEX_PATH, IndexedVersions
from podplace.results import join_words

SOURCE = (
    "Field paths derived from the schemas in https://github.com/datreeio/CRDs-catalog "
    "(MIT License, Copyright (c) 2022 datree.io). Written by `python -m tools.index`."
)


class SchemaFile(NamedTuple):
    group: str
    kind: str
    version: str
    path: Path

    def load(self):
        return msgspec.json.decode(self.path.read_bytes())


def schema_files(folder: Path) -> Iterator[SchemaFile]:
    for path in sorted(folder.glob("*.*/*_v*.json")):
        kind, _, version = path.stem.rpartition("_")
        yield SchemaFile(path.parent.name, kind.lower(), version, path)
    for path in sorted(folder.glob("openshift/*/*_*.*_v*.json")):
        kind, group, version = path.stem.split("_")
        yield SchemaFile(group, kind.lower(), version, path)


def build_index(folder: Path) -> str:
    """One line for each kind or group, so that a new index gives a diff that can be read."""
    kinds: dict[tuple[str, str], dict[str, Discovery]] = defaultdict(dict)
    for file in schema_files(folder):
        kinds[file.group, file.kind][file.version] = read_schema(file.load())
    if not kinds:
        sys.exit(f"{folder} has no schema named like GROUP/KIND_VERSION.json")
    may_make_pods, no_sign = {}, defaultdict(list)
    for (group, kind), versions in sorted(kinds.items()):
        if any(each.may_make_pods for each in versions.values()):
            may_make_pods[f"{group}/{kind}"] = _grouped(versions)
        else:
            no_sign[group].append(kind)
    parts = (
        f'"source": {json.dumps(SOURCE)}',
        f'"mayMakePods": {_lines(may_make_pods)}',
        f'"noSignOfPods": {_lines({group: " ".join(own) for group, own in no_sign.items()})}',
    )
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _grouped(versions: dict[str, Discovery]) -> list[IndexedVersions]:
    grouped: list[IndexedVersions] = []
    for version, discovery in versions.items():
        pods = list(map(_paths_only, discovery.pods))
        if same := next((each for each in grouped if each.pods == pods), None):
            same.versions.append(version)
        else:
            grouped.append(IndexedVersions([version], pods))
    return grouped


def _paths_only(pods: AdapterPods) -> AdapterPods:
    is_usual = pods.field_paths() == AdapterPods().field_paths()
    pods = replace(pods, fields=None) if is_usual else pods
    if not pods.defaults:
        return pods
    reason = f"an edit would drop the default {join_words(pods.defaults)} of its CRD: give --crds"
    return replace(pods, defaults={}, unreachable=reason)


def _lines(mapping) -> str:
    lines = (f"{json.dumps(k)}: {msgspec.json.encode(v).decode()}" for k, v in mapping.items())
    return "{\n" + ",\n".join(lines) + "\n}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    INDEX_PATH.write_text(build_index(Path(sys.argv[1])), encoding="utf-8")
