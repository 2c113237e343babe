import yaml

from podplace.kinds.adapter import shipped_adapters
from podplace.kinds.discovery import discover
from tests.support.cli import as_yaml, podplace
from tests.support.corpus import objects_in

STRING = {"type": "string"}
LABELS = {"type": "object", "additionalProperties": STRING}
TOLERATIONS = {
    "type": "array",
    "items": {"properties": dict.fromkeys(("key", "operator", "effect"), STRING)},
}
TAINTS = {
    "type": "array",
    "items": {"properties": dict.fromkeys(("key", "value", "effect"), STRING)},
}
POD = {"properties": {"nodeSelector": LABELS, "tolerations": TOLERATIONS}}


def rendered(properties, spec, expecting=""):
    schema = {"openAPIV3Schema": {"properties": {"spec": {"properties": properties}}}}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "spec": {
            "group": "example.com",
            "names": {"kind": "Queue"},
            "versions": [{"name": "v1", "schema": schema}],
        },
    }
    queue = {
        "apiVersion": "example.com/v1",
        "kind": "Queue",
        "metadata": {"name": "q"},
        "spec": spec,
    }
    result = podplace("render", "--pool=a=b", stdin=as_yaml(queue, crd))
    assert expecting in result.stderr
    return next(yaml.safe_load_all(result.stdout))["spec"]


def test_fields_are_found_by_shape_and_grouped_by_prefix():
    spec = rendered(
        {"webNodeSelector": LABELS, "webTolerations": TOLERATIONS, "taints": TAINTS}, {}
    )
    assert spec.keys() == {"webNodeSelector", "webTolerations"}
    assert rendered({"nodeSelector": LABELS}, {}) == {}
    assert rendered({"nodeSelector": STRING, "tolerations": TAINTS, "affinity": STRING}, {}) == {}


def test_a_wrapper_is_created_but_a_component_is_not():
    component = {"properties": {"podTemplate": {"properties": {"spec": POD}}}}
    spec = rendered(
        {"server": component, "exporter": component},
        {"server": {}},
        "no section was created for exporter",
    )
    assert rendered({"server": component}, {}, "not placed, since it has no section server") == {}
    assert spec.keys() == {"server"}
    assert spec["server"]["podTemplate"]["spec"]["nodeSelector"] == {"a": "b"}


def test_an_affinity_type_of_the_operators_own_joins_the_fields_beside_it():
    own = {"properties": {"zoneKey": STRING, "tolerations": TOLERATIONS}}
    spec = rendered({"nodeSelector": LABELS, "affinity": own}, {})
    assert (spec["nodeSelector"], list(spec["affinity"])) == ({"a": "b"}, ["tolerations"])


def test_a_nested_field_does_not_hide_the_general_one():
    spec = rendered(POD["properties"] | {"backup": POD}, {"nodeSelector": {"c": "d"}, "backup": {}})
    assert spec["nodeSelector"] == spec["backup"]["nodeSelector"] == {"c": "d", "a": "b"}


def places(root, every):
    """The dotted path of each field that these could write."""
    found = set()
    for pods in every:
        pod = pods.under if pods.template is None else f"{pods.template}.spec"
        for field, paths in pods.field_paths().items():
            if field not in pods.as_text:
                own = paths[0].replace("[name={name}]", ".*").replace("{name}", pods.name)
                found.add(
                    ".".join(step for step in f"{root}.{pods.at}.{pod}.{own}".split(".") if step)
                )
    return found


def has_schema(schema, path):
    for step in path.split("."):
        schema = schema.get("items") if step == "*" else schema.get("properties", {}).get(step)
        if not schema:
            return False
    return True


def test_discovery_finds_what_the_shipped_adapters_know_and_no_look_alike(corpus):
    compared = 0
    for crd in (each for path in corpus.glob("crds/*") for each in objects_in(path.read_bytes())):
        group, kind = crd["spec"]["group"], crd["spec"]["names"]["kind"]
        [version] = (each for each in crd["spec"]["versions"] if each["storage"])
        schema = version["schema"]["openAPIV3Schema"]
        found = places("spec", discover(schema))
        if adapter := shipped_adapters(group).get((group, kind)):
            known = {p for p in places(adapter.kinds[kind], adapter.pods) if has_schema(schema, p)}
            # An adapter reaches these through `inherits`, or as the older of two spellings.
            extra = {p for p in found - known if p != "spec.affinity" and ".deployments." not in p}
            missed = {p for p in known - found if p.rpartition(".")[0] not in found}
            assert (missed, extra) == (set(), set()), kind
            compared += bool(known)
    assert compared > 25
