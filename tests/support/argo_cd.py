"""A real Argo CD that syncs to a control plane of its own.

The application controller's metrics port cannot be bound to loopback. So everything runs in a
network namespace that has no other interface, under this module as a program. The test talks to
that program through its stdin and stdout, with a line of JSON each way.
"""

import fcntl
import json
import os
import secrets
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import control_plane
from tests.support.api import ApiError, eventually
from tests.support.cli import BIN, ROOT
from tools import binaries

PROGRAMS = (*control_plane.PROGRAMS, "argocd", "redis-server", "helm3", "kustomize")
# With a process namespace too, no server outlives the program.
ISOLATED = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child")
CHART_REPOSITORY = "http://127.0.0.1:8879"
NAMESPACE = "argocd"

_API_VERSION = "argoproj.io/v1alpha1"
_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_REDIS, _REPO_SERVER = "127.0.0.1:6379", "127.0.0.1:8081"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


@contextmanager
def argo_cd(directory):
    """Yields a function that applies objects, and returns what Argo CD then syncs.

    That is a list of objects for each Application's name. `directory/charts` is served as
    CHART_REPOSITORY, and `directory/plugin/plugin.yaml` is run as a config management plugin.
    """
    command = [*ISOLATED, sys.executable, "-m", __name__, directory]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as server:

        def sync(objects, revision):
            print(json.dumps([objects, revision]), file=server.stdin, flush=True)
            answer = server.stdout.readline()
            assert answer, f"Argo CD did not sync: its logs are in {directory}"
            return json.loads(answer)

        try:
            yield sync
        finally:
            server.kill()


class _Installation:
    def __init__(self, cluster):
        self._cluster, self._api, self._directory = cluster, cluster.api, cluster.directory

    def start(self):
        self._api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
        for kind in ("Application", "ApplicationSet", "AppProject"):
            self._api.create(_schemaless_crd(kind))
        for obj in _settings():
            eventually(lambda obj=obj: self._try_to_create(obj), obj["kind"], timeout=20)
        charts = self._directory / "charts"
        self._start(
            "charts", sys.executable, "-m", "http.server", "-b127.0.0.1", "-d", charts, 8879
        )
        self._start("redis", binaries.find("redis-server"), "--bind", "127.0.0.1", "--save", "")
        argocd = binaries.find("argocd")
        client = [f"--kubeconfig={self._cluster.kubeconfig}", f"--namespace={NAMESPACE}"]
        client.append("--repo-server-plaintext")
        self._start("cmp-server", argocd, f"--config-dir-path={self._directory / 'plugin'}")
        self._start("repo-server", argocd, f"--redis={_REDIS}", "--disable-tls")
        eventually(_repo_server_listens, "the repo server")
        self._start(
            "application-controller",
            argocd,
            *client,
            f"--redis={_REDIS}",
            f"--repo-server={_REPO_SERVER}",
        )
        self._start(
            "applicationset-controller",
            argocd,
            *client,
            f"--argocd-repo-server={_REPO_SERVER}",
            "--probe-addr=127.0.0.1:8091",
        )

    def _try_to_create(self, obj):
        with suppress(ApiError):  # Its CRD may not be served yet.
            return self._api.create(obj, NAMESPACE)

    def _start(self, name, *command):
        folders = [BIN, *(binaries.find(each).parent for each in ("helm3", "kustomize"))]
        home = self._directory / "home"
        home.mkdir(exist_ok=True)
        environment = {
            "PATH": os.pathsep.join(map(str, [*folders, os.environ["PATH"]])),
            "HOME": home,
            "TMPDIR": home,
            "GOGC": "400",
            "KUBECONFIG": self._cluster.kubeconfig,
            "ARGOCD_BINARY_NAME": f"argocd-{name}",
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_SYNC_WAVE_DELAY": "0",
            # Relative, since the path of a socket may have only about 100 characters.
            "ARGOCD_PLUGINSOCKFILEPATH": "plugin",
            "ARGOCD_ASK_PASS_SOCK": "askpass.sock",
        }
        with (self._directory / f"{name}.log").open("a") as log:
            options = {"stdout": log, "stderr": log, "stdin": subprocess.DEVNULL}
            subprocess.Popen(map(str, command), cwd=self._directory, env=environment, **options)

    def sync(self, objects, revision):
        for obj in objects:
            self._api.create(obj, NAMESPACE)
        for app in self._list("Application"):
            self._api.patch(
                app, {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}}
            )
        try:
            apps = eventually(lambda: self._settled(revision), "Argo CD to sync")
        except AssertionError:
            for each in (*self._list("Application"), *self._list("ApplicationSet")):
                status = each.get("status", {})
                problems = status.get("conditions") or status.get("operationState", {}).get(
                    "message"
                )
                print(each["metadata"]["name"], str(problems)[-500:], file=sys.stderr)
            raise
        return {app["metadata"]["name"]: list(self._applied(app)) for app in apps}

    def _list(self, kind):
        return self._api.list(_API_VERSION, kind, NAMESPACE)

    def _settled(self, revision):
        """The Applications, once each is synced to the revision, and has made those it makes."""
        sets, apps = self._list("ApplicationSet"), self._list("Application")
        names = {each["metadata"]["name"] for each in (*apps, *sets)}
        for each in (*apps, *sets):
            status = each.get("status", {})
            made = status.get("resources", ())
            if not made or {r["name"] for r in made if r.get("group") == "argoproj.io"} - names:
                return None
        return all(_is_synced(app, revision) for app in apps) and apps

    def _applied(self, app):
        """Each object as Argo CD sent it, which is without the API server's defaults."""
        for each in app["status"]["resources"]:
            api_version = "/".join(filter(None, (each.get("group"), each["version"])))
            path = self._api.path(api_version, each["kind"], each.get("namespace"), each["name"])
            yield json.loads(self._api.request("GET", path)["metadata"]["annotations"][_APPLIED])


def _is_synced(app, revision):
    spec, sync = app["spec"], app["status"]["sync"]
    compared = sync.get("comparedTo", {})
    is_current = all(compared.get(k) == spec[k] for k in ("source", "sources") if k in spec)
    commits = [
        each for each in sync.get("revisions", [sync.get("revision", "")]) if "." not in each
    ]
    return sync["status"] == "Synced" and is_current and set(commits) <= {revision}


def _repo_server_listens():
    host, port = _REPO_SERVER.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def _schemaless_crd(kind):
    plural = f"{kind.lower()}s"
    version = {
        "name": "v1alpha1",
        "served": True,
        "storage": True,
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
        "subresources": {"status": {}} if kind == "ApplicationSet" else {},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.argoproj.io"},
        "spec": {
            "group": "argoproj.io",
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [version],
        },
    }


def _settings():
    def obj(api_version, kind, name, **fields):
        metadata = {"name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}

    yield obj("v1", "ConfigMap", "argocd-cm", data={"kustomize.buildOptions": "--enable-helm"})
    yield obj("v1", "Secret", "argocd-secret", stringData={"server.secretkey": secrets.token_hex()})
    project = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    yield obj(_API_VERSION, "AppProject", "default", spec=project)


def _main(directory):
    assert [name for _, name in socket.if_nameindex()][:1] == ["lo"] and os.getpid() == 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    with control_plane.ControlPlane(directory, controllers=False, scheduler=False) as cluster:
        installation = _Installation(cluster)
        installation.start()
        for line in sys.stdin:
            print(json.dumps(installation.sync(*json.loads(line))), flush=True)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
