"""helmfile's releases against the real `helmfile template`."""

import pytest
import yaml

from podplace.sources.gitops import where_to_edit
from tests.support.cli import run
from tests.support.gitops import Repo, app_named, built, causes, sample, selector_of


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    files = sample("helmfile") + sample("charts").replace("== ", "== charts/")
    repo = Repo(tmp_path_factory.mktemp("helmfile"), files)
    return repo, repo.build(".")


def test_the_build_equals_that_of_helmfile(fleet, program):
    repo, build = fleet
    flags = ("--skip-deps", "--skip-tests")
    output = run(program("helmfile"), "template", *flags, cwd=repo.root).stdout
    theirs = {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(output) if o}
    for (_, name), each in theirs.items():
        each["metadata"]["namespace"] = "shop" if name[:4] in ("cart", "mail") else "teams"
    assert causes(build) == {}
    assert len(theirs) == 8
    assert {(each.kind, each.name): each.data for each in build.documents} == theirs


def test_a_release_is_an_app_with_its_files(fleet):
    _, build = fleet
    assert str(app_named(build, "red").position.location) == "teams/red.yaml:2"
    assert str(where_to_edit(built(build, "Deployment", "red"))) == "teams/red/values.yaml:3"
    assert str(where_to_edit(built(build, "Deployment", "cart"))) == "values/cart.yaml.gotmpl:1"


def test_an_environment_a_repository_and_encrypted_values(tmp_path, monkeypatch):
    repo = Repo(
        tmp_path,
        """
        == helmfile.yaml
        environments: {prod: {values: [{pool: platform}]}}
        ---
        repositories: [{name: charts, url: "https://example.com/charts"}]
        releases:
          - name: web
            chart: charts/web
            valuesTemplate: [{nodeSelector: {dedicated: "{{ .Values.pool }}"}}]
            secrets: [secrets.yaml]
        == secrets.yaml
        replicas: ENC[AES256_GCM,data:x]
        sops: {version: 3.9.0}
        """,
    )
    monkeypatch.setenv("HELMFILE_ENVIRONMENT", "prod")
    build = repo.build("helmfile.yaml")
    assert selector_of(build, "web") == {"dedicated": "platform"}
    assert app_named(build, "web").caveats == ["built without the encrypted values in secrets.yaml"]
    monkeypatch.setenv("HELMFILE_ENVIRONMENT", "mistyped")
    assert causes(repo.build(".")) == {"helmfile.yaml": "it has no environment mistyped"}
