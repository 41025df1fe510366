"""Which ID tokens are believed, and the settings of a provider."""

import time
from base64 import urlsafe_b64encode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey

from domain.access.oidc import Authorization
from domain.errors import BadInputError, RefusedError
from providers.oidc import Client, Metadata, discover
from settings.loading import Locations, load

KEY, ANOTHER = (ECKey.generate_key("P-256", {"kid": "one"}) for _ in range(2))
ISSUER = "https://id.example"


def token(key=KEY, alg="ES256", **changed):
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": "us", "sub": "ann", "nonce": "n", "iat": now, "exp": now + 60}
    stated = {name: value for name, value in (claims | changed).items() if value is not None}
    return jwt.encode({"alg": alg, "kid": "one"}, stated, key)


def test_a_token_must_be_the_issuers_for_us_and_for_this_sign_in():
    client, keys = Client(Metadata(ISSUER, "", "", ""), "us", None), KeySet([KEY])
    assert client.verified(token(aud=["us", "them"], azp="us"), keys, "n")["sub"] == "ann"
    unsigned = urlsafe_b64encode(b'{"alg":"none" }').decode() + f".{token().split('.')[1]}."
    for bad in (
        *(token(**{claim: None}) for claim in ("iss", "aud", "sub", "nonce", "exp", "iat")),
        *(token(**{claim: "other"}) for claim in ("iss", "aud", "azp", "nonce")),
        *(token(sub=subject) for subject in ("", "a\0", 7)),
        token(exp=int(time.time()) - 61),
        token(ANOTHER),
        token(OctKey.import_key("the client's own secret"), "HS256"),
        unsigned,
        "not a token",
    ):
        with pytest.raises(RefusedError, match="not valid"):
            client.verified(bad, keys, "n")


async def test_a_claim_that_the_token_lacks_is_read_from_userinfo_of_the_same_subject():
    answers, forms = {}, []

    async def answer(request):
        forms.append(dict(await request.post()))
        return web.json_response(answers[request.match_info["path"].rpartition("/")[2]])

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    async with Server(app) as server:
        url = str(server.make_url("")).rstrip("/")
        paths = "authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"
        metadata = {"issuer": url, "token_endpoint_auth_methods_supported": ["client_secret_post"]}
        metadata |= {path: f"{url}/{path}" for path in paths}
        answers |= {
            "openid-configuration": metadata,
            "token_endpoint": {"id_token": token(iss=url), "access_token": "t"},
            "jwks_uri": KeySet([KEY]).as_dict(),
            "userinfo_endpoint": {"sub": "ann", "groups": ["finance"], "auth_time": 1},
        }
        client, request = await discover(url, "us", "secret"), Authorization("", "n", "v")
        claims = await client.redeem(request, "code", "groups")
        assert (claims["groups"], claims["auth_time"]) == (["finance"], None)
        assert forms[1]["client_secret"] == "secret"
        answers["userinfo_endpoint"]["sub"] = "bob"
        with pytest.raises(RefusedError, match="someone else"):
            await client.redeem(request, "code", "groups")
        for wrong, why in (({"issuer": ISSUER}, "its issuer"), ({"jwks_uri": "file:x"}, "HTTPS")):
            answers["openid-configuration"] = metadata | wrong
            with pytest.raises(RefusedError, match=why):
                await discover(url, "us", None)


def test_the_secret_can_come_from_the_environment(tmp_path, monkeypatch):
    (path := tmp_path / "tallygate.toml").write_text(
        f'[sign_in.oidc]\nissuer = "{ISSUER}/"\nclient_id = "us"'
    )
    with pytest.raises(BadInputError, match="nobody can sign in"):
        load(Locations(path, tmp_path))
    monkeypatch.setenv("TALLYGATE_SIGN_IN__OIDC__CLIENT_SECRET", "1234")
    monkeypatch.setenv("TALLYGATE_SIGN_IN__OIDC__ADMINS", "Money Admins,/finance")
    given = load(Locations(path, tmp_path)).sign_in.oidc
    assert (given.issuer, given.client_secret.get_secret_value()) == (ISSUER, "1234")
    assert given.admins == ["Money Admins", "/finance"]
