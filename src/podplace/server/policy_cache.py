"""What the webhook knows of the cluster. The controller writes it, and each review reads it."""

from collections.abc import Awaitable, Callable, Iterable, KeysView, Mapping

from msgspec import Struct

from podplace.admission.review import NamespaceView
from podplace.policy.context import SystemNamespaces
from podplace.policy.policy import Policy
from podplace.policy.selection import Policies


class _Namespace(Struct, frozen=True):
    labels: Mapping[str, str] | None = None
    policy: Policy | None = None
    error: str | None = None


class PolicyCache:
    """For use on the event loop's thread only. A change counts from the next review on."""

    def __init__(self, system: SystemNamespaces, namespace_annotations: bool = False) -> None:
        self.system = system
        self.namespace_annotations = namespace_annotations
        self.ready = False
        """Until it is set, reviews get 503, and the registration's `failurePolicy` decides."""
        self.waiting_for = "the policies are not loaded yet"
        """Why it is not ready."""
        self.look_up_namespace: Callable[[str], Awaitable[None]] | None = None
        """Awaited for a namespace that has not been set, since a pod can beat its watch event."""
        self.policy_sizes: dict[str, dict[str, int]] = {}
        """For each namespace, the sizes of its PlacementPolicies in force, by name."""
        self._stored: tuple[Policy, ...] = ()
        self._namespaces: dict[str, _Namespace] = {}
        self._policies: Policies | None = None

    def set_policies(self, policies: Iterable[Policy]) -> None:
        self._stored = tuple(policies)
        self._policies = None

    def set_namespace(
        self,
        name: str,
        labels: Mapping[str, str],
        policy: Policy | None = None,
        error: str | None = None,
    ) -> None:
        """`policy` is what its annotations compile to, and `error` why they do not."""
        self.delete_namespace(name)
        self._namespaces[name] = _Namespace(
            labels, policy, error if name != self.system.own else None
        )
        if policy:
            self._policies = None

    def delete_namespace(self, name: str) -> None:
        if (namespace := self._namespaces.pop(name, None)) and namespace.policy:
            self._policies = None

    @property
    def namespaces(self) -> KeysView[str]:
        return self._namespaces.keys()

    @property
    def policies(self) -> Policies:
        """The stored policies and the namespaces' own, ranked once for any number of changes."""
        if self._policies is None:
            compiled = (each.policy for each in self._namespaces.values() if each.policy)
            self._policies = Policies((*self._stored, *compiled))
        return self._policies

    def view(self, name: str) -> NamespaceView:
        if namespace := self._namespaces.get(name):
            sizes = self.policy_sizes.get(name)
            return NamespaceView(
                self.policies, self.system, namespace.labels, namespace.error, sizes
            )
        may_be_fenced = (
            self.namespace_annotations
            and name != self.system.own
            and not self.system.includes(name)
        )
        error = f"namespace {name} could not be read; try again" if may_be_fenced else None
        return NamespaceView(self.policies, self.system, None, error)
