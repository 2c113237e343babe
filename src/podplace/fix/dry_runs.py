"""Ask the API server what a pod's replacement would be, without making it."""

from podplace.audit.verdicts import AuditedPod
from podplace.fix.results import BlockedError
from podplace.kube.keys import CONTROLLER_LABELS
from podplace.kube.pod import MergedFields
from podplace.results import Object, join_words
from podplace.sources.cluster import ApiError, Client, Resource, resources

OWNER_RESOURCES: dict[str, Resource] = {
    each.kind: each
    for each in (resources.REPLICA_SETS, resources.STATEFUL_SETS, resources.REPLICATION_CONTROLLERS)
}


async def read_owner(client: Client, audited: AuditedPod) -> Object:
    """Whole, and as it is now."""
    reference = audited.pod.owner
    assert reference
    owner = await client.find(
        OWNER_RESOURCES[reference.kind], reference.name, audited.pod.namespace
    )
    if not owner or owner["metadata"]["uid"] != reference.uid:
        raise BlockedError(f"its {reference.kind} is gone")
    return owner


async def require_placement(client: Client, audited: AuditedPod) -> None:
    """Raises `BlockedError` unless admission would give the replacement its placement."""
    pod = _replacement(audited, await read_owner(client, audited))
    try:
        admitted = await client.create(resources.PODS, pod, dryRun="All")
    except ApiError as error:
        raise BlockedError(f"a dry run of its replacement failed: {error.detail}") from None
    if lacking := audited.expectation.lacking_in(MergedFields(admitted["spec"])):
        raise BlockedError(
            f"its replacement would lack {join_words(lacking)}: admission does not apply the "
            "policy. Is the policy in the cluster, and is the webhook running?"
        )


def _replacement(audited: AuditedPod, owner: Object) -> Object:
    pod, template = audited.pod, owner["spec"]["template"]
    metadata, spec = template.get("metadata") or {}, dict(template["spec"])
    if claims := owner["spec"].get("volumeClaimTemplates"):
        names = [claim["metadata"]["name"] for claim in claims]
        spec["volumes"] = [
            *(volume for volume in spec.get("volumes") or () if volume["name"] not in names),
            *(
                {"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{pod.name}"}}
                for name in names
            ),
        ]
    added = {key: value for key, value in pod.labels.items() if key in CONTROLLER_LABELS}
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": f"{owner['metadata']['name']}-",
            "namespace": pod.namespace,
            "labels": added | (metadata.get("labels") or {}),
            "annotations": metadata.get("annotations"),
            "ownerReferences": [reference | {"controller": True}],
        },
        "spec": spec,
    }
