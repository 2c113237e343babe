"""The Kubernetes API. Importing this is cheap: the HTTP client loads on `connect`."""

from podplace.sources.cluster.client import Client, connect
from podplace.sources.cluster.endpoints import Resource
from podplace.sources.cluster.errors import ApiError, ClusterError, UnreachableError

__all__ = ["ApiError", "Client", "ClusterError", "Resource", "UnreachableError", "connect"]
