"""Measure `render`, given no CRDs, on public kinds: `python -m tools.measure_catalog FOLDER [-v]`.

FOLDER is as for `tools.index`. For each schema that takes tolerations, two objects are made from
the schema alone: a bare one with only what is required, and a full one with every section that
leads to tolerations. It exits 1 if an object is passed over in silence, if one that makes no pods
is edited, or if an edit breaks the schema.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

import jsonschema

import podplace
from podplace.kinds.adapter import shipped_adapters
from tools.index import SchemaFile, schema_files

POOL = {"pool": "dedicated=platform"}
_PODS = {"labelSelector": {"matchLabels": {"app": "a"}}, "topologyKey": "kubernetes.io/hostname"}
EVERY_FIELD = POOL | {
    "avoidPools": ["spot=true"],
    "preferredNodeLabels": {"disk": "ssd"},
    "tolerations": [
        {"key": "a", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 9}
    ],
    "affinity": {
        part: {"requiredDuringSchedulingIgnoredDuringExecution": [_PODS]}
        for part in ("podAffinity", "podAntiAffinity")
    },
    "topologySpreadConstraints": [
        _PODS | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"}
    ],
}
# The kinds that take tolerations and make no pods: model-labelled.
NO_PODS = {
    "cluster.open-cluster-management.io/placement",
    "kueue.x-k8s.io/resourceflavor",
    "kueue.x-k8s.io/workload",
    "resource.streamnative.io/secret",
    "snapshot.kubevirt.io/virtualmachinesnapshotcontent",
}
FAULTS = ("silent", "edited, though it makes no pods", "invalid edit", "error")
_TOLERATIONS = re.compile(r"\w*tolerations", re.I)
_SCALARS = {"string": "a", "integer": 1, "number": 1, "boolean": True}


def takes_tolerations(schema) -> bool:
    if not isinstance(schema, dict):
        return False
    properties = schema.get("properties") or {}
    inner = (*properties.values(), schema.get("items"), schema.get("additionalProperties"))
    return any(map(_TOLERATIONS.fullmatch, properties)) or any(map(takes_tolerations, inner))


def sample(schema, is_full: bool):
    """A value with what the schema requires and, if `is_full`, the way to all its tolerations."""
    if schema.get("enum"):
        return schema["enum"][0]
    if isinstance(schema.get("items"), dict):
        return [sample(schema["items"], is_full)]
    if isinstance(schema.get("type"), str) and schema["type"] in _SCALARS:
        return _SCALARS[schema["type"]]
    required = schema.get("required") or ()
    value = {
        name: sample(each, is_full)
        for name, each in (schema.get("properties") or {}).items()
        if name in required or (is_full and takes_tolerations(each))
    }
    if is_full and takes_tolerations(schema.get("additionalProperties")):
        value["a"] = sample(schema["additionalProperties"], is_full)
    return value


def object_of(file: SchemaFile, schema, is_full: bool):
    spellings = (kind for _, kind in shipped_adapters(file.group) if kind.lower() == file.kind)
    return {
        "apiVersion": f"{file.group}/{file.version}",
        "kind": next(spellings, file.kind),
        "metadata": {"name": "a", "namespace": "a"},
        "spec": sample(schema["properties"]["spec"], is_full),
    }


def _violations(schema, obj) -> set[str]:
    errors = jsonschema.Draft7Validator(schema["properties"]["spec"]).iter_errors(obj["spec"])
    # Most messages quote the value, which an edit changes. This one names the refused fields.
    return {
        f"{e.json_path}: {e.message if e.validator == 'additionalProperties' else e.validator}"
        for e in errors
    }


def verdict(file: SchemaFile, schema, is_full: bool) -> tuple[str, str]:
    obj = object_of(file, schema, is_full)
    try:
        results = [podplace.place(obj, podplace.load_policies(p)) for p in (POOL, EVERY_FIELD)]
    except podplace.InputError as error:
        return "error", str(error)
    if f"{file.group}/{file.kind}" in NO_PODS:
        is_edited = any(result.changed for result in results)
        return "edited, though it makes no pods" if is_edited else "makes no pods, left alone", ""
    before = _violations(schema, obj)
    for result in results:
        if broken := _violations(schema, result.object) - before:
            return "invalid edit", min(broken)
    result = results[0]
    gaps = [each.message for each in result.findings if each.severity == "warning"]
    if result.changed:
        return ("placed in part, the rest named", gaps[0]) if gaps else ("placed", "")
    if gaps:
        return "not placed, and named", gaps[0]
    has_adapter = (file.group, obj["kind"]) in shipped_adapters(file.group)
    return "no pods here, by its adapter" if has_adapter else "silent", ""


def measure(folder: Path) -> dict[str, dict[str, dict[str, str]]]:
    """For the bare and the full objects: each verdict's kinds, with a detail.

    A kind gets the verdict of its last version, unless another version shows a fault.
    """
    verdicts: dict[str, dict[str, tuple[str, str]]] = {"full": {}, "bare": {}}
    for file in schema_files(folder):
        if b"olerations" not in (text := file.path.read_bytes()):
            continue
        schema = json.loads(text)
        if takes_tolerations(schema.get("properties", {}).get("spec")):
            for size, kinds in verdicts.items():
                name = f"{file.group}/{file.kind}"
                if kinds.get(name, ("",))[0] not in FAULTS:
                    kinds[name] = verdict(file, schema, size == "full")
    grouped: dict[str, dict[str, dict[str, str]]] = {size: defaultdict(dict) for size in verdicts}
    for size, kinds in verdicts.items():
        for name, (own, detail) in kinds.items():
            grouped[size][own][name] = detail
    return grouped


def main(folder: Path, is_verbose: bool) -> int:
    results = measure(folder)
    for size, verdicts in results.items():
        print(f"{size} objects of {sum(map(len, verdicts.values()))} kinds")
        for own, kinds in sorted(verdicts.items(), key=lambda each: -len(each[1])):
            print(f"  {len(kinds):4} {own}")
            if own in FAULTS or (is_verbose and own != "placed"):
                print(*(f"         {name} {detail}" for name, detail in kinds.items()), sep="\n")
    is_faulty = any(own in FAULTS for verdicts in results.values() for own in verdicts)
    return int(is_faulty or not results["full"])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), "-v" in sys.argv[2:]))
