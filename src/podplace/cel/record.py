"""The record of what was added to a DaemonSet's template, so that the next merge can undo it.

CEL cannot parse JSON, so the record is seven lines of tab-separated items: the nodeSelector, the
required terms and the tolerations, each before and after, and then the other terms that were added.
"""

from collections.abc import Iterator

from podplace.cel.affinity import fingerprint
from podplace.cel.subject import expression, toleration
from podplace.cel.syntax import Variable, choose, let, literal

_HAS_NONE = "size(variables.record) == 0"


def _terms_as_text(terms: str) -> str:
    """A dash leads each, so that an empty term is an item too."""
    each = '([e.key, e.operator] + e.values).join(",")'
    return f'{terms}.map(term, (["-"] + term.map(e, {each})).join(" "))'


def _tolerations_as_text(tolerations: str) -> str:
    return f'{tolerations}.map(t, [t.key, t.operator, t.value, t.effect, t.seconds].join("|"))'


def _sorted(items: str) -> str:
    ranked = "pairs.transformList(i, _, pairs.filter(a, size(pairs.filter(b, b < a)) == i)[0])"
    return let("pairs", items, ranked)


def _was_added(item: str, line: int) -> str:
    return f"({item} in variables.record[{line + 1}] && !({item} in variables.record[{line}]))"


def own_placement_variables(annotation: str) -> Iterator[Variable]:
    """A field as it was left goes back to what it was. An edited one loses what was added."""
    text = f'variables.template.?metadata.?annotations[?{literal(annotation)}].orValue("")'
    yield Variable(
        "record",
        "What this policy did to a DaemonSet's template before.",
        let(
            "lines",
            f'{text}.split("\\n")',
            "!variables.isDaemonSet || size(lines) != 7 ? [] :\n"
            'lines.map(line, line.split("\\t").filter(each, each != ""))',
        ),
    )
    yield Variable(
        "selector",
        "The pod's own.",
        choose(
            (_HAS_NONE, "variables.givenSelector"),
            (
                "sets.equivalent(variables.givenSelector, variables.record[1])",
                "variables.record[0]",
            ),
            otherwise=f"variables.givenSelector.filter(pair, !{_was_added('pair', 0)})",
        ),
    )
    parsed = expression("parts[0]", "parts[1]", "parts.transformList(i, v, i > 1, v)")
    terms = f'text.split(" ").map(e, e != "-", e.split(",")).map(parts, {parsed})'
    yield Variable(
        "terms",
        "The pod's own. Terms that were edited since count as its own.",
        f"{_HAS_NONE}\n|| {_terms_as_text('variables.givenTerms')}\n!= variables.record[3] ?"
        f" dyn(variables.givenTerms) :\ndyn(variables.record[2].map(text, {terms}))",
    )
    texts = let(
        "given",
        _tolerations_as_text("variables.givenTolerations"),
        "given == variables.record[5] ? variables.record[4] :\n"
        f"given.filter(text, !{_was_added('text', 4)})",
    )
    parsed = toleration(*(f"parts[{index}]" for index in range(5)))
    yield Variable(
        "tolerations",
        "The pod's own.",
        f'{_HAS_NONE} ? variables.givenTolerations :\n{texts}\n.map(text, text.split("|"))'
        f".map(parts, {parsed})",
    )


def new_record_variable() -> Variable:
    lines = (
        _sorted("variables.selector"),
        _sorted("variables.placedSelector"),
        _terms_as_text("variables.terms"),
        _terms_as_text("variables.placedTerms"),
        _tolerations_as_text("variables.tolerations"),
        _tolerations_as_text("variables.placedTolerations.tolerations"),
        f"variables.addedTerms.map(each, {fingerprint('each.list', 'each.term')})",
    )
    listed = ",\n".join(f"dyn({line})" for line in lines)
    code = (
        f'size(variables.rules) == 0 ? "" : [\n{listed}\n].map(line, line.join("\\t")).join("\\n")'
    )
    return Variable("newRecord", "What it does to the template now.", code)
