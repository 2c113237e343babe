"""Stand-in credential plugins, run by kubectl and by podplace."""

import json
import os
import pty
import signal
import ssl
import subprocess
import tempfile
import threading

import pytest

from tests.support.cli import BIN
from tests.support.stand_ins import ALICE, BOB, encoded

V1, BETA = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"


def credential(version=V1, **status):
    return json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})


def issued(certificate, **status):
    return credential(
        clientCertificateData=certificate.pem, clientKeyData=certificate.key, **status
    )


def with_plugin(clients, answer, script="", cluster=None, **settings):
    """A plugin that notes what it was given in `runs`, runs `script`, and prints `answer`."""
    (clients.folder / "answer").write_text(answer)
    (plugin := clients.folder / "plugin").write_text(
        f'#!/bin/sh\ncd "{clients.folder}"\nprintf "%s\\n" "$KUBERNETES_EXEC_INFO" >> runs\n'
        f"{script}\ncat answer\n"
    )
    plugin.chmod(0o755)
    usual = {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable"}
    clients.write({"exec": usual | settings}, cluster)


def runs(clients):
    return [json.loads(line) for line in (clients.folder / "runs").read_text().split()]


def test_a_plugin_gets_its_arguments_and_environment(clients, monkeypatch):
    monkeypatch.setenv("PROFILE", "outer")
    monkeypatch.setenv("REGION", "north")
    monkeypatch.setenv("PATH", f"{clients.folder}{os.pathsep}{os.environ['PATH']}")
    script = 'echo "$# $1 $PROFILE $REGION $(cat)" >> given'
    settings = {"args": ["a b;$HOME"], "env": [{"name": "PROFILE", "value": "inner"}]}
    settings |= {"command": "plugin", "apiVersion": BETA, "interactiveMode": None}
    with_plugin(clients, credential(BETA, token="t"), script, **settings)
    assert clients.both_log_in()["authorization"] == "Bearer t"
    assert (clients.folder / "given").read_text() == "1 a b;$HOME inner north \n" * 2
    request = {"kind": "ExecCredential", "apiVersion": BETA, "spec": {"interactive": False}}
    assert runs(clients) == [request] * 2


OWN = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a", "n": None}}


@pytest.mark.parametrize(
    "cluster",
    [
        {},
        {"certificate-authority-data": None, "insecure-skip-tls-verify": True},
        {
            "tls-server-name": "api.test",
            "disable-compression": True,
            "extensions": [{"name": "other", "extension": {"a": "b"}}, OWN],
        },
    ],
)
def test_provide_cluster_info(clients, cluster):
    with_plugin(clients, credential(token="t"), cluster=cluster, provideClusterInfo=True)
    clients.both_log_in()
    theirs, ours = runs(clients)
    assert ours == theirs
    assert ours["spec"]["cluster"]["server"] == clients.server.url


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (issued(ALICE), {"certificate": "alice"}),
        (issued(ALICE, token="t"), {"certificate": "alice", "authorization": "Bearer t"}),
        (credential(token="t", expirationTimestamp=None), {"authorization": "Bearer t"}),
        (f"apiVersion: {V1}\nkind: ExecCredential\nstatus: {{token: t}}", {}),
    ],
    ids=["a certificate", "both", "no expiry", "YAML"],
)
def test_answers(clients, answer, expected):
    with_plugin(clients, answer)
    assert clients.both_log_in().items() >= expected.items()


FAILURES = [
    ("SECRET", {}, "did not print an ExecCredential"),
    (credential(token="SECRET", expirationTimestamp="soon"), {}, "did not print an"),
    (credential(BETA, token="SECRET"), {}, f"answered in {BETA}"),
    (credential(), {}, "must give a token"),
    (credential(token="SECRET", clientKeyData=ALICE.key), {}, "together with its key"),
    (credential(token="SECRET"), {"script": "cat answer; exit 3"}, "failed with exit code 3"),
    ("", {"command": "no-such-plugin", "installHint": "Get\x1b it."}, "not installed\nGet it."),
    ("", {"command": "./answer"}, "cannot be run"),
    (credential(token="t"), {"interactiveMode": "Always"}, "needs a terminal"),
    (credential(token="t"), {"apiVersion": f"{V1}alpha1"}, "apiVersion of exec must be"),
]


@pytest.mark.parametrize(("answer", "settings", "message"), FAILURES, ids=[f[2] for f in FAILURES])
def test_failures(clients, answer, settings, message):
    with_plugin(clients, answer, **settings)
    assert message in clients.both_refuse()


@pytest.mark.parametrize(("mode", "token"), [("IfAvailable", "123456"), ("Never", "")])
def test_a_prompt_is_shown_and_can_be_answered(clients, mode, token):
    script = 'echo "Enter your code" >&2; read code; sed "s/CODE/$code/" answer; exit'
    with_plugin(clients, credential(token="code-CODE"), script, interactiveMode=mode)
    for command in ([clients.program, "get", "--raw=/version"], [BIN / "podplace", "audit"]):
        clients.server.calls.clear()
        keyboard, terminal = pty.openpty()
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, stdin=terminal, text=True, **pipes) as process:
            watchdog = threading.Timer(30, process.kill)
            watchdog.start()
            prompt = process.stderr.readline()
            os.write(keyboard, b"123456\n")
            process.communicate()
            watchdog.cancel()
        os.close(keyboard)
        os.close(terminal)
        assert prompt == "Enter your code\n"
        assert clients.server.calls[0]["authorization"] == f"Bearer code-{token}"
    assert [run["spec"] for run in runs(clients)] == [{"interactive": bool(token)}] * 2


def test_a_plugin_does_not_eat_piped_manifests(clients):
    with_plugin(clients, credential(token="t"), "cat > eaten")
    subprocess.run([BIN / "podplace", "audit"], input=b"kind: Pod", capture_output=True)
    assert (clients.folder / "eaten").read_text() == ""


def test_a_refused_certificate_is_replaced_on_a_new_connection(clients):
    (clients.folder / "next").write_text(issued(BOB))
    with_plugin(clients, issued(ALICE), "cat answer; cp next answer; exit")
    clients.server.replies = [(401, {}, {})]
    succeeded, calls = clients.podplace()
    assert succeeded
    assert [call["certificate"] for call in calls] == ["alice", "bob"]


def test_a_client_key_never_reaches_the_disk_in_the_clear(clients, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    load, seen = ssl.SSLContext.load_cert_chain, []

    def look_and_load(*arguments, **options):
        seen.extend(file.read_text() for file in temporary.rglob("*") if file.is_file())
        load(*arguments, **options)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", look_and_load)
    both = encoded(ALICE.pem + ALICE.key)
    clients.write({"client-certificate-data": both, "client-key-data": both})
    assert clients.both_log_in()["certificate"] == "alice"
    (text,) = seen
    assert text.count("PRIVATE KEY") == text.count("ENCRYPTED PRIVATE KEY") == 2


def test_sigterm_leaves_nothing_in_the_temporary_folder(clients, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    with_plugin(clients, issued(ALICE))
    started = threading.Event()

    def terminate(call):
        started.wait()
        process.terminate()
        process.wait()
        return 200, {}, {}

    clients.server.respond = terminate
    process = subprocess.Popen([BIN / "podplace", "audit"], env=os.environ | {"TMPDIR": temporary})
    started.set()
    assert process.wait(30) == -signal.SIGTERM
    assert clients.server.calls[0]["certificate"] == "alice"
    assert not list(temporary.iterdir())
