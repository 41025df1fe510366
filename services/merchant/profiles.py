"""Add and change merchants, one at a time or from a file."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, time
from pathlib import Path
from typing import Any

from msgspec import structs

from db import merchant
from db.access import audit
from db.postgres.pool import Db, rolled_back
from db.settlement import paid_periods
from domain.bank.messages import BankAccount
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.evidence.files import ReadOptions
from domain.merchant.fields import changed_merchant, changed_terms, read_fields
from domain.merchant.profile import Merchant, check
from domain.merchant.terms import MerchantTerms, check_terms, in_force
from domain.settlement.approvals import Caller
from domain.settlement.paid_periods import after_change
from services.access.audit import write_and_alert
from services.database import Database, streaming, transactional

_ALWAYS = datetime.fromtimestamp(0, UTC)
_DECIDE_PAYOUTS = ("paid_by", "paid_from", "payout_currency", "routes")

FileRow = tuple[str, str, Mapping[str, str]]  # its place, the merchant, and the typed fields

list_merchants = streaming(merchant.listing)
account_endings = transactional(merchant.account_endings)
merchant_exists = transactional(merchant.exists)


async def read(database: Database, merchant_id: str) -> tuple[Merchant, MerchantTerms]:
    """With the terms that are in force now."""
    async with database.transaction() as db:
        if (stored := await merchant.read(db, merchant_id)) is None:
            raise NotFoundError(f"no merchant has the id {merchant_id}")
        dated = (await merchant.terms_of(db, [merchant_id])).get(merchant_id, [])
    current = in_force(dated, int(database.now().timestamp()))
    return stored, current.terms if current else MerchantTerms()


async def save(
    database: Database,
    caller: Caller,
    merchant_id: str,
    typed: Mapping[str, str],
    bank_account: Mapping[str, str] | None = None,
    *,
    exists: bool | None = None,
) -> dict[str, Any]:
    """`exists` says whether the merchant must be there already; None allows either.

    A bank account is only asked for, since it takes two operators.
    """
    async with database.transaction() as db:
        saved = await _save(db, caller.name, merchant_id, typed, database.now(), exists=exists)
        if bank_account:
            from services.settlement.approvals import add_account_request  # slow to load

            account = BankAccount(**{"holder": saved["name"], **bank_account})
            saved["bank_account"] = await add_account_request(
                db, database.keyring, merchant_id, account, caller
            )
        return saved


async def import_merchants(database: Database, path: Path, options: ReadOptions, actor: str) -> int:
    """Save every merchant in the file, or none. Returns how many."""
    rows = read_file(path, options)
    await save_all(database, rows, actor)
    return len(rows)


def read_file(path: Path, options: ReadOptions) -> list[FileRow]:
    from providers.standard.merchants import read_merchants  # slow to load

    return list(read_merchants(path, options))


async def save_all(
    database: Database, rows: Sequence[FileRow], actor: str, *, is_dry: bool = False
) -> None:
    async with database.pool.acquire() as db, rolled_back(db) if is_dry else db.transaction():
        for place, merchant_id, typed in rows:
            try:
                await _save(db, actor, merchant_id, typed, database.now(), exists=None)
            except BadInputError as error:
                raise BadInputError(f"{place}: {error}") from None


async def _save(
    db: Db,
    actor: str,
    merchant_id: str,
    typed: Mapping[str, str],
    now: datetime,
    *,
    exists: bool | None,
) -> dict[str, Any]:
    if any("\0" in text for text in (merchant_id, *typed.values())):
        raise BadInputError("a merchant's fields are plain text")
    stored, values = await merchant.lock(db, merchant_id), read_fields(typed)
    if exists and stored is None:
        raise NotFoundError(f"no merchant has the id {merchant_id}")
    if exists is False and stored is not None:
        raise ConflictError(f"the merchant {merchant_id} exists already")
    before = stored or Merchant(merchant_id, merchant_id)
    after, periods = changed_merchant(before, values), await paid_periods.of(db, before)
    # A file that only repeats the stored payer and date asks for no change.
    is_same = (before.paid_by, before.paid_from) == (after.paid_by, after.paid_from)
    is_dated = "paid_from" in values and not (is_same and exists is None)
    if after.paid_by == "us" and periods.first_day is None and not is_dated:
        # The whole of today is ours only if the provider can have paid none of it.
        after.paid_from, is_dated = now.date(), not (stored and await merchant.any_payment(db))
    check(after)
    changed = after_change(periods, before, after, now, is_dated=is_dated)
    if (after, changed) != (stored, periods):
        await merchant.save(db, after)
        if changed != periods:
            await paid_periods.save(db, merchant_id, changed)
        await _record(db, actor, stored, after, moves_periods=changed != periods)
    valid_from = now if stored else _ALWAYS
    if day := values.get("terms_from"):
        valid_from = datetime.combine(day, time(), UTC)
    terms = await _save_terms(db, actor, merchant_id, values, valid_from)
    return {**structs.asdict(after), "terms": terms}


async def _record(
    db: Db, actor: str, before: Merchant | None, after: Merchant, *, moves_periods: bool
) -> None:
    """Audit the change. One person can change what we pay a merchant, so that is alerted too."""
    entry = structs.asdict(after)
    if before and (moves_periods or "us" in (before.paid_by, after.paid_by)):
        names = [name for name in _DECIDE_PAYOUTS if getattr(before, name) != entry[name]]
        if names or moves_periods:
            summary = f"changed {', '.join(names) or 'paid_from'} of the merchant {after.id}"
            return await write_and_alert(db, actor, "merchant_saved", entry, summary)
    return await audit.write(db, actor, "merchant_saved", entry)


async def _save_terms(
    db: Db, actor: str, merchant_id: str, values: Mapping[str, Any], valid_from: datetime
) -> MerchantTerms:
    """A payment keeps the terms of its first capture, so new ones change nothing that is booked."""
    dated = (await merchant.terms_of(db, [merchant_id])).get(merchant_id, [])
    current = in_force(dated, int(valid_from.timestamp()))
    before = current.terms if current else MerchantTerms()
    after = changed_terms(before, values)
    check_terms(after)
    if after != before:
        await merchant.add_terms(db, merchant_id, valid_from, after)
        entry = {"merchant": merchant_id, "from": valid_from, "terms": after}
        await audit.write(db, actor, "terms_set", entry)
    return after
