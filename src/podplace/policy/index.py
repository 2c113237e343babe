"""Find the few policies that might cover a workload, without trying each of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from podplace.kube.terms import Term
from podplace.policy.context import Subject
from podplace.policy.globs import Globs, literal_ends
from podplace.policy.policy import Policy


class _ByName:
    """Positions, filed under a name or under the text that a glob starts or ends with."""

    def __init__(self) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._parts: dict[tuple[int, int | None], dict[str, list[int]]] = {}

    def add(self, globs: Globs, position: int) -> None:
        for name in globs.exact:
            self._exact[name].append(position)
        for start, end in map(literal_ends, globs.patterns):
            text, span = (
                (start, (0, len(start))) if len(start) >= len(end) else (end, (-len(end), None))
            )
            self._parts.setdefault(span, defaultdict(list))[text].append(position)

    def find(self, name: str, found: list[int]) -> None:
        found += self._exact.get(name, ())
        for (start, stop), positions in self._parts.items():
            found += positions.get(name[start:stop], ())


class _ByLabel:
    """Positions, filed under the values that a selector accepts for one key."""

    def __init__(self) -> None:
        self.everything: list[int] = []
        self._keys: dict[str, dict[str | None, list[int]]] = {}

    def add(self, selector: Term, position: int) -> bool:
        """Whether the selector needs some label, and so could be filed."""
        needs = [e for e in selector if e.operator in ("In", "Exists")]
        if not needs:
            return False
        need = min(needs, key=lambda expression: expression.operator != "In")
        values = self._keys.setdefault(need.key, defaultdict(list))
        for value in need.values or (None,):
            values[value].append(position)
        self.everything.append(position)
        return True

    def find(self, labels: Mapping[str, str], found: list[int]) -> None:
        if self._keys:
            for key in self._keys.keys() & labels.keys():
                found += self._keys[key].get(labels[key], ())
                found += self._keys[key].get(None, ())


class PolicyIndex:
    """Each policy is filed under one thing that its `match` needs."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._namespaces, self._names = _ByName(), _ByName()
        self._namespace_labels, self._pod_labels = _ByLabel(), _ByLabel()
        self._count = len(policies)
        self._others = [p for p, policy in enumerate(policies) if not self._file(policy, p)]

    def _file(self, policy: Policy, position: int) -> bool:
        match = policy.match
        if policy.namespace:
            self._namespaces.add(Globs([policy.namespace]), position)
        elif match.namespaces and not (match.names and match.namespaces.patterns):
            self._namespaces.add(match.namespaces, position)
        elif match.names:
            self._names.add(match.names, position)
        else:
            return self._pod_labels.add(match.pod_selector, position) or self._namespace_labels.add(
                match.other_namespace_labels, position
            )
        return True

    def candidates(
        self, workload: Subject, namespace_labels: Mapping[str, str] | None
    ) -> Sequence[int]:
        """In order, the position of each policy whose `match` holds or cannot be told, and more."""
        if workload.namespace is None:
            return range(self._count)
        found = self._others.copy()
        self._namespaces.find(workload.namespace, found)
        for _, name in workload.identities:
            self._names.find(name, found)
        self._pod_labels.find(workload.labels, found)
        if namespace_labels is None:
            found += self._namespace_labels.everything
        else:
            self._namespace_labels.find(namespace_labels, found)
        return sorted(set(found)) if len(found) > 1 else found
