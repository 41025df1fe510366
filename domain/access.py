"""Roles, and whose data each may see."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    MERCHANT = "merchant"
    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMIN = "admin"


READERS = frozenset(Role)
STAFF = frozenset({Role.VIEWER, Role.OPERATOR, Role.ADMIN})
OPERATORS = frozenset({Role.OPERATOR, Role.ADMIN})
PAYERS = frozenset({Role.MERCHANT, *OPERATORS})


@dataclass(frozen=True)
class Holder:
    """Of an API key."""

    key_id: int
    role: Role
    merchant: str | None  # only a merchant's key has one
    per_second: int

    def may_see(self, merchant: str | None) -> bool:
        return self.merchant is None or self.merchant == merchant
