"""The rule of two operators: when two sign-ins count as two people."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from domain.access.roles import COMMAND_LINE, CREDENTIAL_IS_NEW_FOR, Operator
from domain.errors import BadInputError


class Action(StrEnum):
    BANK_ACCOUNT = "bank_account"
    RELEASE = "payout_release"
    FAILURE = "payout_failure"
    JOURNAL = "manual_journal"


class ApprovalState(StrEnum):
    WAITING = "waiting"
    APPROVED = "approved"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    VOID = "void"  # its first operator was disabled, or the key that made it was revoked
    REPLACED = "replaced"
    LAPSED = "lapsed"


@dataclass(frozen=True)
class Caller:
    """Whoever asks or decides. Without `operator`, the name is only a login or a key's number."""

    name: str
    operator: Operator | None = None
    key_id: int | None = None

    @classmethod
    def of(cls, operator: Operator) -> "Caller":
        return cls(operator.name, operator)


def check_not_issued_by_command_line(operator: Operator, now: datetime) -> None:
    """Whoever made a request at the command line could also hold a credential just issued there."""
    if COMMAND_LINE in operator.possible_users(now):
        raise _too_new(operator, "at the command line, where this was asked for,")


def check_two_people(
    first: Operator,
    second: Operator,
    now: datetime,
    set_up_until: datetime | None,
    admins_at_provider: Collection[int] = (),
) -> None:
    """Refuse two sign-ins that one person could hold.

    A new credential from the command line could be held by the other operator. The first operators
    can come from nowhere else, so those issued by `set_up_until` are accepted all the same.
    `admins_at_provider` are those who issued either credential, and sign in at a provider.
    """
    if first.id == second.id:
        raise BadInputError(
            f"{second.name} asked for this, so a second operator must approve it",
            code="same_operator",
        )
    if first.issuer != second.issuer:
        raise BadInputError(
            f"{first.name} and {second.name} sign in in different ways, so they could be one "
            "person. Both must have passwords, or both sign in at the same provider",
            code="same_operator",
        )
    if first.email and first.email == second.email:
        raise BadInputError(
            f"{first.name} and {second.name} have the same email address at the provider, so they "
            "could be one person. Somebody else must approve it",
            code="same_operator",
        )
    for one, other in ((second, first), (first, second)):
        users = one.possible_users(now)
        if other.id in users:
            raise _too_new(one, f"by {other.name}")
        if other.issuer is None and not users.isdisjoint(admins_at_provider):
            raise _too_new(one, f"by an admin at the provider, who could also be {other.name},")
        if COMMAND_LINE in users and not (set_up_until and one.issued_at <= set_up_until):
            raise _too_new(one, "at the command line")
    if (first.possible_users(now) & second.possible_users(now)) - {COMMAND_LINE}:
        earlier, later = sorted((first, second), key=lambda each: each.issued_at)
        raise _too_new(earlier, f"by the same admin as that of {later.name}")


def end_of_set_up(
    first_operator_at: datetime, replaced_at: datetime | None, now: datetime
) -> datetime | None:
    """The `set_up_until` of `check_two_people`: a day after the first operator was added.

    For a request that replaces a bank account it is `replaced_at`, when that account was approved.
    Once the first day is over there is none.
    """
    day_ends = first_operator_at + CREDENTIAL_IS_NEW_FOR
    return (replaced_at or day_ends) if now < day_ends else None


def _too_new(operator: Operator, issued: str) -> BadInputError:
    return BadInputError(
        f"the password or key of {operator.name} was issued {issued} within the last day, so it "
        f"counts for this request only from {operator.issued_at + CREDENTIAL_IS_NEW_FOR:%F %R} UTC",
        code="new_credential",
    )
