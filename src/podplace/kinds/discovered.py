"""The components of an object that has no adapter, made safe against what a schema leaves open.

A schema does not say whether a specific field replaces a general one or adds to it, or which pods
are a DaemonSet's. Each choice here is the one that takes nothing away if the guess is wrong.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from msgspec.structs import replace

from podplace.edits import ValuePath, value_at, with_value
from podplace.kinds.adapter import EACH, AdapterPods, expand, parse_path
from podplace.kinds.components import Component, Site, components_of, read_spec
from podplace.kinds.fields import field_in
from podplace.kinds.shapes import template_paths
from podplace.kinds.workload import Role
from podplace.results import Object, format_path, join_words

_DAEMON_SET_NAME: Final = re.compile(r"daemon_?set|node_?(agent|plugin|exporter)", re.I)
# Keys that choose the sort of workload, as in `mode: daemonset`.
_WORKLOAD_CHOICE: Final = re.compile(r"\w*(mode|kind|type|strategy)", re.I)
_PLAIN_FIELD: Final = re.compile(
    r"node_?(selector|affinity)|toleration|affinity|topology|pod", re.I
)
# Sections whose fields stand for those of the sections beside them.
_GENERAL_SECTIONS: Final = ("all", "common", "default", "defaults", "global")


class Discovered(NamedTuple):
    """`absent` are the sections for placement that the object lacks, and that were not created."""

    components: list[Component]
    absent: list[str]


def discovered_components(
    obj: Object,
    discovered: Sequence[AdapterPods],
    daemon_set_sections: Sequence[str],
    default_namespace: str | None,
) -> Discovered:
    found = list(components_of(obj, "spec", discovered, default_namespace))
    known = {component.site.pod for component in found}
    for path in template_paths(obj):
        if (*path, "spec") not in known:
            pods = AdapterPods(name=format_path(path[1:-1]), template="")
            found.append(Site(obj, path, pods).component(default_namespace))
    absent = list(dict.fromkeys(_absent_sections(obj, discovered)))
    if absent and not found:
        reason = (
            f"it has no section {join_words(absent, 'or')}, "
            "and creating one might switch something on"
        )
        site = Site(obj, (), AdapterPods(fields={}, unreachable=reason))
        return Discovered([site.component(default_namespace)], [])
    sections = [("spec", *parse_path(each)) for each in daemon_set_sections]
    found = [_with_role(each, sections) for each in found]
    found = [_under_general_fields(each, found) for each in found]
    return Discovered([_sparing_daemon_sets(each, found, absent) for each in found], absent)


def _absent_sections(obj: Object, discovered: Sequence[AdapterPods]) -> Iterator[str]:
    """The first missing step of each, since the operator may make its pods by default."""
    for pods in discovered:
        path = ("spec", *parse_path(pods.at))
        for end in range(2, len(path) + 1):
            if path[end - 1] == EACH and not any(expand(obj, path[:end])):
                is_given = any(
                    value_at(obj, (*at, path[end - 2])) is not None
                    for at in expand(obj, path[: end - 2])
                )
                if not is_given:
                    yield ".".join(map(str, path[1 : end - 1]))
                break
            is_collection = path[end : end + 1] == (EACH,)
            if not is_collection and not any(expand(obj, path[:end])):
                yield ".".join(map(str, path[1:end]))
                break


def _with_role(component: Component, daemon_set_sections: Sequence[ValuePath]) -> Component:
    site = component.site
    names = (site.obj["kind"], site.pods.name, *map(str, site.pod))
    if (
        any(map(_DAEMON_SET_NAME.search, names))
        or any(site.at[: len(section)] == section for section in daemon_set_sections)
        or _chooses_daemon_set(site)
    ):
        return replace(component, workload=replace(component.workload, role=Role.DAEMON_SET))
    return component


def _chooses_daemon_set(site: Site) -> bool:
    """Whether its own section says so, or is the `spec` of a DaemonSet that the object wraps."""
    is_bare_template = site.pods.template == ""
    outermost = max(len(site.at) - 2 * is_bare_template, 1)
    sections = (value_at(site.obj, site.pod[:end]) for end in range(outermost, len(site.pod) + 1))
    return any(
        (_WORKLOAD_CHOICE.fullmatch(key) and str(value).lower() == "daemonset")
        or (value is True and "daemonset" in key.lower())
        for section in sections
        if isinstance(section, dict)
        for key, value in section.items()
    )


def _rank(component: Component) -> tuple[ValuePath, int]:
    """The section that its fields speak for, and how specific they are within that."""
    site = component.site
    section = site.at[:-1] if site.pods.template == "" else site.at
    is_prefixed = any(not _is_plain(slot.own[0][-1]) for slot in component.slots)
    if section[-1] in _GENERAL_SECTIONS:
        return section[:-1], 1
    return section, len(site.pod) - len(section) + 2 * is_prefixed


def _is_plain(name: object) -> bool:
    """Whether it is `tolerations` or the like, and not `webTolerations`."""
    return bool(_PLAIN_FIELD.match(str(name)))


def _is_general_for(general: Component, specific: Component) -> bool:
    (outer, outer_rank), (inner, inner_rank) = _rank(general), _rank(specific)
    if not all(_is_plain(slot.own[0][-1]) for slot in general.slots):
        return False
    if outer == inner:
        is_whole_pod = general.workload.spec.get("containers") and general.site.pods.template == ""
        return outer_rank < inner_rank and not is_whole_pod
    # A pod template of its own, such as a driver's, says nothing of the templates below it.
    return inner[: len(outer)] == outer and general.site.pods.template is None


def _under_general_fields(component: Component, every: Sequence[Component]) -> Component:
    """Each unset field starts from the nearest general one, in case writing it hides that."""
    generals = [each for each in every if _is_general_for(each, component)]
    generals.sort(key=lambda each: (len(_rank(each)[0]), _rank(each)[1]))
    obj, own = component.site.obj, component.workload.spec
    inherited: Object = {}
    for general in generals:
        inherited = read_spec(obj, (slot for slot in general.slots if slot.read(obj)), inherited)
    if not inherited:
        return component
    slots = tuple(
        replace(slot, default=slot.default or field_in(inherited, slot.field))
        for slot in component.slots
    )
    # The fields that it lacks stay in its spec, so that the merge sees a conflict with them.
    affinity = (inherited.get("affinity") or {}) | (own.get("affinity") or {})
    spec = read_spec(obj, slots, with_value(inherited | own, ("affinity",), affinity or None))
    return replace(component, workload=replace(component.workload, spec=spec), slots=slots)


def _sparing_daemon_sets(
    component: Component, every: Sequence[Component], absent: Sequence[str]
) -> Component:
    """A general selector might reach a DaemonSet too, and take its pods off the other nodes."""
    agents = [
        each.workload.component or ""
        for each in every
        if each.workload.role is Role.DAEMON_SET and _is_general_for(component, each)
    ]
    if not component.workload.component:  # It may also be there with no section of its own.
        agents += filter(_DAEMON_SET_NAME.search, absent)
    if not agents or component.workload.role is Role.DAEMON_SET:
        return component
    reason = f"its fields may also hold for the DaemonSet of {join_words(agents)}"
    return replace(component, unreachable=component.unreachable or reason)
