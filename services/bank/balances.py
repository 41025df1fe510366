"""Tie the ledger's bank balance to the statements' on a day."""

from collections import Counter, defaultdict
from datetime import date
from typing import Any

from msgspec import to_builtins

from db.bank import reconciliation, statements as statements_db
from db.postgres.pool import Db
from domain.bank.messages import BankStatement
from domain.bank.reconciliation import BankAccountSide, BankBooks, Reason, bank_side, differences
from services.database import Database


async def bank_reconciliation(database: Database, day: date) -> list[dict[str, Any]]:
    async with database.transaction(snapshot=True) as db:
        return await reconciliation_in(database, db, day)


async def bank_books(database: Database, day: date) -> BankBooks:
    async with database.transaction(snapshot=True) as db:
        balances = await reconciliation.ledger_balances(db, day)
        return BankBooks(balances, await reconciliation.leftovers(db, day))


async def reconciliation_in(
    database: Database, db: Db, day: date, most: int | None = None
) -> list[dict[str, Any]]:
    """One for each currency, with its first `most` items. A credit at the bank is positive.

    The home cell gives it for all cells, and the others give nothing.
    """
    if not database.settings.is_home:
        return []
    sides = await _bank_sides(db, day)
    ledger = Counter(await reconciliation.ledger_balances(db, day))
    leftovers = await reconciliation.leftovers(db, day) if sides else {}
    for other in await database.other_cells.bank_books(day) if database.other_cells else ():
        ledger.update(other.balances)
        for currency, more in other.leftovers.items():
            leftovers.setdefault(currency, []).extend(more)
    found = []
    for currency in sorted({*sides, *(each for each, balance in ledger.items() if balance)}):
        accounts, ours = sides.get(currency, []), ledger.get(currency, 0)
        items = differences(leftovers.get(currency, []), accounts, day) if accounts else []
        theirs = sum([each.balance for each in accounts])
        timing = sum([item.amount for item in items if item.reason is Reason.TIMING])
        lacking = _lacking(currency, accounts, day)
        others = sum([item.reason is not Reason.TIMING for item in items])
        found.append(
            {
                "currency": currency,
                "ledger": ours,
                "statement": theirs if accounts else None,
                "timing": timing,
                "unexplained": ours - theirs - timing if accounts else None,
                "ties_out": ours - theirs == timing and not (others or lacking),
                "not_covered": lacking,
                "accounts": to_builtins(accounts),
                "differences": others,
                "item_count": len(items),
                "items": to_builtins(items[:most]),
            }
        )
    return found


async def _bank_sides(db: Db, day: date) -> dict[str, list[BankAccountSide]]:
    """By currency."""
    moved = await reconciliation.lines_by_day(db)
    stated: defaultdict[tuple[str, str], list[BankStatement]] = defaultdict(list)
    for each in await statements_db.with_periods(db):
        balance = each.closing or each.opening
        for currency in [balance.currency] if balance else each.net:
            stated[currency, each.account].append(each)
    sides = defaultdict(list)
    for key in sorted({*moved, *stated}):
        if side := bank_side(key[1], stated[key], moved.get(key, {}), day):
            sides[key[0]].append(side)
    return sides


def _lacking(currency: str, accounts: list[BankAccountSide], day: date) -> list[str]:
    lacking = [] if accounts else [f"no statement in {currency} has been imported"]
    for each in accounts:
        if each.reported_until is None:
            lacking.append(f"{each.account} has notifications, and no statement")
        elif each.reported_until < day:
            lacking.append(f"the statements of {each.account} end on {each.reported_until}")
        elif not each.has_balance:
            lacking.append(f"no statement of {each.account} gives its balance")
    return lacking
