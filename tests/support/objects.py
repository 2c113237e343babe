"""Small, valid Kubernetes objects for tests. Keyword arguments go into the pod's spec."""

WORKLOAD_KINDS = (
    "Pod",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
)
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def node(name, labels=None, taints=(), **allocatable):
    """Taints are spelled `key=value:Effect`."""
    resources = {"cpu": "256", "memory": "2Ti", "ephemeral-storage": "2Ti", "pods": "500"}
    resources |= allocatable
    own_labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": own_labels},
        "spec": {"taints": [taint(text) for text in taints]},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def taint(text):
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "effect": effect, **({"value": value} if value else {})}


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def required(*terms):
    """An `affinity` with these terms, each a list of expressions."""
    return {
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}
        }
    }


def workload(kind="Deployment", name="app", namespace=None, replicas=1, labels=None, **pod_spec):
    labels = {"app": name} if labels is None else labels
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    spec = {"containers": [{"name": "main", "image": "example.com/app:1"}], **pod_spec}
    if kind == "Pod":
        metadata["labels"] = labels
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}
    template = {"metadata": {"labels": labels}, "spec": spec}
    api_version = "apps/v1"
    body = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    if kind in ("Job", "CronJob"):
        spec["restartPolicy"] = "Never"
        api_version, body = "batch/v1", {"parallelism": replicas, "template": template}
        if kind == "CronJob":
            body = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": body}}
    elif kind == "ReplicationController":
        api_version, body["selector"] = "v1", labels
    elif kind == "DaemonSet":
        del body["replicas"]
    elif kind == "StatefulSet":
        body |= {"serviceName": name, "podManagementPolicy": "Parallel"}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": body}


def pod(name="app", **options):
    return workload("Pod", name, **options)


def template_of(obj):
    if obj["kind"] == "Pod":
        return obj
    spec = obj["spec"]["jobTemplate"]["spec"] if obj["kind"] == "CronJob" else obj["spec"]
    return spec["template"]


def pod_spec_of(obj):
    return template_of(obj)["spec"]


def policy(name="policy", namespace=None, **spec):
    return {
        "apiVersion": "podplace.dev/v1",
        "kind": "PlacementPolicy" if namespace else "ClusterPlacementPolicy",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": spec,
    }
