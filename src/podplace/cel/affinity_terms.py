"""Merge preferred node terms and pod (anti-)affinity, and put the affinity together."""

from collections.abc import Iterator
from typing import Final

from podplace.cel.bounds import Bounds
from podplace.cel.scope import gathered
from podplace.cel.subject import write_terms
from podplace.cel.text import Variable, distinct, sparse
from podplace.kube.keys import PREFERRED, REQUIRED

_LISTS: Final = {
    "nodeAffinity": (PREFERRED,),
    "podAffinity": (REQUIRED, PREFERRED),
    "podAntiAffinity": (REQUIRED, PREFERRED),
}


def fingerprint(name: str, term: str) -> str:
    return f'"%s %s".format([dyn({name}), dyn({term})])'


def affinity_variables(bounds: Bounds) -> Iterator[Variable]:
    given = {
        f"{part}.{strength}": f"variables.spec.?affinity.?{part}.?{strength}.orValue([])"
        for part, strengths in _LISTS.items()
        for strength in strengths
    }
    yield Variable(
        "affinityLists",
        "The pod's own terms, but for its required node affinity.",
        "{\n"
        + ",\n".join(f'  "{name}":\n    dyn({code})' for name, code in given.items())
        + "}\n.transformMap(name, terms, size(variables.record) == 0 ? terms :\n"
        f"  terms.filter(term, !({fingerprint('name', 'term')} in variables.record[6])))",
    )
    yield Variable(
        "addedTerms",
        "The policies' terms that it does not have.",
        distinct(gathered("variables.placingRules", "terms", "part", bounds))
        + "\n.filter(each, !(each.term in variables.affinityLists[each.list]))",
    )
    yield Variable(
        "placedLists",
        "Both together.",
        "variables.affinityLists.transformMap(name, terms,\n"
        "  terms + variables.addedTerms.map(each, each.list == name, each.term))",
    )
    parts = {
        part: {strength: f'variables.placedLists["{part}.{strength}"]' for strength in strengths}
        for part, strengths in _LISTS.items()
    }
    parts["nodeAffinity"][REQUIRED] = sparse(
        {"nodeSelectorTerms": write_terms("variables.placedTerms")}
    )
    yield Variable(
        "placedAffinity",
        "As a pod spells it.",
        sparse({name: sparse(each) for name, each in parts.items()}),
    )
