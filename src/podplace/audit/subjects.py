"""The workload to merge for a running pod: what its controller would ask for today."""

from podplace.audit.owners import Owner
from podplace.audit.pods import OwnerReference, Placing, Pod, PodGroup
from podplace.kinds.workload import Role, Workload
from podplace.kube.keys import CONTROLLER_LABELS
from podplace.kube.owners import identities_of


def subject_of(pod: Pod, group: PodGroup, owner: Owner | None) -> Workload:
    """From the owner's template, since the pod still has the placement of an earlier policy.

    With no template there is only the pod, less the node that the scheduler gave it.
    """
    reference = group.owner
    kind, name = (reference.kind, reference.name) if reference else ("Pod", pod.name)
    if pod.is_mirror:
        kind, name = "Pod", pod.name
    labels, spec = pod.labels, placing_of(pod, owner).spec
    if owner and kind == "DaemonSet":
        labels = owner.labels
    elif owner:
        added = {key: value for key, value in labels.items() if key in CONTROLLER_LABELS}
        labels = added | owner.labels
    elif pod.was_given_its_node:
        spec = {**spec, "nodeName": pod.node}
    identities = identities_of(kind, name, labels)
    role = _role(pod, reference, owner)
    return Workload(*identities[0], group.namespace, identities, labels, spec, ("spec",), role)


def placing_of(pod: Pod, owner: Owner | None) -> Placing:
    return owner.own_placing if owner else pod.placing


def _role(pod: Pod, reference: OwnerReference | None, owner: Owner | None) -> Role:
    if pod.is_mirror:
        return Role.MIRROR_POD
    if reference and reference.kind == "DaemonSet":
        return Role.DAEMON_SET if owner else Role.DAEMON_POD
    return Role.ORDINARY
