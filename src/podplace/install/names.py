"""The names on which the installed objects and the running server must agree."""

from typing import Final

from podplace.results import Object
from podplace.sources.cluster.resources import Resource

NAME: Final = "podplace"
"""Of the Deployment, its Service, account and roles, and of both webhook configurations."""

SECRET_NAME: Final = "podplace-tls"
CONTAINER_PORT: Final = 8443
SERVICE_PORT: Final = 443
LABELS: Final = {"app.kubernetes.io/name": NAME}

CLUSTER_ROLES: Final = Resource(
    "rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", namespaced=False
)


def service_host(namespace: str) -> str:
    """The name that the API server expects in the certificate."""
    return f"{NAME}.{namespace}.svc"


def new_object(api_version: str, kind: str, name: str, namespace: str | None = None) -> Object:
    scope = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **scope, "labels": dict(LABELS)}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}
