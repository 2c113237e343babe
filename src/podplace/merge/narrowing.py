"""AND a policy's requirements into a pod's `nodeSelector` and required node affinity."""

from typing import Self

from msgspec import Struct

from podplace.kube.keys import REQUIRED_TERMS_PATH
from podplace.kube.logic import additions, implies, is_satisfiable, limit_combinations
from podplace.kube.requirements import NodeRequirements, required_terms
from podplace.kube.terms import Term, extend_term
from podplace.merge.draft import Draft
from podplace.results import Object


class _Branch(Struct, frozen=True):
    """One of the pod's own terms, by index, with the expressions added to it."""

    index: int
    own: Term
    added: Term = ()


class Narrowed(Struct, frozen=True):
    """A pod's requirements with some of a policy's ANDed in."""

    own: NodeRequirements
    is_stranded: bool
    selector: Term
    branches: tuple[_Branch, ...]

    @classmethod
    def start(cls, own: NodeRequirements) -> Self:
        limit_combinations(len(own.terms or ()))
        is_stranded = not own.alternatives()
        terms = own.terms if own.terms and not is_stranded else ((),)
        return cls(own, is_stranded, own.selector, tuple(map(_Branch, range(len(terms)), terms)))

    def conjoin(self, wanted: NodeRequirements) -> "Narrowed | None":
        """With `wanted` too, or None if no node could then satisfy them."""
        selector = self.selector + tuple(e for e in wanted.selector if e not in self.selector)
        branches = self._branches_with(selector, wanted.terms) if wanted.terms else self.branches
        if not any(is_satisfiable(selector + branch.own + branch.added) for branch in branches):
            return None
        return Narrowed(self.own, self.is_stranded, selector, branches)

    def _branches_with(self, selector: Term, wanted: tuple[Term, ...]) -> tuple[_Branch, ...]:
        # Each term's first combination takes its place, so that the text changes least.
        in_place: list[_Branch] = []
        further: list[_Branch] = []
        for branch in self.branches:
            term = branch.own + branch.added
            if is_satisfiable(selector + term):
                extras = additions(selector + term, wanted)
            else:
                extras = [()] if implies(self.own.selector + term, wanted) else []
            combined = [_Branch(branch.index, branch.own, branch.added + extra) for extra in extras]
            in_place += combined[:1]
            further += combined[1:]
            limit_combinations(len(in_place) + len(further))
        return (*in_place, *further)

    def write(self, draft: Draft) -> None:
        if added := self.selector[len(self.own.selector) :]:
            labels = {expression.key: expression.values[0] for expression in added}
            draft.put(("nodeSelector",), {**(draft.spec.get("nodeSelector") or {}), **labels})
        own_terms = required_terms(draft.spec) or [{}]
        seen = {frozenset(branch.own) for branch in self.branches if not branch.added}
        terms: list[Object] = []
        for branch in self.branches if not self.is_stranded else ():
            term = branch.own + branch.added
            if not branch.added:
                terms.append(own_terms[branch.index])
            elif frozenset(term) not in seen and is_satisfiable(self.selector + term):
                seen.add(frozenset(term))
                terms.append(extend_term(own_terms[branch.index], branch.added))
        if terms and terms != own_terms:
            draft.put(REQUIRED_TERMS_PATH, terms)
