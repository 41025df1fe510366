"""What one operator has asked for, and a second must agree to."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from asyncpg import Record
from msgspec import json, to_builtins

from db.access.keyring import Keyring
from db.postgres.pool import Db, RowStream, fetch_dicts, fetch_one, fetch_value, stream
from domain.access.roles import Operator
from domain.bank.messages import BankAccount
from domain.errors import BrokenSealError, MissingKeyError, NotFoundError
from domain.settlement.approvals import Action, ApprovalState, Caller

LASTS = timedelta(days=3)
# A later request about the same thing replaces an earlier one. A restore can reuse ids, so the
# version also depends on when the request was made.
REQUESTS = f"""(
    SELECT id, action, merchant, detail, requested_by, requested_at, approved_by, payee_approval,
           (SELECT name FROM operators o WHERE o.id = first_operator) AS first_operator,
           left(md5(id || ' ' || extract(epoch FROM requested_at)), 12) AS version,
           CASE WHEN approved_by IS NOT NULL THEN 'approved'
                WHEN ended_as IS NOT NULL THEN ended_as
                WHEN EXISTS (
                    SELECT FROM approvals b WHERE b.id > a.id AND b.merchant = a.merchant
                       AND '{Action.JOURNAL}' NOT IN (a.action, b.action)
                       AND b.detail -> 'settlement' IS NOT DISTINCT FROM a.detail -> 'settlement'
                ) THEN 'replaced'
                WHEN requested_at <= now() - $1::interval THEN 'lapsed'
                ELSE 'waiting' END AS state
    FROM approvals a
) requests"""


async def add(
    db: Db, action: Action, merchant: str, detail: Mapping[str, object], caller: Caller
) -> int:
    approval_id: int = await db.fetchval(
        """INSERT INTO approvals (action, merchant, detail, requested_by, key_id, from_command_line,
                                  from_operator, payee_approval)
           VALUES ($1, $2, $3, $4, $5, $6, $7,
                   (SELECT approval_id FROM payout_accounts WHERE merchant = $2)) RETURNING id""",
        action,
        merchant,
        detail,
        caller.name,
        caller.key_id,
        caller.operator is None and caller.key_id is None,
        caller.operator is not None,
    )
    if caller.operator:
        await set_first_operator(db, approval_id, caller.operator, caller.key_id)
    return approval_id


async def read(db: Db, approval_id: int) -> dict[str, Any]:
    row = await db.fetchrow(f"SELECT * FROM {REQUESTS} WHERE id = $2", LASTS, approval_id)
    if row is None:
        raise NotFoundError(f"no request has the id {approval_id}")
    return dict(row)


async def set_first_operator(
    db: Db, approval_id: int, operator: Operator, key_id: int | None
) -> None:
    await db.execute(
        """UPDATE approvals SET first_operator = $2, first_issued_by = $3, first_issued_at = $4,
                                key_id = coalesce($5, key_id) WHERE id = $1""",
        approval_id,
        operator.id,
        list(operator.issued_by),
        operator.issued_at,
        key_id,
    )


async def provenance(db: Db, approval_id: int) -> Record:
    """Who made the request, its first operator's credential, and the age of what it replaces."""
    return await fetch_one(
        db,
        f"""SELECT a.from_command_line, a.from_operator, o.id, o.name, o.role, o.issuer, o.email,
                   a.first_issued_by AS issued_by, a.first_issued_at AS issued_at,
                   (SELECT approved_at FROM approvals WHERE id = a.payee_approval
                       AND a.action = '{Action.BANK_ACCOUNT}') AS replaced_at
            FROM approvals a LEFT JOIN operators o ON o.id = first_operator WHERE a.id = $1""",
        approval_id,
    )


async def grant(db: Db, approval_id: int, operator: Operator) -> None:
    query = """UPDATE approvals SET second_operator = $2, approved_by = $3,
                                    approved_at = clock_timestamp() WHERE id = $1"""
    await db.execute(query, approval_id, operator.id, operator.name)


async def end(db: Db, approval_id: int, state: ApprovalState, person: str) -> None:
    query = "UPDATE approvals SET ended_as = $2, ended_by = $3 WHERE id = $1"
    await db.execute(query, approval_id, state, person)


async def waiting(db: Db, keyring: Keyring, after: int | None, limit: int | None) -> RowStream:
    query = f"SELECT * FROM {REQUESTS} WHERE state = 'waiting' AND id > $2 ORDER BY id LIMIT $3"
    async for request in stream(db, query, LASTS, after or 0, limit):
        yield await in_full(db, keyring, request)


async def waiting_for(db: Db, merchant: str) -> list[dict[str, Any]]:
    query = f"SELECT * FROM {REQUESTS} WHERE state = 'waiting' AND merchant = $2"
    return await fetch_dicts(db, query, LASTS, merchant)


async def last_approved(
    db: Db, action: Action, merchant: str, detail: Mapping[str, object], caller: Caller
) -> int | None:
    query = """SELECT max(id) FROM approvals WHERE (action, merchant, requested_by) = ($1, $2, $3)
                  AND detail @> $4 AND approved_by IS NOT NULL"""
    return await fetch_value(db, query, action, merchant, caller.name, detail)


async def waiting_from(db: Db, operator: str | None, key_id: int | None) -> list[dict[str, Any]]:
    return await fetch_dicts(
        db,
        f"""SELECT * FROM {REQUESTS} WHERE state = 'waiting' AND (
                lower($2) IN (lower(requested_by), lower(first_operator))
                OR requested_by = 'key ' || $3::bigint
                OR id IN (SELECT id FROM approvals WHERE key_id = $3)
            ) ORDER BY id""",
        LASTS,
        operator,
        key_id,
    )


def _label(approval_id: int, merchant: str) -> str:
    return f"bank account in request {approval_id} for {merchant}"


async def seal_account(
    db: Db, keyring: Keyring, approval_id: int, merchant: str, account: BankAccount
) -> None:
    """Only the last four characters of its number are stored unencrypted."""
    sealed = await keyring.seal(db, _label(approval_id, merchant), json.encode(account))
    numbers = {"iban": account.iban, "number": account.number}
    masked = {name: f"…{number[-4:]}" for name, number in numbers.items() if number}
    query = "UPDATE approvals SET account = $2, detail = $3 WHERE id = $1"
    await db.execute(query, approval_id, sealed, masked)


async def account_in(db: Db, keyring: Keyring, approval_id: int, merchant: str) -> BankAccount:
    sealed = await db.fetchval("SELECT account FROM approvals WHERE id = $1", approval_id)
    opened = await keyring.open(db, _label(approval_id, merchant), sealed or b"")
    return json.decode(opened, type=BankAccount)


async def in_full(db: Db, keyring: Keyring, request: dict[str, Any]) -> dict[str, Any]:
    """The request with its new and present bank accounts decrypted: an approver needs both."""
    shown, present = {**request, "replaces": None, "pays": None}, None
    if (payee := shown.pop("payee_approval")) and request["action"] != Action.JOURNAL:
        try:
            present = to_builtins(await account_in(db, keyring, payee, request["merchant"]))
        except BrokenSealError:  # a damaged account must not stand in the way of its replacement
            present = await db.fetchval("SELECT detail FROM approvals WHERE id = $1", payee)
    if request["action"] != Action.BANK_ACCOUNT:
        return shown | {"pays": present}
    account = await account_in(db, keyring, request["id"], request["merchant"])
    return shown | {"detail": to_builtins(account), "replaces": present}


async def with_holders(db: Db, keyring: Keyring, trail: RowStream) -> RowStream:
    """Add each bank account's holder, if it can be decrypted. The number stays masked."""
    async for entry in trail:
        if entry["action"].startswith(Action.BANK_ACCOUNT):
            about = entry["detail"]
            with suppress(MissingKeyError, BrokenSealError):
                account = await account_in(db, keyring, about["request"], about["merchant"])
                entry["detail"] = to_builtins(account) | about
        yield entry
