"""The legacy OIDC provider, with a stand-in issuer that takes each refresh token once."""

import base64
import json
import time
from urllib.parse import parse_qsl

import pytest
import yaml

from tests.support.stand_ins import ROOT, STRANGER, StandIn, encoded


def jwt(name, seconds):
    claims = json.dumps({"sub": name, "exp": int(time.time()) + seconds}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.{name}"


class Issuer(StandIn):
    def __init__(self, folder):
        super().__init__(folder)
        self.respond, self.issued, self.takes_headers = self._respond, 0, True
        self.lifetime = 3600

    def _respond(self, call):
        if call["path"] == "/.well-known/openid-configuration":
            return 200, {}, {"token_endpoint": f"{self.url}/token"}
        call["body"] = form = dict(parse_qsl(call["body"]))
        if "authorization" in call and not self.takes_headers:
            return 401, {}, {"error": "invalid_client"}
        if form["refresh_token"] != f"SECRET-{self.issued}":
            return 400, {}, {"error": "invalid_grant"}
        self.issued += 1
        tokens = {"id_token": jwt(f"n{self.issued}", self.lifetime), "access_token": "unused"}
        return 200, {}, {**tokens, "refresh_token": f"SECRET-{self.issued}"}


@pytest.fixture
def issuer(tmp_path):
    with Issuer(tmp_path) as issuer:
        yield issuer


def log_in(clients, issuer, **settings):
    config = {
        "idp-issuer-url": issuer.url,
        "idp-certificate-authority-data": encoded(ROOT.pem),
        "client-id": "kube ctl",
        "client-secret": "SECRET/+",
        "id-token": jwt("old", 5),
        "refresh-token": "SECRET-0",
    } | {key.replace("_", "-"): value for key, value in settings.items()}
    clients.write({"auth-provider": {"name": "oidc", "config": config}})
    issuer.issued = 0
    issuer.calls.clear()


def stored(clients):
    return yaml.safe_load(clients.file.read_text())["users"][0]["user"]["auth-provider"]["config"]


def names(result):
    """Of the tokens that the API server got."""
    return [call["authorization"].rpartition(".")[2] for call in result[1]]


def test_a_current_token_is_used_as_it_is(clients, issuer):
    log_in(clients, issuer, id_token=(token := jwt("current", 60)))
    assert clients.both_log_in()["authorization"] == f"Bearer {token}"
    assert not issuer.calls


@pytest.mark.parametrize("takes_headers", [True, False])
def test_a_refresh_asks_and_saves_what_kubectl_does(clients, issuer, takes_headers):
    issuer.takes_headers, outcomes = takes_headers, []
    for client in (clients.kubectl, clients.podplace):
        log_in(clients, issuer)
        assert names(client()) == ["n1"]
        saved = stored(clients)
        assert saved.pop("id-token").endswith(".n1")
        outcomes.append((list(issuer.calls), saved))
    assert outcomes[0] == outcomes[1]


def test_kubectl_and_podplace_can_take_turns(clients, issuer):
    issuer.lifetime = 5  # Too short to be used twice.
    log_in(clients, issuer)
    clients.file.write_text(f"# Mine.\n{clients.file.read_text()}")
    clients.file.chmod(0o600)

    async def job(client):
        assert clients.file.read_text().startswith("# Mine.\n")
        assert clients.file.stat().st_mode & 0o777 == 0o600
        assert names(clients.kubectl()) == ["n2"]
        await client.request("GET", "/version")

    assert names(clients.podplace(job)) == ["n2", "n3"], clients.error
    assert names(clients.kubectl()) == ["n4"]


@pytest.mark.parametrize("authority", [encoded(STRANGER.pem), ""], ids=["another", "none"])
def test_an_untrusted_issuer_gets_no_token(clients, issuer, authority):
    log_in(clients, issuer, idp_certificate_authority_data=authority)
    assert "its certificate is not trusted" in clients.both_refuse()
    assert not issuer.calls


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"refresh_token": "SECRET-used"}, "refused the refresh-token (invalid_grant)"),
        ({"refresh_token": ""}, "there is no refresh-token"),
        ({"id_token": "SECRET"}, "not a JWT"),
        ({"client_id": ""}, "needs client-id"),
    ],
)
def test_failures(clients, issuer, settings, message):
    log_in(clients, issuer, **settings)
    before = clients.file.read_bytes()
    assert message in clients.both_refuse()
    assert clients.file.read_bytes() == before


def test_a_token_that_could_not_be_saved_is_not_used_up(clients, issuer):
    log_in(clients, issuer)
    (lock := clients.folder / "config.lock").touch()
    assert clients.podplace() == (False, [])
    assert f"new tokens cannot be saved: {lock}" in clients.error
    lock.unlink()
    assert names(clients.kubectl()) == ["n1"]
