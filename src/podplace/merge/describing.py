"""Say in a line what a part of a policy puts into a pod."""

from podplace.kube.keys import PREFERRED
from podplace.kube.spread import describe_spread
from podplace.kube.terms import describe_terms, read_label_selector, read_term
from podplace.kube.tolerations import Toleration
from podplace.policy.placement import Item, Removal, Requirement
from podplace.results import Object


def field_of(part: Requirement | Item | Removal) -> str:
    """The field of the pod that the part goes into."""
    if isinstance(part, Requirement):
        return "nodeSelector" if part.nodes.selector else "nodeAffinity"
    if isinstance(part, Removal):
        return "remove"
    return str(part.path[1] if part.path[0] == "affinity" else part.path[0])


def describe(part: Requirement | Item | Removal) -> str:
    if isinstance(part, Requirement):
        return str(part)
    if isinstance(part, Removal):
        return part.key
    match field_of(part):
        case "tolerations":
            return str(Toleration.of(part.value))
        case "topologySpreadConstraints":
            return describe_spread(part.value)
        case "nodeAffinity":
            text = describe_terms([read_term(part.value["preference"])])
        case _:
            text = _describe_pods(part.value.get("podAffinityTerm", part.value))
    return f"prefer {text} (weight {part.value['weight']})" if part.path[-1] == PREFERRED else text


def _describe_pods(term: Object) -> str:
    selector = term.get("labelSelector")
    labels = describe_terms([read_label_selector(selector)]) if selector else ""
    pods = f"pods with {labels}" if labels else "no pods" if selector is None else "all pods"
    return f"{pods}, by {term['topologyKey']}"
