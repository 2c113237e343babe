"""Apply edits to a source's text, and confirm that the result reads as it should.

This module decides which parts of the text have to change. `block` and `flow` change them.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from podplace.documents import lines
from podplace.documents.abridged import read_abridged
from podplace.documents.block import BlockEditor
from podplace.documents.document import Document, JsonDocument, terminated
from podplace.documents.emitter import Style, block_lines, flow_lines
from podplace.documents.files import Source
from podplace.documents.flow import FlowEditor
from podplace.documents.json_reader import split_json
from podplace.documents.layout import document_style, local_style
from podplace.documents.lines import Reshape, Splices
from podplace.documents.tree import (
    MERGE,
    Form,
    SyntaxNode,
    TextError,
    Tree,
    merge_sources,
    providers,
)
from podplace.documents.yaml_shortcuts import read_value
from podplace.results import Edit, InputError, Problem


class _EditTree:
    """The edits to one value, as a tree, so that each collection is visited once.

    Indexes are those of the original list. `value` ends up as `apply_edits` would make it, but a
    List of many thousand workloads is copied once and not for each edit.
    """

    def __init__(self, value: Any, *, replaced: bool = False) -> None:
        self.value = value
        self.replaced = replaced
        self.children: dict[Any, _EditTree] = {}
        self.removed: set[Any] = set()
        self.inserted: dict[Any, list[Any]] = {}
        self._copied = False

    @property
    def is_empty(self) -> bool:
        return not (self.replaced or self._copied)

    def _add(self, edit: Edit, depth: int) -> None:
        if not self._copied:
            self.value, self._copied = self.value.copy(), True
        step = edit.path[depth]
        if depth + 1 < len(edit.path):
            child = self.children.setdefault(step, _EditTree(self.value[step]))
            child._add(edit, depth + 1)
            self.value[step] = child.value
        elif edit.op == "set":
            self.value[step] = edit.value
            self.children[step] = _EditTree(edit.value, replaced=True)
        elif edit.op == "insert":
            self.value[step:step] = edit.value
            self.inserted[step] = [*edit.value, *self.inserted.get(step, ())]
        else:
            del self.value[step]
            self.children.pop(step, None)
            self.removed.add(step)


def _edit_tree(value: Any, edits: Iterable[Edit]) -> _EditTree:
    plan = _EditTree(value)
    for edit in edits:
        if edit.path:
            plan._add(edit, 0)
        else:
            plan = _EditTree(edit.value, replaced=True)
    return plan


def same(left: Any, right: Any) -> bool:
    """Equality that does not take `true` for 1."""
    if left is right or left != right:
        return left is right
    return _booleans_agree(left, right)


def _booleans_agree(left: Any, right: Any) -> bool:
    if left is right:
        return True
    if isinstance(left, dict):
        return all(map(_booleans_agree, left.values(), map(right.get, left)))
    if isinstance(left, list):
        return all(map(_booleans_agree, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def rewrite(
    source: Source, changes: Sequence[tuple[Document, Sequence[Edit]]], usual: Style | None = None
) -> Source:
    """The source with its documents edited, and every other line as it was.

    New text is laid out as the document is, and in the `usual` style where that has no example.
    """
    edits_by_document: dict[Document, list[Edit]] = {}
    for document, edits in changes:
        if edits:
            edits_by_document.setdefault(document, []).extend(edits)
    if not edits_by_document:
        return source
    original = memoryview(source.utf8)
    pieces: list[bytes | memoryview] = []
    done = 0
    for document in sorted(edits_by_document, key=lambda document: document.start):
        edited = _edited_text(document, edits_by_document[document], usual or Style())
        pieces += [original[done : document.start], edited.encode()]
        done = document.end
    return source.with_utf8(b"".join([*pieces, original[done:]]))


def _edited_text(document: Document, edits: Sequence[Edit], usual: Style) -> str:
    original = document.text
    text = terminated(original)
    plan = _edit_tree(document.data, edits)
    style = document_style(text, document.tree.root, usual)
    # A new block scalar swallows the comments and blanks below it if they are indented far enough.
    for attempt in (style, replace(style, block_scalars=False)):
        splices = _splices_for(text, document.tree, plan, attempt)
        edited = splices.result() if text == original else _unterminated(splices.result())
        if _reads_as(document, edited, splices, plan.value):
            return edited
    raise InputError(
        Problem(
            "cannot be edited without changing something else, so nothing was written; "
            "write this part in plain block style, and please report it as a bug in podplace",
            edits[0].path,
            document.locate(edits[0].path),
        )
    )


def _unterminated(text: str) -> str:
    shorter = text.removesuffix("\n").removesuffix("\r")
    return text if shorter.endswith(("\n", "\r")) else shorter


def _reads_as(document: Document, text: str, splices: Splices, expected: Any) -> bool:
    try:
        if isinstance(document, JsonDocument):
            return same([value for _, _, value in split_json(text)], [expected])
        whole = terminated(text)
        if whole == splices.result() and same(read_abridged(splices, document.tree), expected):
            return True
        return same(read_value(whole), expected)
    except TextError:
        return False


def _splices_for(text: str, tree: Tree, plan: _EditTree, style: Style) -> Splices:
    splices = Splices(text)
    root = tree.root
    if not _Editor(splices, tree.has_aliases).edit(root, plan, style):
        new = (flow_lines if root.form is Form.FLOW else block_lines)(plan.value, style)
        line_break = lines.break_near(text, root.start)
        margin = lines.indentation(text, root.start)
        if margin is None:
            new, margin = ["", *new], ""
        if text.endswith(("\n", "\r"), 0, root.end):
            new.append("")
        splices.replace(root.start, root.end, (line_break + margin).join(new))
    return splices


class _Editor:
    """Walks a document in the order of its text, so that an anchor comes before its aliases.

    An alias stays only where its anchor ends up with the very value that is wanted in the alias's
    place. Every other alias is written out, so no edit reaches a place that it was not meant for.
    """

    def __init__(self, splices: Splices, has_aliases: bool) -> None:
        self._splices = splices
        self._has_aliases = has_aliases
        self._survivors: dict[SyntaxNode, Any] = {}

    def edit(self, node: SyntaxNode, plan: _EditTree, style: Style) -> bool:
        """Make `node` read as `plan.value`, or return False if it must be written afresh."""
        if node.form is Form.ALIAS:
            return self._alias_gives(node, plan.value)
        if plan.replaced:
            return same(node.value, plan.value) and self.edit(node, _EditTree(node.value), style)
        if node.children and not self._edit_entries(node, plan, style):
            return False
        if not node.children and not plan.is_empty:
            return False
        self._survivors[node] = plan.value
        return True

    def _alias_gives(self, alias: SyntaxNode, value: Any) -> bool:
        return alias.target in self._survivors and same(self._survivors[alias.resolved], value)

    def _edit_entries(self, node: SyntaxNode, plan: _EditTree, style: Style) -> bool:
        text = self._splices.text
        if node.keys:
            change, plans = self._plan_mapping(node, plan)
        else:
            change, plans = Reshape(set(plan.removed), plan.inserted), plan.children
        is_bare_pair = node.form is Form.FLOW and node.keys and node.keys[0].start == node.start
        emptied = len(change.dropped) == len(node.children)
        if (emptied and (node.form is Form.FLOW or not change.added)) or (
            is_bare_pair and change.added
        ):
            return False
        style = local_style(text, node, style)
        layout = (FlowEditor if node.form is Form.FLOW else BlockEditor)(self._splices, node, style)
        for index in range(len(node.children)) if self._has_aliases else sorted(plans):
            if index in change.dropped:
                continue
            if node.keys:
                self._keep_key(node.keys[index])
            child = node.children[index]
            child_plan = plans.get(index) or _EditTree(child.value)
            if not self.edit(child, child_plan, style):
                layout.replace(index, child_plan.value)
        if change.dropped or change.added:
            layout.reshape(change)
        return True

    def _keep_key(self, key: SyntaxNode) -> None:
        if key.form is not Form.ALIAS:
            self._survivors[key] = key.value
        elif not self._alias_gives(key, key.resolved.value):
            self._splices.replace(key.start, key.end, flow_lines(key.value, Style())[0])

    def _plan_mapping(
        self, node: SyntaxNode, plan: _EditTree
    ) -> tuple[Reshape, dict[int, _EditTree]]:
        """Edit a key where it takes effect. One that comes from a `<<` is written after it."""
        provider = providers(node)
        merges = {index for index, key in enumerate(node.keys) if key.value is MERGE}
        inherited = {key for key, index in provider.items() if index in merges}
        gone = provider.keys() - plan.value.keys()
        keep_merges = all(self._merge_holds(node, index, gone) for index in merges)
        appended = {
            key: value
            for key, value in plan.value.items()
            if key not in provider
            or (key in inherited and (key in plan.children or not keep_merges))
        }
        dropped = {
            index
            for index, key in enumerate(node.keys)
            if key.value in gone or key.value in appended or (index in merges and not keep_merges)
        }
        plans = {provider[key]: each for key, each in plan.children.items() if key not in appended}
        return Reshape(dropped, {len(node.keys): appended} if appended else {}), plans

    def _merge_holds(self, mapping: SyntaxNode, index: int, gone: set[str]) -> bool:
        """Whether a `<<` brings back no removed key, and its anchors have not changed.

        An anchor inside this very mapping is yet to be visited. If that one changes, its alias is
        written out under the `<<` like any other.
        """
        return all(
            gone.isdisjoint(source.value)
            and (source.resolved.start >= mapping.start or self._alias_gives(source, source.value))
            for source in merge_sources(mapping.children[index])
        )
