"""What Flux would apply, by the real `flux build`, Helm and kustomize, with no code of podplace."""

import tempfile
from pathlib import Path

import yaml

from tests.support.cli import as_yaml, run, write_yaml


def applied_by_flux(flux, repo, cluster):
    """By kind, namespace and name. The cluster's Kustomizations and releases are followed."""
    root = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "root", "namespace": "flux-system"},
        "spec": {"sourceRef": {"kind": "GitRepository", "name": "flux-system"}, "path": cluster},
    }
    found = {}
    with tempfile.TemporaryDirectory() as scratch:
        objects = _kustomization(flux, repo, root, Path(scratch))
        for each in objects:  # It grows.
            found[each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]] = each
            if each["kind"] == "Kustomization" and each["spec"]["path"] != f"./{cluster}":
                objects += _kustomization(flux, repo, each, Path(scratch))
            elif each["kind"] == "HelmRelease":
                objects += _release(repo, each, objects, Path(scratch))
    return found


def _kustomization(flux, repo, kustomization, scratch):
    file = write_yaml(scratch / "flux.yaml", kustomization)
    name, path = kustomization["metadata"]["name"], repo.root / kustomization["spec"]["path"]
    flags = ("--dry-run", f"--path={path}", f"--kustomization-file={file}")
    return _objects(run(flux, "build", "kustomization", name, *flags).stdout)


def _release(repo, release, objects, scratch):
    """As helm-controller 1.5 does it: inline values last, and no post-renderer for hooks."""
    spec, name, namespace = release["spec"], *map(release["metadata"].get, ("name", "namespace"))
    maps = {each["metadata"]["name"]: each for each in objects if each["kind"] == "ConfigMap"}
    layers = [maps[each["name"]]["data"]["values.yaml"] for each in spec.get("valuesFrom", ())]
    flags = []
    for index, text in enumerate([*layers, as_yaml(spec.get("values", {}))]):
        (scratch / f"{index}.yaml").write_text(text)
        flags.append(f"--values={scratch / f'{index}.yaml'}")
    chart = repo.charts / spec["chart"]["spec"]["chart"]
    made = _objects(run("helm", "template", name, chart, "-n", namespace, *flags).stdout)
    hooks = [each for each in made if "helm.sh/hook" in each["metadata"].get("annotations", ())]
    made = [each for each in made if each not in hooks]
    for renderer in spec.get("postRenderers", ()):
        write_yaml(scratch / "made.yaml", *made)
        write_yaml(
            scratch / "kustomization.yaml", {"resources": ["made.yaml"], **renderer["kustomize"]}
        )
        made = _objects(run("kustomize", "build", scratch).stdout)
    return [
        each | {"metadata": {"namespace": namespace} | each["metadata"]} for each in made + hooks
    ]


def _objects(text):
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
