"""What a namespace's objects allow its pods: LimitRanges, quotas and disruption budgets."""

import math
from collections.abc import Iterator
from typing import Any, Final, Self

from msgspec import Struct

from podplace.kube.pod_spec import PodSpec
from podplace.kube.readability import LABEL_SELECTOR, name_of, require_shape
from podplace.kube.resources import (
    ONE,
    Resources,
    containers_of,
    format_quantity,
    limits_of,
    read_count,
    read_limits,
    read_requests,
    read_resources,
    read_share,
    requests_of,
)
from podplace.kube.storage import Claim
from podplace.kube.terms import Expression, Term, as_text, read_expression, read_label_selector
from podplace.results import Object, join_words

_RANGE_FIELDS: Final = ("min", "max", "default", "defaultRequest", "maxLimitRequestRatio")


class _ResourceBounds(Struct, frozen=True):
    """For each container, or for the whole pod."""

    is_for_pod: bool
    least: Resources
    most: Resources
    ratio: Resources


class LimitRange(Struct, frozen=True):
    """`requests` and `limits` go to the containers that set none."""

    name: str
    requests: Resources
    limits: Resources
    bounds: tuple[_ResourceBounds, ...]

    @classmethod
    def of(cls, obj: Object) -> Self:
        require_shape(obj, {"spec": {"limits": [{field: {} for field in _RANGE_FIELDS}]}}, ())
        requests: Resources = {}
        limits: Resources = {}
        bounds = []
        for index, item in enumerate((obj.get("spec") or {}).get("limits") or ()):
            least, most, default, request, ratio = (
                read_resources((item or {}).get(field), ("spec", "limits", index, field))
                for field in _RANGE_FIELDS
            )
            if (kind := (item or {}).get("type")) == "Container":
                # The API server fills in each default from the bound or default above it.
                limits |= most | default
                requests |= least | most | default | request
            if kind in ("Container", "Pod"):
                bounds.append(_ResourceBounds(kind == "Pod", least, most, ratio))
        return cls(name_of(obj), requests, limits, tuple(bounds))

    def with_defaults(self, spec: Object) -> Object:
        filled: Object = {"initContainers": [], "containers": []}
        for path, container in containers_of(spec):
            resources = {
                "requests": self.requests | requests_of(container, path),
                "limits": self.limits | limits_of(container, path),
            }
            spelled = {k: {n: f"{a}m" for n, a in own.items()} for k, own in resources.items()}
            filled[str(path[0])].append({**container, "resources": spelled})
        return spec | filled

    def refusals(self, spec: Object) -> Iterator[str]:
        for bounds in self.bounds:
            if bounds.is_for_pod:
                users = [("the pod", read_requests(spec), read_limits(spec))]
            else:
                users = [
                    (f"container {each.get('name')}", requests_of(each, at), limits_of(each, at))
                    for at, each in containers_of(spec)
                ]
            for user, requests, limits in users:
                for rule in _broken_bounds(bounds, requests, limits):
                    yield f"LimitRange {self.name} wants {user} to have {rule}"


def _broken_bounds(
    bounds: _ResourceBounds, requests: Resources, limits: Resources
) -> Iterator[str]:
    for name, least in bounds.least.items():
        if min(requests.get(name, 0), limits.get(name, least)) < least:
            yield f"a request of at least {format_quantity(name, least)} {name}"
    for name, most in bounds.most.items():
        if name not in limits or max(limits[name], requests.get(name, 0)) > most:
            yield f"a limit of at most {format_quantity(name, most)} {name}"
    for name, ratio in bounds.ratio.items():
        if not limits.get(name) or limits[name] * ONE > requests.get(name, 0) * ratio:
            yield f"a {name} limit of at most {ratio / ONE:g} times its request"


class Quota(Struct, frozen=True, eq=False):
    """`used` is what its status says. Each of `scopes` must hold for a pod to count."""

    name: str
    hard: Resources
    used: Resources
    scopes: tuple[Expression, ...]

    @classmethod
    def of(cls, obj: Object) -> Self:
        expressions = [{"scopeName": str, "operator": str, "values": [str]}]
        shape = {"hard": {}, "scopes": [str], "scopeSelector": {"matchExpressions": expressions}}
        require_shape(obj, {"spec": shape, "status": {"used": {}}}, ())
        spec = obj.get("spec") or {}
        scopes = [Expression(as_text(name), "Exists") for name in spec.get("scopes") or ()]
        scopes += (
            read_expression({**each, "key": each.get("scopeName")})
            for each in (spec.get("scopeSelector") or {}).get("matchExpressions") or ()
            if each
        )
        hard = read_resources(spec.get("hard"), ("spec", "hard"))
        used = read_resources((obj.get("status") or {}).get("used"), ("status", "used"))
        return cls(name_of(obj), hard, used, tuple(scopes))

    def usage_of_pod(self, spec: PodSpec) -> Resources:
        """By the names that the quota has for it."""
        if not all(_is_in_scope(scope, spec) for scope in self.scopes):
            return {}
        usage = spec.requests | {"count/pods": ONE}
        usage |= {f"requests.{name}": amount for name, amount in spec.requests.items()}
        usage |= {f"limits.{name}": amount for name, amount in read_limits(spec.fields).items()}
        return {name: usage[name] for name in self.hard if usage.get(name)}

    def usage_of_claim(self, claim: Claim, class_name: str) -> Resources:
        usage = {"requests.storage": claim.size, "persistentvolumeclaims": ONE}
        usage |= {f"{class_name}.storageclass.storage.k8s.io/{k}": v for k, v in usage.items()}
        usage["count/persistentvolumeclaims"] = ONE
        return {} if self.scopes else {name: usage[name] for name in self.hard if name in usage}

    def refusals(self, spec: PodSpec) -> Iterator[str]:
        """A quota on CPU or memory refuses a pod in which a container leaves that unsaid."""
        if spec.fields.get("resources") or not all(_is_in_scope(s, spec) for s in self.scopes):
            return
        for path, container in containers_of(spec.fields):
            requests = requests_of(container, path)
            stated = {*requests, *(f"requests.{name}" for name in requests)}
            stated.update(f"limits.{name}" for name in limits_of(container, path))
            needed = (n for n in self.hard if n.rpartition(".")[2] in ("cpu", "memory"))
            if missing := [name for name in needed if name not in stated]:
                subject = f"ResourceQuota {self.name} wants container {container.get('name')}"
                yield f"{subject} to set {join_words(missing)}"


def _is_in_scope(scope: Expression, spec: PodSpec) -> bool:
    match scope.key:
        case "PriorityClass":
            return scope.accepts(spec.fields.get("priorityClassName") or None)
        case "Terminating" | "NotTerminating":
            has_deadline = spec.fields.get("activeDeadlineSeconds") is not None
            return has_deadline == (scope.key == "Terminating")
        case "BestEffort" | "NotBestEffort":
            asked = read_requests({**spec.fields, "overhead": None}) | read_limits(spec.fields)
            return any(map(asked.get, ("cpu", "memory"))) == (scope.key == "NotBestEffort")
        case "CrossNamespacePodAffinity":
            terms = spec.affinity + spec.anti_affinity + spec.preferred_pods
            return any(term.selector.is_across_namespaces for term in terms)
    return False


class Budget(Struct, frozen=True, eq=False):
    """A PodDisruptionBudget. `allowed` is the number of disruptions that its status allows."""

    name: str
    selector: Term
    min_available: Any
    max_unavailable: Any
    allowed: int | None
    evicts_unready: bool

    @classmethod
    def of(cls, obj: Object) -> Self:
        require_shape(obj, {"spec": {"selector": LABEL_SELECTOR}, "status": {}}, ())
        spec, allowed = obj.get("spec") or {}, (obj.get("status") or {}).get("disruptionsAllowed")
        budget = cls(
            name_of(obj),
            read_label_selector(spec.get("selector")),
            spec.get("minAvailable"),
            spec.get("maxUnavailable"),
            None if allowed is None else read_count(allowed, ("status", "disruptionsAllowed"), 0),
            spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        )
        budget.healthy_needed(1)  # So that a bad amount is found while its file is known.
        return budget

    def healthy_needed(self, replicas: int) -> int:
        if self.max_unavailable is not None:
            share = read_share(self.max_unavailable, replicas, ("spec", "maxUnavailable"))
            return max(replicas - math.ceil(share), 0)
        return math.ceil(read_share(self.min_available or 0, replicas, ("spec", "minAvailable")))

    def lets_unready_go(self, healthy: int, replicas: int) -> bool:
        """Whether a pod that has started and is not ready may be evicted."""
        return self.evicts_unready or healthy >= max(self.healthy_needed(replicas), 1)

    def __str__(self) -> str:
        return f"PodDisruptionBudget {self.name}"
