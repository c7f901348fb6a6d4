"""Single sign-on on loopback: at oidc-provider-mock, and at a small provider that can misbehave."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from operator import attrgetter, itemgetter
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from authlib.oauth2 import OAuth2Request
from joserfc import jwt
from joserfc.jwk import ECKey

from tests.servers import csrf_of
from truing.errors import InputError
from truing.web.options import OpenId

KEY, OTHER_KEY = (ECKey.generate_key("P-256", {"kid": "k"}) for _ in range(2))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        if address.path == "/authorize":
            provider.asked = asked = dict(parse_qsl(address.query))
            back = urlencode({"code": "c", "state": asked["state"]})
            self.reply(302, {}, location=f"{asked['redirect_uri']}?{back}")
        elif address.path == "/me":
            self.reply(200, {"sub": "1"} | provider.userinfo)
        elif address.path == "/keys":
            self.reply(200, {"keys": [KEY.as_dict(private=False)]})
        else:
            metadata = {
                "issuer": provider.url,
                "authorization_endpoint": f"{provider.url}/authorize",
                "token_endpoint": f"{provider.url}/token",
                "userinfo_endpoint": f"{provider.url}/me",
                "jwks_uri": f"{provider.url}/keys",
                "id_token_signing_alg_values_supported": ["ES256"],
            }
            self.reply(200, metadata)

    def do_POST(self):
        provider, now = self.server, int(time.time())
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        assert proof.decode().rstrip("=") == provider.asked["code_challenge"]
        assert base64.b64decode(self.headers["authorization"].split()[1]) == b"truing:secret"
        claims = {"iss": provider.url, "aud": "truing", "sub": "1", "iat": now, "exp": now + 60}
        claims |= {"nonce": provider.asked["nonce"], "email": "User-1@example.com"}
        claims |= {"email_verified": True} | provider.claims
        token = {"access_token": "a", "token_type": "Bearer"}
        if provider.key is None:
            return self.reply(200, token | {"userinfo": claims})
        signed = jwt.encode({"alg": "ES256", "kid": "k"}, claims, provider.key)
        return self.reply(200, token | {"id_token": signed})

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in ({"content-type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with HTTPServer(("127.0.0.1", 0), Handler) as provider:
        provider.url = f"http://127.0.0.1:{provider.server_port}"
        provider.claims, provider.userinfo, provider.key = {}, {}, KEY
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        yield provider
        provider.shutdown()


@pytest.fixture
def server(serve, open_ledger, provider):
    openid = OpenId(issuer=provider.url, client_id="truing", client_secret="secret")
    server = serve(open_ledger(), openid=openid)
    server.ledger.accounts.add("user-1@example.com", "auditor", by="test")
    return server


def admitted(server):
    client = server.stranger()
    response = client.get("/sign-in/openid?next=/account", follow_redirects=True)
    assert response.status_code == (200 if response.url.path == "/account" else 400)
    return client.get("/account").status_code == 200


def test_a_browser_signs_in_through_the_provider(server, browser):
    page = server.blank_page(browser)
    page.goto("/account")
    page.get_by_role("link", name="Use single sign-on").click()
    page.wait_for_url("**/account")
    assert (page.inner_text("h1"), page.problems) == ("user-1@example.com", [])


def test_only_a_sound_token_for_a_known_person_is_accepted(server, provider):
    assert admitted(server)
    for provider.claims in [
        {"aud": "another"},
        {"aud": "another", "azp": "truing"},
        {"iss": "https://another.example"},
        {"nonce": "another"},
        {"exp": 1},
        {"email_verified": False},
        {"email_verified": None},
        {"email": None},
        {"email": "user-2@example.com"},
        {"sub": "2"},
    ]:
        assert not admitted(server), provider.claims
    provider.claims = {}
    for provider.key in (OTHER_KEY, None):
        assert not admitted(server)


def test_userinfo_counts_only_for_the_same_person_and_the_same_address(server, provider):
    verified = {"email": "user-1@example.com", "email_verified": True}
    provider.claims = {"email_verified": None}
    for provider.userinfo in [
        verified | {"sub": "2"},
        verified | {"email": "user-2@example.com"},
        {"email_verified": True},
    ]:
        assert not admitted(server), provider.userinfo
    provider.userinfo = verified
    assert admitted(server)


def test_entra_is_given_advice_that_works_and_the_log_has_the_cause(server, provider, caplog):
    provider.claims = {"email_verified": None}
    page = server.stranger().get("/sign-in/openid", follow_redirects=True).text
    assert "<code>xms_edov</code>" in page
    assert "Claims sent: ['aud', 'email'" in caplog.text
    provider.claims = {"email_verified": None, "xms_edov": False}
    assert not admitted(server)
    provider.claims = {"email_verified": None, "xms_edov": True}
    assert admitted(server)


def test_an_invitation_leads_to_the_provider_and_sets_no_password(server, cheap_hashes):
    client, link = server.stranger(), server.link("user-1@example.com")
    page = client.get(link)
    assert 'href="/sign-in/openid"' in page.text
    assert 'type="password"' not in page.text
    form = {"csrf": csrf_of(page), "password": "four unrelated words"}
    assert client.post(link, data=form).status_code == 400
    assert client.get("/account").status_code == 401
    form["csrf"] = csrf_of(client.get("/sign-in/openid?next=/account", follow_redirects=True))
    assert client.post("/account", data=form).status_code == 400
    assert server.ledger.accounts.user("user-1@example.com").access == "single sign-on"


def adapt_to_our_authlib(monkeypatch):
    """Give oidc-provider-mock 0.3 the hooks that it uses and that Authlib 1.10 has renamed."""
    from oidc_provider_mock._app import OpenIDCode

    for name in ("redirect_uri", "data"):
        moved = property(attrgetter(f"payload.{name}"))
        monkeypatch.setattr(OAuth2Request, name, moved, raising=False)
    hooks = {
        "get_client_claims": lambda config: {"iss": config["iss"]},
        "get_client_algorithm": itemgetter("alg"),
        "resolve_client_private_key": itemgetter("key"),
    }
    for name, read in hooks.items():
        monkeypatch.setattr(
            OpenIDCode, name, lambda self, client, read=read: read(self.get_jwt_config(None))
        )


@pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")
@pytest.mark.parametrize("only_at_userinfo", [False, True])
def test_signing_in_at_a_provider_that_others_wrote(
    serve, open_ledger, monkeypatch, only_at_userinfo
):
    import oidc_provider_mock as mock
    from werkzeug.serving import make_server

    adapt_to_our_authlib(monkeypatch)
    if only_at_userinfo:  # it has no setting for this, so its ID token is cut down to `sub`
        code = "oidc_provider_mock._app.OpenIDCode.generate_user_info"
        monkeypatch.setattr(code, lambda self, user, scope: {"sub": user.sub})
    person = mock.User(sub="7", claims={"email": "User-1@example.com", "email_verified": True})
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    provider = make_server("127.0.0.1", 0, mock.app(require_nonce=True, user_claims=[person]))
    threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
    try:
        issuer = f"http://127.0.0.1:{provider.server_port}"
        server = serve(
            open_ledger(), openid=OpenId(issuer=issuer, client_id="t", client_secret="s")
        )
        server.ledger.accounts.add("user-1@example.com", "auditor", by="test")
        client = server.stranger()
        there = client.get("/sign-in/openid?next=/account").headers["location"]
        back = client.post(there, data={"sub": "7"}, follow_redirects=True)
        assert "<h1>user-1@example.com</h1>" in back.text
    finally:
        provider.shutdown()


def test_an_answer_meant_for_another_browser_is_refused(server):
    first, second = server.stranger(), server.stranger()
    callback = first.get(first.get("/sign-in/openid").headers["location"]).headers["location"]
    assert second.get(callback).status_code == 400
    assert first.get(callback).status_code == 303
    assert first.get(callback).status_code == 400


def test_a_provider_that_is_down_gives_a_message(server, provider):
    provider.shutdown()
    provider.server_close()
    assert "did not succeed" in server.stranger().get("/sign-in/openid").text


def test_a_remote_provider_needs_tls():
    with pytest.raises(InputError, match="https"):
        OpenId(issuer="http://id.example", client_id="a", client_secret="b")
