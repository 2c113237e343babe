import shlex
import sys
from pathlib import Path

import click

from podplace import __version__
from podplace.cli.console import tell
from podplace.documents import to_yaml
from podplace.results import PodplaceError

_PLUGIN = {
    "apiVersion": "v1",
    "type": "postrenderer/v1",
    "name": "podplace",
    "version": __version__,
    "runtime": "subprocess",
    "runtimeConfig": {
        "platformCommand": [
            {"os": "windows", "command": "podplace"},
            # Helm splits `command` at spaces and expands variables, so the path is in a script.
            {"command": "sh", "args": ["${HELM_PLUGIN_DIR}/podplace.sh"]},
        ]
    },
}
_SCRIPT = """\
# Helm discards a plugin's stderr, and with it the cause of a failure. This writes to Helm's own,
# or else to the terminal. A file is passed over, since Helm would write on top of the message.
for stderr in "/proc/$PPID/fd/2" /dev/tty; do
  if [ ! -f "$stderr" ] && (: >> "$stderr") 2> /dev/null; then
    exec 2>> "$stderr"
    break
  fi
done
exec {python} -P -m podplace "$@"
"""


@click.command("helm-plugin")
@click.argument("directory", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(directory: Path) -> None:
    """Write the Helm 4 post-renderer plugin.

    The plugin runs this installation of podplace. Helm links to DIR, so keep it. Helm 3 needs no
    plugin, and loads none at all from a folder that has this one. If you use both, do not install
    it, and name DIR in HELM_PLUGINS for Helm 4 alone.

    \b
    Example:
      podplace helm-plugin ~/.local/share/podplace/helm
      helm plugin install ~/.local/share/podplace/helm
      HELM_PLUGINS=~/.local/share/podplace/helm helm template ...  # with no install
    """
    manifest = directory / "plugin.yaml"
    try:
        if manifest.exists() and b"name: podplace\n" not in manifest.read_bytes():
            raise PodplaceError(f"{manifest} belongs to another plugin: choose another folder")
        script = _SCRIPT.format(python=shlex.quote(sys.executable))
        # The second copy makes DIR a folder of plugins as well as a plugin.
        for folder in (directory, directory / "podplace"):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "podplace.sh").write_bytes(script.encode())
            (folder / manifest.name).write_bytes(to_yaml(_PLUGIN).encode())
    except OSError as error:
        raise PodplaceError(f"{error.filename}: cannot be written: {error.strerror}") from None
    quoted = shlex.quote(str(directory.absolute()))
    tell(
        f"wrote the plugin; now run: helm plugin install {quoted}",
        "If you also use Helm 3, which then could load no plugin, do not install it.",
        f"Run Helm 4 with HELM_PLUGINS={quoted} in its environment instead.",
    )
