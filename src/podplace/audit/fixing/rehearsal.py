"""Ask the API server what a pod's replacement would be, and the filters where it could go."""

from podplace.audit.fixing.moves import BlockedError
from podplace.audit.judging import Case
from podplace.audit.pods import Placing
from podplace.kube.keys import CONTROLLER_LABELS
from podplace.results import Object, join_words
from podplace.simulator import Fit, Pod, Snapshot, read_pod
from podplace.simulator.near_misses import near_misses
from podplace.sources.cluster import ApiError, Client, resources

_REASONS_NAMED = 3


async def rehearse(client: Client, case: Case, owner: Object, snapshot: Snapshot) -> Pod:
    """The replacement as admission would leave it, by a dry run. `owner` is the pod's own."""
    try:
        admitted = await client.create(resources.PODS, _replacement(case, owner), dryRun="All")
    except ApiError as error:
        raise BlockedError(f"a dry run of its replacement failed: {error.detail}") from None
    if lacking := case.expectation.lacking_in(Placing(admitted["spec"])):
        raise BlockedError(
            f"its replacement would lack {join_words(lacking)}: admission does not apply the "
            "policy. Is the policy in the cluster, and is the webhook running?"
        )
    labels = admitted["metadata"].get("labels") or {}
    return read_pod(admitted["spec"], case.group.namespace, labels, snapshot.runtime_classes)


def nowhere_to_go(snapshot: Snapshot, stuck: Fit, subject: str) -> BlockedError:
    reasons = list(near_misses(snapshot, stuck)) or stuck.reasons(stuck.eligible or -1)
    return BlockedError(f"{subject} would have no node: {'; '.join(reasons[:_REASONS_NAMED])}")


def _replacement(case: Case, owner: Object) -> Object:
    template = owner["spec"]["template"]
    metadata, spec = template.get("metadata") or {}, dict(template["spec"])
    if claims := owner["spec"].get("volumeClaimTemplates"):
        names = [claim["metadata"]["name"] for claim in claims]
        spec["volumes"] = [
            *(volume for volume in spec.get("volumes") or () if volume["name"] not in names),
            *(
                {"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{case.pod.name}"}}
                for name in names
            ),
        ]
    added = {key: value for key, value in case.pod.labels.items() if key in CONTROLLER_LABELS}
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": f"{owner['metadata']['name']}-",
            "namespace": case.group.namespace,
            "labels": added | (metadata.get("labels") or {}),
            "annotations": metadata.get("annotations"),
            "ownerReferences": [reference | {"controller": True}],
        },
        "spec": spec,
    }
