"""Store the bank's files."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby, islice
from typing import Any

from db.access import audit
from db.bank import direct_lines, provisional, statements
from db.bank.direct_lines import DirectLines
from db.postgres.pool import Db
from domain.bank.account_names import KnownAccounts
from domain.bank.messages import BANK, BankStatement, Item, Line, PaymentStatus
from domain.bank.statements import Continuity, are_apart, are_copies, must_share_entries
from domain.errors import BadInputError
from domain.evidence.reports import Source
from providers.bank.formats import BankFile
from services.evidence.digests import file_digest
from services.read_ahead import read_ahead

_ITEMS_AT_ONCE = 10_000
OnRows = Callable[[int], None]


async def store(
    db: Db,
    files: Sequence[BankFile],
    actor: str,
    stated_period: tuple[datetime, datetime] | None = None,
    on_rows: OnRows = lambda count: None,
) -> list[dict[str, Any]]:
    """Needs a transaction, and books nothing. Each result has the fields of `Imported`."""
    if not files:
        return []
    await statements.lock(db)
    await statements.begin_staging(db)
    accounts = KnownAccounts(await statements.accounts(db))
    counts = [await _store_file(db, file, accounts, stated_period, on_rows) for file in files]
    if dropped := await provisional.settle(db):
        files[-1].notes.append(
            f"{dropped:,} line(s) no longer count, since a later statement omits or corrects them"
        )
    has_periods = any(statement.last_day for file in files for statement in file.statements)
    continuity = Continuity.of(await statements.with_periods(db) if has_periods else [])
    results = []
    for file, (new, restated) in zip(files, counts, strict=True):
        problems = file.problems(continuity)
        result = {
            "file": file.path.name,
            "format": file.format,
            "connection": BANK,
            "source": Source.BANK,
            "rows": file.rows,
            "new": new,
            "restated": restated,
        }
        more = {"problems": len(problems), "sha256": await file_digest(file.path)}
        await audit.write(db, actor, "import", result | more)
        results.append({**result, "problems": problems})
    return results


async def _store_file(
    db: Db,
    file: BankFile,
    accounts: KnownAccounts,
    stated_period: tuple[datetime, datetime] | None,
    on_rows: OnRows,
) -> tuple[int, int]:
    new = restated = 0
    direct, has_lines = None, False  # of the statement that is being read
    async for items in read_ahead(_in_batches(file.read())):
        on_rows(len(items))
        for kind, alike in groupby(items, type):
            run: list[Any] = list(alike)
            if kind is Line:
                if not has_lines and len(run) == _ITEMS_AT_ONCE:
                    direct = await direct_lines.begin(db, run)
                has_lines = True
                await (direct.add(db, run) if direct else statements.stage(db, run))
            elif kind is PaymentStatus:
                new += await statements.add_statuses(db, run)
            else:
                for statement in run:
                    if stated_period and file.format == "bank_csv":  # others state their own
                        _cover(statement, *stated_period)
                    added, changed = await _store_statement(db, file, accounts, statement, direct)
                    new, restated = new + added, restated + changed
                    direct, has_lines = None, False
    return new, restated


def _cover(statement: BankStatement, start: datetime, end: datetime) -> None:
    statement.first_day, statement.last_day = start.date(), end.date() - timedelta(days=1)


async def _store_statement(
    db: Db,
    file: BankFile,
    accounts: KnownAccounts,
    statement: BankStatement,
    direct: DirectLines | None,
) -> tuple[int, int]:
    account, former_name = accounts.name(statement.account)
    if former_name:
        await statements.rename_account(db, former_name, account)
    near = await statements.sharing_days(db, account, statement)
    apart = [key for key, other in near.items() if are_apart(statement, other)]
    overlapping = sorted(near.keys() - apart)
    copies = [key for key in overlapping if are_copies(statement, near[key])]
    reserved_id = direct.statement_id if direct else None
    statement_id = await statements.add(db, statement, account, file.path.name, reserved_id)
    has_correction = any(each.is_correction for each in (statement, *near.values()))
    if direct:
        is_plain = not (near and file.is_account_assumed) and statement_id == reserved_id
        is_plain &= not (overlapping or has_correction or statement.is_intraday)
        if is_plain and (entries := await direct.count_if_on_new_days(db)):
            return entries, 0
        await direct.move_to_staging(db)
    if has_correction:
        await provisional.mark_corrected(db, account, statement)
    neighbours = statements.Neighbours(apart, overlapping, copies)
    new, repeated, restated = await statements.merge_staged(db, statement_id, neighbours)
    is_unproved = file.is_account_assumed and new and not repeated
    if is_unproved and any(must_share_entries(statement, other) for other in near.values()):
        raise BadInputError(
            f"{file.path}: has none of the lines that {account} has on those days, so it may be "
            "another account's; put the account in the file's name, or give --mapping NAME"
        )
    return new, restated


def _in_batches(items: Iterator[Item]) -> Iterator[list[Item]]:
    while batch := list(islice(items, _ITEMS_AT_ONCE)):
        yield batch
