"""Kubernetes' own kinds that make pods."""

from typing import Any, Final

from podplace.edits import resolve, value_at
from podplace.kinds.workload import Role, Workload
from podplace.kube.keys import MIRROR_ANNOTATION
from podplace.kube.owners import identities_of
from podplace.kube.readability import (
    METADATA,
    POD_SPEC,
    controller_of,
    group_of,
    labels_of,
    require_shape,
)
from podplace.kube.terms import as_text
from podplace.results import FieldPath, InputError, Object, Problem, describe_value

TEMPLATE_PATHS: Final[dict[tuple[str, str], FieldPath]] = {
    ("", "Pod"): (),
    ("", "ReplicationController"): ("spec", "template"),
    ("apps", "DaemonSet"): ("spec", "template"),
    ("apps", "Deployment"): ("spec", "template"),
    ("apps", "ReplicaSet"): ("spec", "template"),
    ("apps", "StatefulSet"): ("spec", "template"),
    ("batch", "CronJob"): ("spec", "jobTemplate", "spec", "template"),
    ("batch", "Job"): ("spec", "template"),
}
"""By API group and kind, since other groups have a `Job` or a `StatefulSet` of their own."""
_KUBERNETES_GROUPS: Final = frozenset(
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    )
)
# Those of the groups with no dot in their names, such as the core group. `Config` is a kubeconfig.
_KINDS_WITHOUT_PODS: Final = frozenset(
    (
        *("Binding", "ComponentStatus", "Config", "ConfigMap", "ControllerRevision", "Endpoints"),
        *("Event", "HorizontalPodAutoscaler", "Ingress", "LimitRange", "List", "Namespace"),
        *("NetworkPolicy", "Node", "PersistentVolume", "PersistentVolumeClaim"),
        *("PodDisruptionBudget", "PodSecurityPolicy", "PodTemplate", "ResourceQuota", "Role"),
        *("RoleBinding", "Secret", "Service", "ServiceAccount"),
    )
)
_WORKLOAD_TYPES: Final = {kind.lower(): (group, kind) for group, kind in TEMPLATE_PATHS}
# OpenShift 3 served these as plain `v1`, and `oc` still takes them so.
_GROUPLESS: Final = {
    "Build": "build.openshift.io",
    "BuildConfig": "build.openshift.io",
    "DeploymentConfig": "apps.openshift.io",
    "ImageStream": "image.openshift.io",
    "Route": "route.openshift.io",
    "Template": "template.openshift.io",
}


def custom_group(api_version: Any, kind: str) -> str | None:
    """The API group of a kind that is not Kubernetes' own, and None for one that is."""
    if api_version == "v1":
        return _GROUPLESS.get(kind)
    group = group_of(api_version) or ""
    return group if "." in group and group not in _KUBERNETES_GROUPS else None


def is_builtin_without_pods(api_version: Any, kind: str) -> bool:
    if custom_group(api_version, kind) or kind.lower() in _WORKLOAD_TYPES:
        return False
    is_kustomize_plugin = api_version == "builtin"
    return (
        kind in _KINDS_WITHOUT_PODS
        or group_of(api_version) in _KUBERNETES_GROUPS
        or is_kustomize_plugin
    )


def why_not_a_workload(obj: Object) -> str | None:
    """For an object that is named like a built-in workload, and that `read_builtin` passed over."""
    if obj["kind"].lower() not in _WORKLOAD_TYPES:
        return None
    group, kind = _WORKLOAD_TYPES[obj["kind"].lower()]
    if kind != obj["kind"]:
        return f"Kubernetes spells its kind {kind}"
    if is_builtin_workload(obj.get("apiVersion"), kind):
        return "it has no pod template"
    expected = f"{group}/v1".removeprefix("/")
    return f"its apiVersion is {obj.get('apiVersion') or 'missing'}, not {expected}"


def is_builtin_workload(api_version: Any, kind: Any) -> bool:
    return isinstance(kind, str) and (group_of(api_version), kind) in TEMPLATE_PATHS


def read_builtin(obj: Object, default_namespace: str | None = None) -> Workload | None:
    """The object's workload, or None if it is of another kind or has no pod template.

    A patch or a ReplicationController may well have none. One that cannot be read is an error.
    """
    kind = obj.get("kind", "")
    if not is_builtin_workload(obj.get("apiVersion"), kind):
        return None
    template_path = TEMPLATE_PATHS[group_of(obj["apiVersion"]) or "", kind]
    found, spec = resolve(obj, (*template_path, "spec"))
    if not isinstance(deepest := value_at(obj, found), dict | None):
        raise InputError(Problem(f"expected a mapping, found {describe_value(deepest)}", found))
    if spec is None:
        return None
    template = value_at(obj, template_path)
    require_shape(obj.get("metadata"), METADATA, ("metadata",))
    if template_path:
        require_shape(template.get("metadata"), METADATA, (*template_path, "metadata"))
    require_shape(spec, POD_SPEC, (*template_path, "spec"))

    metadata = obj.get("metadata") or {}
    name = as_text(metadata.get("name") or metadata.get("generateName"))
    labels = labels_of(template)
    owner = controller_of(metadata) if kind == "Pod" else None
    owner_kind, owner_name = (owner.get("kind"), owner.get("name")) if owner else (kind, name)
    return Workload(
        kind=kind,
        name=name,
        namespace=as_text(metadata.get("namespace")) or default_namespace,
        identities=identities_of(as_text(owner_kind), as_text(owner_name), labels),
        labels=labels,
        spec=spec,
        spec_path=(*template_path, "spec"),
        role=_role(kind, metadata, owner),
    )


def _role(kind: str, metadata: Object, owner: Object | None) -> Role:
    if kind == "DaemonSet":
        return Role.DAEMON_SET
    is_mirror = kind == "Pod" and MIRROR_ANNOTATION in (metadata.get("annotations") or ())
    return role_of_pod(is_mirror, owner.get("kind") if owner else None)


def role_of_pod(is_mirror: bool, owner_kind: str | None) -> Role:
    if is_mirror:
        return Role.MIRROR_POD
    return Role.DAEMON_POD if owner_kind == "DaemonSet" else Role.ORDINARY
