"""Random edits to documents in random styles. Each seed is one case, so a failure can be rerun."""

import json
from random import Random

import pytest

from podplace.documents import Source, load_objects, load_value, parse, rewrite, to_yaml
from podplace.documents.abridged import UNKNOWN, read_abridged
from podplace.documents.lines import Splices
from podplace.documents.tree import TextError
from podplace.documents.yaml_reader import read_yaml
from podplace.edits import apply_edits, diff
from tests.support.yaml_styles import Writer, mutate, random_value

SEEDS = range(1200)


def canonical(value):
    return json.dumps(value, sort_keys=True)


def edit_at_random(random, text):
    source = Source.from_text("random", text)
    [document] = parse(source)
    edits = list(diff(document.data, mutate(random, document.data) or {"a": 1}))
    result = rewrite(source, [(document, edits)])
    expected = apply_edits(document.data, edits)
    assert canonical(load_objects(result)) == canonical([expected]), text
    return edits, result.text, expected


def may_change(line, owner, edits):
    """A line may change with its own value: one that is replaced, or flow with an edit inside."""
    for edit in edits:
        if edit.op != "insert" and owner[: len(edit.path)] == edit.path:
            return True
        is_inside = len(edit.path) > len(owner) and edit.path[: len(owner)] == owner
        if is_inside and line.strip() != "# between":
            return True
    return False


def check_yaml(seed, sharing):
    random = Random(seed)
    lines = Writer(random, sharing).document()
    line_break = random.choice(["\n", "\n", "\r\n"])
    final = "" if lines[-1][0].strip() and random.random() < 0.3 else line_break
    text = line_break.join(line for line, _ in lines) + final
    edits, result, _ = edit_at_random(random, text)
    if line_break in text:
        assert "\n" not in result.replace(line_break, "")
    return lines, edits, result.split(line_break)


def test_lines_without_edits_survive_in_order():
    for seed in SEEDS:
        lines, edits, result = check_yaml(seed, sharing=False)
        # A dash moves to another line when the first entry after it comes or goes.
        moved_dash = any(edit.op == "remove" or edit.path[-1:] == (0,) for edit in edits)
        shape = (lambda line: line.lstrip("- ")) if moved_dash else str
        remaining = map(shape, result)
        for line, owner in lines:
            assert may_change(line, owner, edits) or shape(line) in remaining, (seed, line)


def test_edits_reach_only_their_own_place_among_anchors_merges_and_duplicates():
    for seed in SEEDS:
        check_yaml(seed, sharing=True)


@pytest.mark.parametrize(
    "layout",
    [{"indent": 2}, {"indent": 4}, {"indent": "\t"}, {}, {"separators": (",", ":")}],
    ids=str,
)
def test_json_comes_out_as_its_own_formatter_would_write_it(layout):
    for seed in SEEDS[:200]:
        random = Random(seed)
        value = {"a": random_value(random, 3), "b": random_value(random, 3)}
        _, result, _ = edit_at_random(random, json.dumps(value, ensure_ascii=False, **layout))
        assert result == json.dumps(json.loads(result), ensure_ascii=False, **layout), seed


FAULTS = (
    "",
    " ",
    "#",
    "x",
    "- x",
    "x: 1",
    "x: |",
    "x: |+",
    "x:",
    "- ",
    "? ",
    "'",
    '"',
    "[",
    "<<: ",
)


def faulty_splices(random, text):
    """What a broken editor might do: whole lines or a few characters, at any indentation."""
    splices = Splices(text)
    starts = [0, *(index + 1 for index, each in enumerate(text) if each == "\n")]
    for _ in range(random.choice((1, 1, 2))):
        new, line = random.choice(FAULTS), random.randrange(len(starts) - 1)
        if random.random() < 0.7:
            end = starts[line + random.choice((0, 0, 1))]
            splices.replace(starts[line], end, new and " " * random.randrange(9) + new + "\n")
        else:
            start = random.randrange(len(text) - 1)
            splices.replace(start, start + random.randrange(2), new)
    return splices


def test_an_abridged_reading_hides_no_fault():
    told = 0
    for seed in SEEDS[:600]:
        random = Random(seed)
        text = "".join(f"{line}\n" for line, _ in Writer(random, sharing=False).document())
        tree = read_yaml(text)
        for splices in (faulty_splices(random, text) for _ in range(10)):
            abridged = read_abridged(splices, tree)
            if abridged is UNKNOWN or "stand-in" in repr(abridged):
                continue
            try:
                whole = read_yaml(splices.result()).root.value
            except TextError as error:
                whole = str(error)
            assert canonical(abridged) == canonical(whole), (seed, splices.result())
            told += 1
    assert told > 600


def test_written_values_read_back():
    for seed in SEEDS:
        value = random_value(Random(seed), 3)
        assert json.dumps(load_value(to_yaml(value), "written")) == json.dumps(value), seed
