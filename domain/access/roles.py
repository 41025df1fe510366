"""Roles, who holds them, and whose data each may see."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any


class Role(StrEnum):
    MERCHANT = "merchant"
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


READERS = frozenset(Role)
STAFF = frozenset({Role.VIEWER, Role.OPERATOR, Role.ADMIN})
OPERATORS = frozenset({Role.OPERATOR, Role.ADMIN})
PAYERS = frozenset({Role.MERCHANT, *OPERATORS})
CREDENTIAL_IS_NEW_FOR = timedelta(days=1)
COMMAND_LINE = 0  # stands among operators' ids for whoever ran a command


@dataclass(frozen=True)
class Operator:
    """A signed-in operator. `issued_by` and `issued_at` describe the password or key used."""

    id: int
    name: str
    role: Role
    issued_by: frozenset[int]
    issued_at: datetime
    issuer: str | None = None  # the OpenID Connect provider at which they sign in, if any
    email: str | None = None  # as that provider last gave it

    def possible_users(self, now: datetime) -> frozenset[int]:
        """Who could be acting as them: for its first day, a credential's issuers know it too."""
        is_new = now < self.issued_at + CREDENTIAL_IS_NEW_FOR
        return frozenset({self.id, *(self.issued_by if is_new else ())})


@dataclass(frozen=True)
class Session:
    operator: Operator
    notice: Mapping[str, Any] | None  # left for their next page, which shows it once
    has_totp: bool
    must_enrol: bool  # a second factor is required, and they have none
    is_stepped_up: bool  # they signed in at the provider, or gave a form a code, a moment ago
    needs_role_check: bool  # the provider has not been asked about them for a while

    @property
    def needs_fresh_sign_in(self) -> bool:
        return self.operator.issuer is not None and not self.is_stepped_up


@dataclass(frozen=True)
class KeyHolder:
    """Whom an API key belongs to, and what it may do."""

    key_id: int
    role: Role
    merchant: str | None  # only a merchant's key has one
    per_second: int
    operator: Operator | None = None

    def may_see(self, merchant: str | None) -> bool:
        return self.merchant is None or self.merchant == merchant
