"""`render` beside yq and kustomize, on the real manifests that $PODPLACE_CORPUS names."""

import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import command, compare, corpus_folder
from tests.support.cli import BIN, ROOT
from tools import binaries

RENDER = (BIN / "podplace", "render", "--pool", "dedicated=platform", "-n", "default")
KINDS = "Deployment|StatefulSet|DaemonSet|Job"
TOLERATION = {"key": "dedicated", "operator": "Equal", "value": "platform"}
YQ_EDIT = (
    f'(select(.kind // "" | test("^({KINDS})$")) | .spec.template.spec) |= '
    f'(.nodeSelector.dedicated = "platform" | .tolerations += [{json.dumps(TOLERATION)}])'
)
PLACEMENT = {"nodeSelector": {"dedicated": "platform"}, "tolerations": [TOLERATION]}
PATCH = {"kind": "Any", "metadata": {"name": "any"}, "spec": {"template": {"spec": PLACEMENT}}}
LARGE_BYTES = 500_000


def against_yq(streams: list[Path], folder: Path) -> None:
    whole = folder / "whole.yaml"
    whole.write_bytes(b"\n---\n".join(path.read_bytes() for path in streams))
    yq = command([binaries.find("yq"), YQ_EDIT, whole])
    result = compare(command([*RENDER, whole]), yq, pairs=11)
    print(
        f"render, {len(streams)} streams as one of {whole.stat().st_size / 1e6:.1f} MB: "
        f"{result.ours:.2f} s, {1 / result.ratio:.1f}x as fast as yq (target 2.5x)"
    )


def against_kustomize(stream: Path, folder: Path) -> None:
    (folder / "stream.yaml").write_bytes(stream.read_bytes())
    patches = [{"target": {"kind": KINDS}, "patch": json.dumps(PATCH)}]
    configuration = {"resources": ["stream.yaml"], "patches": patches}
    (folder / "kustomization.yaml").write_text(json.dumps(configuration))
    build = command([binaries.find("kustomize"), "build", folder])
    try:
        result = compare(command([*RENDER, stream]), build, pairs=3)
    except subprocess.CalledProcessError:
        print(f"render, {stream.name}: kustomize cannot read it")
    else:
        print(f"render, {stream.name}: {1 / result.ratio:.1f}x as fast as kustomize")


def start_up() -> None:
    small = ROOT / "examples/dedicated-pool/manifests.yaml"
    imports = command([sys.executable, "-c", "import click, msgspec, yaml"])
    result = compare(command([*RENDER, small]), imports, pairs=41)
    print(
        f"render, a small file: {result.ours * 1000:.0f} ms, "
        f"{result.ratio:.2f}x the time of importing its libraries (target 1.2x)"
    )


def main() -> None:
    compileall.compile_dir(ROOT / "src", quiet=1)  # As an installer does.
    start_up()
    if not (corpus := corpus_folder()):
        print("render: set PODPLACE_CORPUS to a folder with manifests/*.yaml for the rest")
        return
    streams = sorted((corpus / "manifests").glob("*.yaml"))
    with tempfile.TemporaryDirectory() as folder:
        against_yq(streams, Path(folder))
        for stream in streams:
            if stream.stat().st_size > LARGE_BYTES:
                against_kustomize(stream, Path(folder))


if __name__ == "__main__":
    main()
