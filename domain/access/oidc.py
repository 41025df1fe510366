"""What an OpenID Connect provider's claims say of a person: who they are, and their role."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from domain.access.operators import checked_name
from domain.access.roles import Role
from domain.errors import BadInputError, RefusedError

FLOW_LASTS = timedelta(minutes=15)
SESSION_TRUSTS_ROLE_FOR = timedelta(hours=1)
KEY_TRUSTS_ROLE_FOR = timedelta(days=1)
CLOCK_SKEW = timedelta(minutes=1)
Claims = Mapping[str, Any]


@dataclass(frozen=True)
class Authorization:
    """One request for a code. Its nonce and verifier are needed again to redeem that code."""

    redirect_uri: str
    nonce: str
    verifier: str


@dataclass(frozen=True)
class Identity:
    """A person is an issuer's subject. Names and addresses change hands, so they only label one."""

    issuer: str
    subject: str
    name: str
    email: str | None
    role: Role | None
    authenticated_at: datetime | None


def is_private_channel(url: str) -> bool:
    """Whether it is HTTPS, or stays on this machine."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    return is_local or (parts.scheme == "https" and bool(parts.hostname))


def refusal(error: str, description: str) -> RefusedError:
    said = ": ".join(filter(None, (error, description))).replace("\0", "") or "no reason given"
    return RefusedError(f"the provider refused the sign-in ({said[:300]})")


def claim_at(claims: Claims, path: str) -> object:
    """A dot leads into an object, unless it is part of a claim's own name, as in a URL."""
    if path in claims:
        return claims[path]
    for name, inner in claims.items():
        if path.startswith(f"{name}.") and isinstance(inner, Mapping):
            return claim_at(inner, path.removeprefix(f"{name}."))
    return None


def role_in(claims: Claims, path: str, granted_by: Mapping[Role, Collection[str]]) -> Role | None:
    """The highest role that any value of the claim grants."""
    found = claim_at(claims, path)
    if found is None and claim_at(claims, f"_claim_names.{path}"):
        raise BadInputError(
            f"the provider left `{path}` out, as it does for someone who is in too many groups. "
            "Have it send only this application's groups, or its roles"
        )
    values = _texts(found)
    if path == "email":
        # Some providers let people type any address.
        values = [value.lower() for value in values if _has_verified_email(claims)]
        granted_by = {role: [each.lower() for each in named] for role, named in granted_by.items()}
    held = [role for role, named in granted_by.items() if any(v in named for v in values)]
    return max(held, key=list(Role).index, default=None)


def why_no_role(claims: Claims, path: str) -> str:
    """What the provider's admin needs to know. The values are the person's own."""
    if (found := claim_at(claims, path)) is None:
        return f"the provider sent no claim `{path}`"
    if path == "email" and not _has_verified_email(claims):
        return "the provider has not verified that address"
    if not (values := ", ".join(_texts(found)).replace("\0", "")):
        return f"the provider's claim `{path}` names nothing"
    return f"the provider's claim `{path}` has only {values[:300]}"


def _texts(claim: object) -> list[str]:
    return [v for v in (claim if isinstance(claim, list) else [claim]) if isinstance(v, str)]


def _has_verified_email(claims: Claims) -> bool:
    return claims.get("email_verified") in (True, "true")


def name_in(claims: Claims) -> str:
    for claim in ("email", "preferred_username", "name", "sub"):
        if isinstance(value := claims.get(claim), str):
            with suppress(BadInputError):
                return checked_name(value[:70])  # which leaves room for a number after it
    return "unnamed"


def email_in(claims: Claims) -> str | None:
    """Verified or not: it is only ever a reason to refuse an approval."""
    stated = claims.get("email")
    if not isinstance(stated, str) or not stated.isprintable():
        return None
    return stated.strip().lower()[:320] or None


def auth_time_in(claims: Claims, now: datetime) -> datetime | None:
    """When the person last proved who they are. A time in the future proves nothing."""
    stated = claims.get("auth_time")
    if not isinstance(stated, int | float) or not 0 < stated <= (now + CLOCK_SKEW).timestamp():
        return None
    return min(datetime.fromtimestamp(stated, UTC), now)


def check_fresh(identity: Identity, now: datetime, lasts: timedelta) -> None:
    if identity.authenticated_at is None:
        raise BadInputError(
            "the provider did not say when you signed in, so nothing was done. "
            "Its admin must add the claim `auth_time` to ID tokens"
        )
    if identity.authenticated_at <= now - lasts:
        raise BadInputError(
            "the provider did not have you sign in again, so nothing was done. "
            "Sign out there, and try again"
        )
