"""A class's name means one thing in the whole package."""

import re
from collections import Counter

from tests.support.cli import ROOT


def test_no_two_public_classes_have_one_name():
    source = "".join(path.read_text() for path in (ROOT / "src/podplace").rglob("*.py"))
    counts = Counter(re.findall(r"^class ([A-Z]\w*)", source, re.MULTILINE))
    assert counts["Snapshot"] == 1
    assert [name for name, count in counts.items() if count > 1] == []
