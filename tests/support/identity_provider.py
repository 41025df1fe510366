"""oidc-provider-mock, which is built on Authlib's server, on a loopback port."""

import re
import threading
import time
from contextlib import contextmanager

import flask
import oidc_provider_mock
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from oidc_provider_mock._storage import AuthorizationCode
from werkzeug.serving import make_server
from yarl import URL

from tests.support.site import section

ROLES = {"admins": ["money-admins"], "operators": ["finance"], "viewers": ["staff"]}


class IdentityProvider:
    """The mock does not check PKCE, and has no sessions that could age. Both are added here."""

    def __init__(self):
        self.signed_in_ago = 0  # seconds; with None, `auth_time` is 0, which says nothing
        self.asked = {}  # the query of the last authorization request
        self.app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        self.app.before_request(self._check_pkce)
        self.app.after_request(self._drop_outside_stylesheet)

    def _check_pkce(self):
        request = flask.request
        if request.path == "/oauth2/authorize":
            self.asked = request.args.to_dict()
        elif request.path == "/oauth2/token":
            challenge = create_s256_code_challenge(request.form["code_verifier"])
            sent = self.asked["code_challenge"], self.asked["code_challenge_method"]
            if sent != (challenge, "S256"):
                return {"error": "invalid_grant"}, 400
        return None

    def _drop_outside_stylesheet(self, response):
        if response.mimetype == "text/html":
            page = re.sub(
                r"<link[^>]*>", '<link rel="icon" href="data:,">', response.get_data(as_text=True)
            )
            response.set_data(page)
        return response

    def auth_time(self):
        return 0 if self.signed_in_ago is None else int(time.time()) - self.signed_in_ago

    def knows(self, subject, *groups, **claims):
        claims = {"email": f"{subject}@example.com", "groups": groups, **claims}
        assert self.app.test_client().put(f"/users/{subject}", json=claims).status_code == 204

    def settings_for(self, site, **changed):
        uris = {"redirect_uris": [f"{site.url}/console/oidc/callback"]}
        client = self.app.test_client().post("/oauth2/clients", json=uris).json
        given = {name: client[name] for name in ("client_id", "client_secret")}
        return section("sign_in.oidc", **{"issuer": self.url, **given, **ROLES, **changed})

    def authorize(self, address, subject):
        """The console's address to which the provider sends back someone who signs in."""
        form = {"sub": subject} if subject else {"action": "deny"}
        answer = self.app.test_client().post(URL(address).raw_path_qs, self.url, data=form)
        # The mock leaves the state out of a refusal, where OAuth requires it.
        return URL(answer.location).update_query(state=self.asked["state"]).raw_path_qs


@contextmanager
def run_identity_provider(monkeypatch):
    provider = IdentityProvider()
    monkeypatch.setattr(AuthorizationCode, "get_auth_time", lambda _: provider.auth_time())
    server = make_server("127.0.0.1", 0, provider.app, threaded=True)
    # Another site than the console's 127.0.0.1, as far as a browser's cookies go.
    provider.url = f"http://localhost:{server.server_port}"
    thread = threading.Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield provider
    finally:
        server.shutdown()
        thread.join()
        server.server_close()
