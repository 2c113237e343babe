"""What applying a workload's manifest would change: which pods are made, replaced and kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final, NamedTuple

import msgspec
from msgspec.structs import replace

from podplace.kinds.controllers import Controller
from podplace.kinds.workload import Role, Workload
from podplace.kube.keys import PLACEMENT_FIELDS
from podplace.kube.normal_form import normal_form
from podplace.kube.owners import Identity
from podplace.kube.pod import OwnerReference, Pod
from podplace.kube.pod_spec import PodSpec, read_claim_names, with_daemon_tolerations
from podplace.kube.pod_terms import PodSelector
from podplace.kube.resources import is_same_quantity
from podplace.kube.storage import Claim
from podplace.kube.validation import misplaced_fields
from podplace.results import InputError, Object
from podplace.simulator.admit import admit
from podplace.simulator.cluster import Cluster
from podplace.simulator.filters.placement import fit_placement
from podplace.simulator.rollouts import Change

MAX_REPLICAS: Final = 150_000
"""As many pods as Kubernetes supports in a cluster."""

NEW_REVISION: Final = "(new)"
REVISION_LABELS: Final = {
    "Deployment": "pod-template-hash",
    "Rollout": "rollouts-pod-template-hash",
    "StatefulSet": "controller-revision-hash",
    "DaemonSet": "controller-revision-hash",
}
_OWNER_KINDS: Final = {
    "Deployment": "ReplicaSet",
    "Rollout": "ReplicaSet",
    "DeploymentConfig": "ReplicationController",
    "CronJob": "Job",
}


class Deploy(NamedTuple):
    """`replica` is a new pod with no claims of its own, and `running` are the workload's today."""

    change: Change
    replica: Pod
    running: list[Pod]
    unchecked: tuple[str, ...]


class Deployer:
    """For the workloads of one input. With `alone`, none may count on another being there."""

    def __init__(self, cluster: Cluster, workloads: Iterable[Workload], alone: bool) -> None:
        self._cluster, self._snapshot, self._alone = cluster, cluster.snapshot, alone
        self._by_label: dict[tuple[str, str] | None, list[Workload]] = defaultdict(list)
        for workload in workloads:
            for label in (None, *workload.labels.items()):
                self._by_label[label].append(workload)

    def deploy(self, obj: Object, workload: Workload, spec: Object, denial: str = "") -> Deploy:
        """`spec` is the workload's after the merge. Raises `InputError`, with paths from `obj`."""
        controller = Controller.of_workload(obj, workload)
        namespace, made_as = workload.namespace or "default", _made_as(workload)
        labels = workload.labels
        if key := REVISION_LABELS.get(made_as.kind):
            labels = {**labels, key: NEW_REVISION}
        spec = spec | workload.pod_fields
        try:
            given = with_daemon_tolerations(spec) if made_as.kind == "DaemonSet" else spec
            admitted = admit(self._snapshot, given, namespace, labels)
            claims = _shared_claims(spec, controller)
            ephemeral = _ephemeral_claims(spec)
        except InputError as error:
            raise error.under(workload.spec_path) from None
        replica = Pod(workload.name, namespace, labels, admitted.spec, _owner(made_as), claims)
        refusals = (*filter(None, [denial]), *admitted.refusals)
        if workload.component is None or controller.kind:
            refusals += tuple(map(str, misplaced_fields(obj, workload.spec_path)))
        unchecked = [*admitted.unchecked, *workload.unchecked]
        replica = self._with_assumed_affinity(replica, workload, self._alone, unchecked)
        running = self._running(workload)
        pods = _Pods(replica, controller, ephemeral, running)
        if controller.kind and not refusals:
            pods.keep_current(_template_of(obj, workload, spec))
        if made_as.kind == "DaemonSet":
            nodes = fit_placement(self._cluster.nodes, PodSpec.of(given, namespace, labels)).nodes
            change = pods.on_nodes(self._cluster.nodes.names(nodes & self._cluster.present))
        else:
            count = self._replicas(workload, controller, running)
            change = pods.by_ordinal(count) if controller.kind == "StatefulSet" else pods.any(count)
        if workload.component is not None and not controller.kind:
            unchecked.append("what its operator adds to the pods, and how it replaces them")
        if (namespace, made_as) in self._snapshot.resized:
            unchecked.append("the requests that its VerticalPodAutoscaler will give it")
        if change.old and controller.holds_updates:
            unchecked.append(
                f"when its running pods are replaced, since {controller.holds_updates}"
            )
        if pods.held_back:
            unchecked.append(
                f"the pods below partition {controller.partition}, which stay as they are"
            )
        replica = self._with_assumed_affinity(replica, workload, True, [])
        change = change._replace(refusals=refusals or change.refusals)
        return Deploy(change, replica, running, tuple(unchecked))

    def _running(self, workload: Workload) -> list[Pod]:
        snapshot, namespace = self._snapshot, workload.namespace or "default"
        if workload.kind == "Pod":
            return list(filter(None, [snapshot.pods.get((namespace, workload.name))]))
        pods = [p for each in workload.identities for p in snapshot.pods_of(namespace, each)]
        if workload.component is not None and workload.labels:
            # An operator's pods may go by a name that is not known, or be of several components.
            wanted = workload.labels.items()
            among = pods or snapshot.pods_in(namespace)
            pods = [pod for pod in among if pod.labels.items() >= wanted] or pods
        return list(dict.fromkeys(pods))

    def _replicas(self, workload: Workload, controller: Controller, running: list[Pod]) -> int:
        for identity in workload.identities:
            if scaler := self._snapshot.autoscalers.get(
                (workload.namespace or "default", identity)
            ):
                staying = sum(not pod.is_terminating for pod in running)
                return scaler.replicas(controller.replicas, staying)
        return 1 if controller.replicas is None else controller.replicas

    def _with_assumed_affinity(
        self, pod: Pod, own: Workload, for_siblings: bool, unchecked: list[str]
    ) -> Pod:
        """An affinity to pods that cannot be seen is unchecked rather than failed."""
        bound, terms = self._cluster.pods, list(pod.spec.affinity)
        for position, term in enumerate(terms):
            if any(bound.selected_by(term.selector)):
                continue
            if sibling := self._sibling(term.selector, pod, own):
                if for_siblings:
                    terms[position] = replace(term, is_assumed=True)
                    unchecked.append(f"pod affinity to {sibling}, which is not running yet")
            elif "Pod" not in self._snapshot.listed and not bound.selects(term.selector, pod):
                terms[position] = replace(term, is_assumed=True)
        return replace(pod, spec=replace(pod.spec, affinity=tuple(terms))) if terms else pod

    def _sibling(self, selector: PodSelector, pod: Pod, own: Workload) -> Workload | None:
        for each in self._by_label.get(next(selector.exact_labels(), None), ()):
            theirs = replace(pod, namespace=each.namespace or "default", labels=each.labels)
            if each is not own and self._cluster.pods.selects(selector, theirs):
                return each
        return None


class _Pods:
    """Lays out one workload's change, by how its controller tells its pods apart."""

    def __init__(
        self, replica: Pod, controller: Controller, ephemeral: dict[str, Claim], running: list[Pod]
    ) -> None:
        self._replica, self._controller, self._ephemeral = replica, controller, ephemeral
        self._running = [pod for pod in running if not pod.is_terminating]
        self._leaving = [pod for pod in running if pod.is_terminating]
        self._current: set[Pod] = set()
        self.held_back = False

    def keep_current(self, template: Object) -> None:
        """Applying a manifest replaces no pod that already has all that its template says."""
        known: dict[tuple[PodSpec, bytes], bool] = {}
        for pod in self._running:
            if (key := (pod.spec, pod.sample)) not in known:
                known[key] = (
                    bool(pod.sample)
                    and _is_placed_alike(pod, self._replica.spec)
                    and _is_within(template, msgspec.json.decode(pod.sample))
                )
            self._current.update([pod] * known[key])

    def _new(self, name: str, like: Pod | None = None, node: str = "") -> Pod:
        like, own = like or self._replica, self._controller.claim_templates
        templates = {f"{key}-{name}": claim for key, claim in own.items()}
        templates |= {f"{name}-{key}": claim for key, claim in self._ephemeral.items()}
        claims = (*self._replica.claims, *templates)
        spec, labels = self._replica.spec if like is self._replica else like.spec, like.labels
        return Pod(name, like.namespace, labels, spec, like.owner, claims, templates or None, node)

    def any(self, count: int) -> Change:
        current = sorted(self._current, key=lambda pod: (not pod.is_ready, pod.name))
        kept, name, made = current[:count], self._replica.name, min(count, MAX_REPLICAS)
        like = kept[0] if kept else None
        names = [f"{name}-{n}" for n in range(len(kept), made)] if self._replica.owner else [name]
        return Change(
            new=[self._new(each, like) for each in names],
            old=in_order_of_deletion([pod for pod in self._running if pod not in self._current]),
            kept=kept,
            surplus=current[count:] + self._leaving,
            strategy=self._controller.strategy(count),
            unmade=count - made,
        )

    def by_ordinal(self, count: int) -> Change:
        controller, made = self._controller, min(count, MAX_REPLICAS)
        names = [f"{self._replica.name}-{controller.first_ordinal + n}" for n in range(made)]
        below = set(names[: controller.partition])
        held = {pod for pod in self._running if pod.name in below} - self._current
        self._current, self.held_back = self._current | held, bool(held)
        by_name = {pod.name: pod for pod in self._running}
        change = self._in_places(names, by_name, count)
        stuck = [pod for pod in change.old if not pod.node]
        if stuck and controller.is_ordered and not controller.holds_updates:
            reason = f"pod {stuck[0].name} is Pending, and the StatefulSet waits for it to be ready"
            change = change._replace(refusals=(f"{reason} before it updates any: delete that pod",))
        return change._replace(is_ordered=controller.is_ordered, unmade=count - made)

    def on_nodes(self, names: list[str]) -> Change:
        by_node = {pod.only_node or pod.node: pod for pod in self._running}
        return self._in_places(names, by_node, len(names), are_nodes=True)

    def _in_places(
        self, places: list[str], running: Mapping[str, Pod], count: int, are_nodes: bool = False
    ) -> Change:
        """Each place has one pod. Empty ones are filled, and then the rest updated backwards."""
        staying = {running[place] for place in places if place in running}
        outdated = [p for p in reversed(places) if p in running and running[p] not in self._current]
        outdated.sort(key=lambda place: running[place].is_ready)
        to_fill = [place for place in places if place not in running] + outdated
        name = self._replica.name
        return Change(
            new=[self._new(f"{name}-{p}", node=p) if are_nodes else self._new(p) for p in to_fill],
            old=[running[place] for place in outdated],
            kept=[pod for pod in self._running if pod in staying and pod in self._current],
            surplus=[pod for pod in self._running if pod not in staying] + self._leaving,
            strategy=self._controller.strategy(count),
        )


def in_order_of_deletion(pods: list[Pod]) -> list[Pod]:
    """A ReplicaSet gives up unready pods first, then those that share a node, then the newest."""
    on_node = Counter(pod.node for pod in pods)
    newest_first = sorted(pods, key=lambda pod: (pod.created, pod.name), reverse=True)
    return sorted(newest_first, key=lambda pod: (bool(pod.node), pod.is_ready, -on_node[pod.node]))


def _made_as(workload: Workload) -> Identity:
    """The built-in workload that an operator makes, if that is known, or else the object itself."""
    if workload.role is Role.DAEMON_SET:
        return Identity("DaemonSet", workload.identities[-1].name)
    is_own = workload.component is None or workload.kind in _OWNER_KINDS
    return Identity(workload.kind, workload.name) if is_own else workload.identities[-1]


def _owner(made_as: Identity) -> OwnerReference | None:
    kind = _OWNER_KINDS.get(made_as.kind, made_as.kind)
    name = f"{made_as.name}-{NEW_REVISION}" if kind != made_as.kind else made_as.name
    return None if kind == "Pod" else OwnerReference(kind, name)


def _shared_claims(spec: Object, controller: Controller) -> tuple[str, ...]:
    """A StatefulSet's claim template takes the place of a volume of the same name."""
    volumes = [v for v in spec.get("volumes") or () if v and isinstance(v, dict)]
    own = controller.claim_templates
    return read_claim_names({"volumes": [v for v in volumes if str(v.get("name")) not in own]})


def _ephemeral_claims(spec: Object) -> dict[str, Claim]:
    claims = {}
    for index, volume in enumerate(spec.get("volumes") or ()):
        if template := ((volume or {}).get("ephemeral") or {}).get("volumeClaimTemplate"):
            try:
                claims[str(volume.get("name"))] = Claim.of(template)
            except InputError as error:
                raise error.under(("volumes", index, "ephemeral", "volumeClaimTemplate")) from None
    return claims


def _template_of(obj: Object, workload: Workload, spec: Object) -> Object:
    """Without its placement, which is compared by meaning."""
    template = obj
    for step in workload.spec_path[:-1]:
        template = template[str(step)]
    metadata = template.get("metadata") or {}
    return {
        "metadata": {field: metadata.get(field) for field in ("labels", "annotations")},
        "spec": {name: value for name, value in spec.items() if name not in PLACEMENT_FIELDS},
    }


def _is_placed_alike(pod: Pod, new: PodSpec) -> bool:
    def form(spec: PodSpec) -> tuple[Any, ...]:
        affinity = dict(spec.fields.get("affinity") or {})
        spread = spec.fields.get("topologySpreadConstraints")
        if pod.is_daemon:  # Its controller has rewritten its node affinity.
            affinity.pop("nodeAffinity", None)
        tolerations = {t for t in spec.tolerations if not t.key.startswith("node.kubernetes.io/")}
        rest = normal_form({"affinity": affinity, "topologySpreadConstraints": spread})
        return set(spec.requirements.selector), tolerations, rest

    return form(pod.spec) == form(new)


def _is_within(written: Any, stored: Any) -> bool:
    """Whether all that was written is there. The API server and admission add much beside it."""
    if isinstance(written, dict):
        stored = stored if isinstance(stored, dict) else {}
        return all(_is_within(value, stored.get(key)) for key, value in written.items())
    if isinstance(written, list):
        rest: Iterator[Any] = iter(stored if isinstance(stored, list) else ())
        return all(any(_is_within(item, other) for other in rest) for item in written)
    return (
        written == stored
        or not (written or stored)
        or written is None
        or is_same_quantity(written, stored)
    )
