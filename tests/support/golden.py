"""The files in tests/golden hold the wording of the reports."""

import os

from tests.support.cli import ROOT


def assert_golden(name, text):
    """`PODPLACE_GOLDEN=write` rewrites the file."""
    path = ROOT / "tests/golden" / name
    if os.environ.get("PODPLACE_GOLDEN") == "write":
        path.write_text(text)
    assert text == path.read_text()
