"""How people sign in to the console."""

from datetime import timedelta
from typing import Annotated

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    model_validator,
)
from pydantic_settings import NoDecode

from domain.access.oidc import is_private_channel
from domain.access.roles import Role
from domain.text.lists import as_list
from settings.fields import Duration, Prefix, Section


def _https(url: str) -> str:
    if not is_private_channel(url):
        raise ValueError("give an https:// address")
    return url


def _bare_issuer(url: str) -> str:
    """Providers show the discovery document's address more often than the issuer."""
    return url.rstrip("/").removesuffix("/.well-known/openid-configuration")


_Words = Annotated[list[Prefix], NoDecode, BeforeValidator(as_list)]


class Oidc(Section):
    issuer: Annotated[str, AfterValidator(_https), AfterValidator(_bare_issuer)]
    client_id: Prefix
    client_secret: SecretStr | None = None
    name: str = "single sign-on"
    redirect_uri: Annotated[str, AfterValidator(_https)] | None = None
    scopes: _Words = ["email", "profile"]
    roles_claim: Prefix = "groups"
    admins: _Words = []  # the values of that claim that grant each role
    operators: _Words = []
    viewers: _Words = []

    @property
    def granted_by(self) -> dict[Role, list[str]]:
        return {Role.ADMIN: self.admins, Role.OPERATOR: self.operators, Role.VIEWER: self.viewers}

    @model_validator(mode="after")
    def _grants_a_role(self) -> "Oidc":
        if not any(self.granted_by.values()):
            raise ValueError("give admins, operators or viewers, or nobody can sign in")
        return self


class SignIn(Section):
    allow_passwords: bool = True
    require_totp: bool = False
    step_up_lasts: Annotated[Duration, Field(ge=timedelta(minutes=1), le=timedelta(hours=1))] = (
        timedelta(minutes=10)
    )
    oidc: Oidc | None = None

    def accepts(self, issuer: str | None) -> bool:
        """Whether this provider's people may come in or, with None, those with passwords."""
        return bool(self.oidc and self.oidc.issuer == issuer) if issuer else self.allow_passwords

    @model_validator(mode="after")
    def _has_a_way_in(self) -> "SignIn":
        if not (self.allow_passwords or self.oidc):
            raise ValueError("allow_passwords = false needs [sign_in.oidc]")
        return self
