"""Node roles, as kubeadm and OpenShift label and taint them."""

from collections.abc import Sequence
from typing import Final

from podplace.kube.terms import Expression, Term

_INFRA: Final = ("node-role.kubernetes.io/infra",)
_CONTROL_PLANE: Final = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


def role_keys(presets: Sequence[str]) -> tuple[str, ...]:
    """The labels, any of which gives a node one of these roles. Its taints have the same keys."""
    infra = _INFRA if "infra" in presets else ()
    return infra + (_CONTROL_PLANE if {"control-plane", "master"} & set(presets) else ())


def role_terms(presets: Sequence[str]) -> tuple[Term, ...]:
    """The terms, any of which gives a node one of these roles."""
    terms: list[Term] = [(Expression(key, "Exists"),) for key in role_keys(presets)]
    if "worker" in presets:
        # Not the `worker` label: infra nodes often keep it, and most clusters never set it.
        terms.append(tuple(Expression(key, "DoesNotExist") for key in _INFRA + _CONTROL_PLANE))
    return tuple(terms)
