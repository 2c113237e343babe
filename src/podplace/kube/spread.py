"""Topology spread constraints."""

from typing import Final

from podplace.kube.terms import as_text
from podplace.results import Object

SPREAD_DEFAULTS: Final = {
    "maxSkew": None,
    "minDomains": 1,
    "nodeAffinityPolicy": "Honor",
    "nodeTaintsPolicy": "Ignore",
}
"""The settings that are neither a constraint's key nor its selector."""


def spread_key(constraint: Object) -> tuple[str, str]:
    """A pod may have only one constraint with each key."""
    return as_text(constraint.get("topologyKey")), as_text(constraint.get("whenUnsatisfiable"))


def spread_settings_differ(wanted: Object, actual: Object) -> bool:
    """Whether `actual` has another value for a setting that `wanted` states."""
    return any(
        wanted[setting] != (actual.get(setting) or default)
        for setting, default in SPREAD_DEFAULTS.items()
        if setting in wanted
    )


def describe_spread(constraint: Object) -> str:
    topology_key, when_unsatisfiable = spread_key(constraint)
    settings = (f"{name} {constraint[name]}" for name in SPREAD_DEFAULTS if constraint.get(name))
    return f"spread over {topology_key} with {', '.join((when_unsatisfiable, *settings))}"
