"""Write the generated files in docs/: `make docs`."""

from pathlib import Path

import click
from click.testing import CliRunner

from podplace.cli.main import cli
from tools.operators import operators_page

DOCS = Path(__file__).resolve().parents[1] / "docs"

_INTRODUCTION = """\
# Commands

`make docs` writes this page from each command's `--help`.

Data goes to stdout, and findings and progress to stderr. The exit status is 0 if all is fine, 1 if
the command ran and found something, and 2 if it could not run. `kubectl podplace` is the same
program, and `podplace-krm` is its [Kustomize function](render.md#kustomize-and-kpt).
"""


def _output(*arguments: str) -> str:
    return CliRunner().invoke(cli, arguments, prog_name="podplace", terminal_width=100).stdout


def generated_files() -> dict[Path, str]:
    names = cli.list_commands(click.Context(cli))
    sections = (f"\n## {name}\n\n```text\n{_output(name, '--help')}```\n" for name in names)
    return {
        DOCS / "commands.md": _INTRODUCTION + "".join(sections),
        DOCS / "operators.md": operators_page(),
        DOCS / "policy.schema.json": _output("schema"),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
