"""The pods that are on nodes already, indexed by what the rules ask about them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Final, Self

from msgspec import Struct

from podplace.kube.keys import NAMESPACE_NAME_LABEL
from podplace.kube.objects import METADATA, controller_of, labels_of
from podplace.kube.owners import Identity, identities_of
from podplace.kube.resources import Resources, read_resources
from podplace.kube.terms import Expression, Term, as_text, term_matches
from podplace.results import InputError, Object, Problem
from podplace.simulator.pod import SPEC_SHAPE, blame_shape, read_claims
from podplace.simulator.pod_terms import PodSelector, PodTerm, read_pod_terms
from podplace.simulator.requests import HostPort, read_host_ports, read_requests

_SHAPE: Final = {"metadata": METADATA, "spec": SPEC_SHAPE, "status": {}}


class RunningPod(Struct, frozen=True, eq=False, gc=False):
    """Two are equal only if they are the same object."""

    namespace: str
    name: str
    node: str
    labels: dict[str, str]
    identities: tuple[Identity, ...]
    requests: Resources
    host_ports: tuple[HostPort, ...]
    anti_affinity: tuple[PodTerm, ...]
    claims: tuple[str, ...]
    is_terminating: bool

    @classmethod
    def of(cls, pod: Object) -> Self | None:
        """None for a pod that holds no place on a node."""
        try:
            return cls._read(pod)
        except (AttributeError, TypeError):
            blame_shape(pod, _SHAPE)
        except InputError as error:
            problems = (Problem(each.message, ("spec", *each.path)) for each in error.problems)
            raise InputError(*problems) from None

    @classmethod
    def _read(cls, pod: Object) -> Self | None:
        metadata, spec, status = (pod.get(part) or {} for part in ("metadata", "spec", "status"))
        if not spec.get("nodeName") or status.get("phase") in ("Succeeded", "Failed"):
            return None
        namespace = as_text(metadata.get("namespace")) or "default"
        name, labels = as_text(metadata.get("name")), labels_of(pod)
        owner = controller_of(metadata) or {"kind": "Pod", "name": name}
        return cls(
            namespace,
            name,
            as_text(spec["nodeName"]),
            labels,
            identities_of(as_text(owner.get("kind")), as_text(owner.get("name")), labels),
            read_requests(spec, read_resources(spec.get("overhead"), ("overhead",)), status),
            tuple(read_host_ports(spec)),
            # Its label keys were merged into its selectors when it was created.
            read_pod_terms(spec, "podAntiAffinity", namespace, {}),
            read_claims(spec),
            bool(metadata.get("deletionTimestamp")),
        )

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class RunningPods:
    def __init__(
        self, pods: Iterable[RunningPod], namespace_labels: Mapping[str, Mapping[str, str]]
    ) -> None:
        self.items: Sequence[RunningPod] = list(pods)
        self.namespace_labels = namespace_labels
        self.by_port: dict[int, list[RunningPod]] = defaultdict(list)
        self.by_claim: dict[tuple[str, str], list[RunningPod]] = defaultdict(list)
        self._by_namespace: dict[str, list[RunningPod]] = defaultdict(list)
        self._by_identity: dict[tuple[str, Identity], list[RunningPod]] = defaultdict(list)
        self._by_anti_affinity: dict[PodTerm, list[RunningPod]] = defaultdict(list)
        for pod in self.items:
            self._add(pod)
        self._terms_by_label: dict[tuple[str, str] | None, list[PodTerm]] = defaultdict(list)
        for term in self._by_anti_affinity:
            anchor = _anchor(term.selector.labels)
            for label in {(anchor.key, value) for value in anchor.values} if anchor else [None]:
                self._terms_by_label[label].append(term)
        self._by_label = cache(self._index_label)
        self.selected_by = cache(self._selected_by)

    def _add(self, pod: RunningPod) -> None:
        self._by_namespace[pod.namespace].append(pod)
        for identity in pod.identities:
            self._by_identity[pod.namespace, identity].append(pod)
        for port in pod.host_ports:
            self.by_port[port.number].append(pod)
        for claim in pod.claims:
            self.by_claim[pod.namespace, claim].append(pod)
        for term in pod.anti_affinity:
            self._by_anti_affinity[term].append(pod)

    def of_workload(self, namespace: str, identities: Iterable[Identity]) -> frozenset[RunningPod]:
        return frozenset(
            pod for each in identities for pod in self._by_identity.get((namespace, each), ())
        )

    def named(self, namespace: str, *names: str) -> frozenset[RunningPod]:
        return frozenset(pod for pod in self._by_namespace.get(namespace, ()) if pod.name in names)

    def selects(self, selector: PodSelector, namespace: str, labels: Mapping[str, str]) -> bool:
        return term_matches(selector.labels, labels) and self._covers(selector, namespace)

    def repelling(
        self, namespace: str, labels: Mapping[str, str]
    ) -> Iterator[tuple[PodTerm, list[RunningPod]]]:
        """Each anti-affinity term that selects such a pod, with the pods that have the term."""
        for label in (None, *labels.items()):
            for term in self._terms_by_label.get(label, ()):
                if self.selects(term.selector, namespace, labels):
                    yield term, self._by_anti_affinity[term]

    def _covers(self, selector: PodSelector, namespace: str) -> bool:
        if namespace in selector.namespaces:
            return True
        if selector.namespace_labels is None:
            return False
        labels = {**self.namespace_labels.get(namespace, {}), NAMESPACE_NAME_LABEL: namespace}
        return term_matches(selector.namespace_labels, labels)

    def _selected_by(self, selector: PodSelector) -> list[RunningPod]:
        anchor = _anchor(selector.labels)
        possible = selector.namespaces if selector.namespace_labels is None else self._by_namespace
        candidates: list[RunningPod] = []
        for namespace in dict.fromkeys(possible):
            if namespace not in self._by_namespace or not self._covers(selector, namespace):
                continue
            if anchor:
                index = self._by_label(namespace, anchor.key)
                for value in dict.fromkeys(anchor.values):
                    candidates += index.get(value, ())
            else:
                candidates += self._by_namespace[namespace]
        return [pod for pod in candidates if term_matches(selector.labels, pod.labels)]

    def _index_label(self, namespace: str, key: str) -> dict[str | None, list[RunningPod]]:
        index = defaultdict(list)
        for pod in self._by_namespace[namespace]:
            index[pod.labels.get(key)].append(pod)
        return index


def _anchor(term: Term) -> Expression | None:
    """An expression by whose values the selector's pods can be looked up."""
    return next((expression for expression in term if expression.operator == "In"), None)
