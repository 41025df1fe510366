"""What one operator has asked for, and a second must agree to."""

from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from asyncpg import Record
from msgspec import json, to_builtins

from db.keyring import Keyring
from db.pool import Db, stream
from domain.bank import BankAccount
from domain.errors import BrokenSealError, MissingKeyError

BANK_ACCOUNT = "bank_account"
_LISTED = "id, action, merchant, detail, requested_by, requested_at, approved_by"
_LASTS = timedelta(days=3)
# A later request about the same thing replaces an earlier one.
_IS_OPEN = """approved_by IS NULL AND requested_at > now() - $1::interval AND NOT EXISTS (
    SELECT FROM approvals later WHERE later.id > a.id AND later.merchant = a.merchant
       AND later.detail -> 'settlement' IS NOT DISTINCT FROM a.detail -> 'settlement'
)"""


async def add(
    db: Db, action: str, merchant: str, detail: Mapping[str, object], person: str
) -> Record:
    (row,) = await db.fetch(
        f"""INSERT INTO approvals (action, merchant, detail, requested_by) VALUES ($1, $2, $3, $4)
            RETURNING {_LISTED}""",
        action,
        merchant,
        detail,
        person,
    )
    return row


async def lock_open(db: Db, approval_id: int) -> Record | None:
    query = f"SELECT {_LISTED} FROM approvals a WHERE id = $2 AND {_IS_OPEN} FOR NO KEY UPDATE"
    return await db.fetchrow(query, _LASTS, approval_id)


async def grant(db: Db, approval_id: int, person: str) -> None:
    query = "UPDATE approvals SET approved_by = $2, approved_at = now() WHERE id = $1"
    await db.execute(query, approval_id, person)


async def waiting(
    db: Db, keyring: Keyring, after: int | None, limit: int | None
) -> AsyncIterator[dict[str, Any]]:
    query = f"SELECT {_LISTED} FROM approvals a WHERE {_IS_OPEN} AND id > $2 ORDER BY id LIMIT $3"
    async for request in stream(db, query, _LASTS, after or 0, limit):
        yield await in_full(db, keyring, request)


def ending_of(account: BankAccount) -> dict[str, str]:
    """All of an account that is stored in plain, in its request's detail and in the trail."""
    numbers = {"iban": account.iban, "number": account.number}
    return {name: f"…{number[-4:]}" for name, number in numbers.items() if number}


def _label(approval_id: int, merchant: str) -> str:
    return f"bank account in request {approval_id} for {merchant}"


async def seal_account(
    db: Db, keyring: Keyring, approval_id: int, merchant: str, account: BankAccount
) -> None:
    sealed = await keyring.seal(db, _label(approval_id, merchant), json.encode(account))
    query = "UPDATE approvals SET account = $2, detail = $3 WHERE id = $1"
    await db.execute(query, approval_id, sealed, ending_of(account))


async def account_in(db: Db, keyring: Keyring, approval_id: int, merchant: str) -> BankAccount:
    sealed = await db.fetchval("SELECT account FROM approvals WHERE id = $1", approval_id)
    opened = await keyring.open(db, _label(approval_id, merchant), sealed or b"")
    return json.decode(opened, type=BankAccount)


async def in_full(db: Db, keyring: Keyring, request: dict[str, Any]) -> dict[str, Any]:
    """With the whole of its bank account, if it has one: that is what an approver agrees to."""
    if request["action"] != BANK_ACCOUNT:
        return request
    account = await account_in(db, keyring, request["id"], request["merchant"])
    return {**request, "detail": to_builtins(account)}


async def with_holders(
    db: Db, keyring: Keyring, trail: AsyncIterator[dict[str, Any]]
) -> AsyncIterator[dict[str, Any]]:
    """Where the key is at hand, add whose each account is. Its number stays an ending."""
    async for entry in trail:
        if entry["action"].startswith(BANK_ACCOUNT):
            said = entry["detail"]
            with suppress(MissingKeyError, BrokenSealError):
                account = await account_in(db, keyring, said["request"], said["merchant"])
                entry["detail"] = to_builtins(account) | said
        yield entry
