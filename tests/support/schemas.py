"""Small CRDs, and objects of their kind."""

import yaml

from tests.support.cli import as_yaml, podplace

STRING = {"type": "string"}
LABELS = {"type": "object", "additionalProperties": STRING}
TOLERATIONS = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": dict.fromkeys(("key", "operator", "value", "effect"), STRING),
    },
}
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
PLACEMENT = {"nodeSelector": LABELS, "tolerations": TOLERATIONS, "affinity": OPEN}


def section(**properties):
    return {"type": "object", "properties": properties}


def custom(kind="Queue", api_version="example.com/v1", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "q"}, "spec": spec}


def crd(properties, kind="Queue", api_version="example.com/v1"):
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": section(spec=section(**properties))}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def render(*objects, flags=()):
    """The first object as `--pool a=b` leaves it, and what was said."""
    result = podplace("render", "--pool=a=b", *flags, stdin=as_yaml(*objects))
    assert result.exit_code == 0, result.stderr
    return next(yaml.safe_load_all(result.stdout)), result.stderr


def passes_strict(*objects):
    return podplace("render", "--pool=a=b", "--strict", stdin=as_yaml(*objects)).exit_code == 0
