import pytest
import yaml

from tests.support.cli import podplace, run, write_yaml
from tests.support.objects import pod_spec_of, workload

SPOT = {"key": "spot", "operator": "Exists"}


def tree(root, kustomization, **patched):
    (root / "base").mkdir()
    (root / "prod/patches").mkdir(parents=True)
    write_yaml(root / "base/web.yaml", workload(tolerations=[SPOT]))
    write_yaml(root / "base/kustomization.yaml", {"resources": ["web.yaml"]})
    write_yaml(root / "prod/kustomization.yaml", {"resources": ["../base"], **kustomization})
    return write_yaml(root / "prod/patches/web.yaml", workload(**patched))


@pytest.mark.parametrize(
    "kustomization",
    [
        {"patches": [{"path": "patches/web.yaml"}]},
        {"patchesStrategicMerge": ["./patches/web.yaml"]},
    ],
)
def test_the_build_has_the_policy_and_the_bases_own_toleration(program, tmp_path, kustomization):
    patch = tree(tmp_path, kustomization)
    before = patch.read_text()
    result = podplace("render", "--in-place", "--strict", "--pool=a=b", tmp_path)
    assert (result.exit_code, patch.read_text()) == (0, before)
    built = yaml.safe_load(run(program("kustomize"), "build", tmp_path / "prod").stdout)
    assert [each["key"] for each in pod_spec_of(built)["tolerations"]] == ["spot", "a"]


def test_a_patch_with_placement_or_without_its_base_fails_strict(tmp_path):
    patch = tree(tmp_path, {"patches": [{"path": "patches/web.yaml"}]}, tolerations=[SPOT])
    result = podplace("render", "--strict", "--pool=a=b", tmp_path)
    assert (result.exit_code, "patch that sets tolerations" in result.stderr) == (1, True)
    write_yaml(patch, workload())
    result = podplace("render", "--strict", "--pool=a=b", patch)
    assert (result.exit_code, "whose base is not among" in result.stderr) == (1, True)


@pytest.mark.parametrize("has_kind", [True, False])
@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"helmCharts": [{"name": "a"}]}, "installs a chart"),
        ({"resources": ["https://example.com/all.yaml"]}, "has remote resources"),
        ({"patches": [{"patch": "- op: remove\n  path: /spec/tolerations"}]}, "patches placement"),
    ],
)
def test_what_a_kustomization_adds_to_its_files_is_named(tmp_path, fields, said, has_kind):
    tree(tmp_path, fields | ({"kind": "Kustomization"} if has_kind else {}))
    result = podplace("render", "--strict", "--pool=a=b", tmp_path)
    assert (result.exit_code, said in result.stderr) == (1, True)


@pytest.mark.parametrize("text", ["patches: [", "patches: 3", "- a", "patches: [{path: 3}, null]"])
def test_a_broken_kustomization_beside_a_file_does_not_stop_it(tmp_path, text):
    (tmp_path / "kustomization.yaml").write_text(text)
    result = podplace("render", "--pool=a=b", write_yaml(tmp_path / "web.yaml", workload()))
    assert pod_spec_of(yaml.safe_load(result.stdout))["nodeSelector"] == {"a": "b"}
