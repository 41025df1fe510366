"""A client of an OpenID Connect provider: discovery, and the code flow with PKCE.

Nothing is cached. Sign-ins are rare, and a provider's new signing key then works at once.
"""

from base64 import b64encode, urlsafe_b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, TypeVar
from urllib.parse import quote

import aiohttp
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from msgspec import MsgspecError, Struct, json
from yarl import URL

from domain.access.oidc import (
    CLOCK_SKEW,
    Authorization,
    Claims,
    claim_at,
    is_private_channel,
    refusal,
)
from domain.errors import RefusedError

T = TypeVar("T")
_TIMEOUT = aiohttp.ClientTimeout(total=10)
_MAX_ANSWER_BYTES = 1 << 20
# Public keys only: with HMAC, whoever has the client's secret could sign in as anyone.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_ASK_FOR_AUTH_TIME = '{"id_token":{"auth_time":{"essential":true}}}'


class Metadata(Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: list[str] = []


class _Tokens(Struct):
    id_token: str
    access_token: str = ""


class _Refusal(Struct):
    error: str
    error_description: str = ""


@dataclass(frozen=True)
class Client:
    """Every failure is a RefusedError, whose message is for the person who is signing in."""

    provider: Metadata
    client_id: str
    secret: str | None

    def authorization_url(
        self, request: Authorization, state: str, scopes: list[str], max_age: int | None
    ) -> str:
        challenge = urlsafe_b64encode(sha256(request.verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": request.redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *scopes])),
            "state": state,
            "nonce": request.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
            "claims": _ASK_FOR_AUTH_TIME,
        }
        if max_age is not None:
            query["max_age"] = str(max_age)
        return str(URL(self.provider.authorization_endpoint).update_query(query))

    async def redeem(self, request: Authorization, code: str, needed_claim: str) -> Claims:
        """The ID token's claims. If they lack `needed_claim`, those of UserInfo are added."""
        tokens = await self._exchange(request, code)
        claims = self.verified(tokens.id_token, await self.keys(), request.nonce)
        if claim_at(claims, needed_claim) is not None or not self.provider.userinfo_endpoint:
            return claims
        bearer = {"Authorization": f"Bearer {tokens.access_token}"}
        more = await _call(self.provider.userinfo_endpoint, dict[str, Any], bearer)
        if more.get("sub") != claims["sub"]:
            raise RefusedError("the provider's UserInfo is about someone else than its ID token")
        return {**more, **claims, "auth_time": claims.get("auth_time")}

    async def _exchange(self, request: Authorization, code: str) -> _Tokens:
        headers, methods = {}, self.provider.token_endpoint_auth_methods_supported
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": request.redirect_uri,
            "code_verifier": request.verifier,
        }
        if self.secret is None:
            form["client_id"] = self.client_id
        elif "client_secret_post" in methods and "client_secret_basic" not in methods:
            form |= {"client_id": self.client_id, "client_secret": self.secret}
        else:
            pair = f"{quote(self.client_id, safe='')}:{quote(self.secret, safe='')}"
            headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
        return await _call(self.provider.token_endpoint, _Tokens, headers, form)

    async def keys(self) -> KeySet:
        published: Any = await _call(self.provider.jwks_uri, dict[str, Any])
        try:
            return KeySet.import_key_set(published)
        except (JoseError, KeyError, TypeError, ValueError):
            raise RefusedError(f"{self.provider.jwks_uri} has no usable signing keys") from None

    def verified(self, id_token: str, keys: KeySet, nonce: str) -> Claims:
        expected = jwt.JWTClaimsRegistry(
            leeway=CLOCK_SKEW.seconds,
            iss={"essential": True, "value": self.provider.issuer},
            aud={"essential": True, "value": self.client_id},
            azp={"value": self.client_id},
            nonce={"essential": True, "value": nonce},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        try:
            claims = jwt.decode(id_token, keys, registry=registry).claims
            expected.validate(claims)
        except (JoseError, ValueError) as error:
            raise RefusedError(f"the provider's ID token is not valid: {error}") from None
        if len(claims["sub"]) > 255 or not claims["sub"].isprintable():
            raise RefusedError("the provider's ID token is not valid: its subject is malformed")
        return claims


async def discover(issuer: str, client_id: str, secret: str | None) -> Client:
    provider = await _call(f"{issuer}/.well-known/openid-configuration", Metadata)
    if provider.issuer.rstrip("/") != issuer:
        raise RefusedError(f"the provider at {issuer} says that its issuer is {provider.issuer}")
    endpoints = provider.authorization_endpoint, provider.token_endpoint, provider.jwks_uri
    for endpoint in (*endpoints, provider.userinfo_endpoint or issuer):
        if not is_private_channel(endpoint):
            raise RefusedError(f"the provider's endpoint {endpoint} does not use HTTPS")
    return Client(provider, client_id, secret)


async def _call(
    url: str,
    shape: type[T],
    headers: dict[str, str] | None = None,
    form: dict[str, str] | None = None,
) -> T:
    body = bytearray()
    try:
        async with aiohttp.request(
            "POST" if form else "GET",
            url,
            headers={"Accept": "application/json", **(headers or {})},
            data=form,
            allow_redirects=False,
            timeout=_TIMEOUT,
        ) as response:
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_ANSWER_BYTES:
                    raise RefusedError(f"the answer of {url} is over 1 MB")
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        why = str(error) or "it did not answer in time"
        raise RefusedError(f"the provider cannot be reached at {url}: {why}") from None
    try:
        if response.status == 200:
            return json.decode(body, type=shape)
        said = json.decode(body, type=_Refusal)
    except (MsgspecError, ValueError, RecursionError):
        raise RefusedError(
            f"{url} answered {response.status}, and not as an OpenID Connect provider does"
        ) from None
    raise refusal(said.error, said.error_description)
