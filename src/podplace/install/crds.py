"""The CustomResourceDefinitions of both kinds of policy."""

from typing import Final

from podplace.install.names import new_object
from podplace.install.structural import KEEP_UNKNOWN, structural_schema
from podplace.policy.model import GROUP, Spec
from podplace.results import Object
from podplace.sources.cluster.policy_status import Status
from podplace.sources.cluster.resources import CLUSTER_POLICIES, NAMESPACED_POLICIES, Resource

_READY: Final = '.status.conditions[?(@.type=="Ready")]'
_COLUMNS: Final = (
    {"name": "Mode", "type": "string", "jsonPath": ".status.mode"},
    {"name": "Pool", "type": "string", "jsonPath": ".spec.pool"},
    {"name": "Ready", "type": "string", "jsonPath": f"{_READY}.status"},
    {"name": "Generation", "type": "integer", "jsonPath": ".metadata.generation"},
    {"name": "In-Force", "type": "integer", "jsonPath": ".status.generationInForce"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Priority", "type": "integer", "jsonPath": ".spec.priority", "priority": 1},
    {"name": "Message", "type": "string", "jsonPath": f"{_READY}.message", "priority": 1},
)


def crds() -> list[Object]:
    return [
        _crd(CLUSTER_POLICIES, "cppol", "Says where pods belong, in any namespace."),
        _crd(NAMESPACED_POLICIES, "ppol", "Says where the pods of its own namespace belong."),
    ]


def _crd(resource: Resource, short_name: str, description: str) -> Object:
    crd = new_object(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{resource.plural}.{GROUP}"
    )
    # Deleting a CRD deletes every policy, which an uninstall by Helm should not.
    crd["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    schema = {
        "description": description,
        "type": "object",
        **KEEP_UNKNOWN,
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": structural_schema(Spec),
            "status": structural_schema(Status),
        },
    }
    version = {
        "name": resource.api_version.partition("/")[2],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [dict(column) for column in _COLUMNS],
        "schema": {"openAPIV3Schema": schema},
    }
    crd["spec"] = {
        "group": GROUP,
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "names": {
            "kind": resource.kind,
            "listKind": f"{resource.kind}List",
            "plural": resource.plural,
            "singular": resource.kind.lower(),
            "shortNames": [short_name],
            "categories": ["podplace"],
        },
        "versions": [version],
    }
    return crd
