"""The page of shipped adapters, from the `metadata` in their files."""

from collections import defaultdict
from typing import NamedTuple

from podplace.kinds.adapter import shipped_documents, shipped_groups

_INTRODUCTION = """\
# Operators

`make docs` writes this page from the [shipped adapters](custom-resources.md#shipped-adapters).
Each says where a kind keeps its placement, and what `check` counts for it. Defaults are those in
the operator's source; one that a cluster's administrator has changed is not seen.
"""


class Section(NamedTuple):
    """The kinds of one API group that one operator serves."""

    group: str
    about: dict[str, str]
    placed: list[str]
    podless: list[str]

    def text(self) -> str:
        lines = [
            ("Kinds", ", ".join(self.placed)),
            ("Kinds that make no pods", ", ".join(self.podless)),
            ("Placement", self.about.get("placement")),
            ("Counts", self.about.get("counts")),
        ]
        source = f", read from `{self.about['source']}`" if "source" in self.about else ""
        facts = "".join(f"- {name}: {text}\n" for name, text in lines if text)
        return f"\nThe group `{self.group}`{source}:\n\n{facts}"


def _sections(group: str) -> list[Section]:
    """An adapter with no `metadata` belongs with the one above it."""
    sections: list[Section] = []
    for document in shipped_documents(group):
        about, spec = document.data.get("metadata"), document.data["spec"]
        if about or not sections:
            sections.append(Section(group, about or {}, [], []))
        (sections[-1].placed if spec["pods"] else sections[-1].podless).extend(spec["kinds"])
    return sections


def operators_page() -> str:
    operators: dict[str, list[Section]] = defaultdict(list)
    for group in sorted(shipped_groups()):
        for section in _sections(group):
            operators[section.about.get("operator", group)].append(section)
    return _INTRODUCTION + "".join(
        f"\n## {name}\n" + "".join(section.text() for section in operators[name])
        for name in sorted(operators, key=str.lower)
    )
