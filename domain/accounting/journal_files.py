"""Journals as the files that accounting packages import."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from hashlib import sha256
from typing import NamedTuple

from domain.accounting.chart import AccountType, Chart, ChartAccount
from domain.accounting.general_ledger import Balances, Closing, GeneralJournal, Kind
from domain.errors import BadInputError
from domain.money import exponent, to_major
from domain.text.csv_cell import csv_cell
from domain.text.visible import replace_hidden

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LONGEST_MEMO = 200
_TITLES = {
    Kind.DAY: "Payments of the day",
    Kind.NOT_PAID_OUT: "Not in a payout of the month",
    Kind.EXCHANGE: "Exchange differences",
}


class Choices(NamedTuple):
    """What only the user knows about their own package."""

    tax_rate: str = "Tax Exempt"
    subsidiary: str = ""
    date_order: str = "mdy"


class Line(NamedTuple):
    journal: GeneralJournal
    number: str
    memo: str
    account: ChartAccount
    amount: Decimal  # in major units; a debit is positive
    in_one_currency: bool

    def sides(self) -> tuple[Decimal | str, Decimal | str]:
        return (self.amount, "") if self.amount > 0 else ("", -self.amount)

    def date(self, order: str) -> str:
        return f"{self.journal.day:%m/%d/%Y}" if order == "mdy" else f"{self.journal.day:%d/%m/%Y}"


def number_of(journal: GeneralJournal, *, in_one_currency: bool) -> str:
    """The same in every export, and within the 21 characters that QuickBooks takes."""
    kind, reference, memo, scope = journal.heading
    if kind in (Kind.PAYOUT, Kind.BANK):
        named = "\0".join([reference, memo, scope, journal.currency])
        suffix = f"-{kind.name[0]}{sha256(named.encode()).hexdigest()[:9].upper()}"
    else:
        suffix = {Kind.DAY: "", Kind.NOT_PAID_OUT: "-REST", Kind.EXCHANGE: "-FX"}[kind]
        suffix += "" if in_one_currency else f"-{journal.currency}"
    return f"TG{journal.day:%Y%m%d}{suffix}"


def lines_of(journal: GeneralJournal, chart: Chart, *, in_one_currency: bool) -> list[Line]:
    """Debits first."""
    number = number_of(journal, in_one_currency=in_one_currency)
    memo = _TITLES.get(journal.heading.kind) or journal.heading.memo
    memo = " ".join(replace_hidden(memo, lambda _: " ").split())[:_LONGEST_MEMO]
    lines = [
        Line(
            journal,
            number,
            memo,
            chart[key],
            Decimal(to_major(amount, journal.currency)),
            in_one_currency,
        )
        for key, amount in journal.lines.items()
    ]
    return sorted(lines, key=lambda each: (each.amount < 0, each.account.code, each.account.key))


def _xero(line: Line, choices: Choices) -> Sequence[object]:
    """Xero has no number for a journal, and tells one from the next by its narration."""
    day = line.journal.day
    dated = f"{day.day} {_MONTHS[day.month - 1]} {day.year}"
    narration = f"{line.number} {line.memo}"
    return narration, dated, line.account.name, line.account.code, choices.tax_rate, line.amount


def _quickbooks(line: Line, choices: Choices) -> Sequence[object]:
    named = (line.number, line.date(choices.date_order), line.account.name)
    return *named, *line.sides(), line.memo, "", line.journal.currency, "", ""


def _netsuite(line: Line, choices: Choices) -> Sequence[object]:
    named = (line.number, line.date(choices.date_order), choices.subsidiary, line.journal.currency)
    rate = 1 if line.in_one_currency else ""  # NetSuite then takes its own
    return *named, rate, f"{line.account.code} {line.account.name}", *line.sides(), line.memo


class Package(NamedTuple):
    title: str
    header: str
    row: Callable[[Line, Choices], Sequence[object]]
    most_lines: int  # of one file, with its header
    whole_digits: int  # of an amount
    longest_code: int = 60


PACKAGES = {
    "xero": Package(
        "Xero", "*Narration,*Date,Description,*AccountCode,*TaxRate,*Amount", _xero, 300, 10, 10
    ),
    "quickbooks": Package(
        "QuickBooks",
        "*JournalNo,*JournalDate,*AccountName,*Debits,*Credits,Description,Name,Currency,"
        "Location,Class",
        _quickbooks,
        1000,
        11,
    ),
    "netsuite": Package(
        "NetSuite",
        "External ID,Date,Subsidiary,Currency,Exchange Rate,Account,Debit,Credit,Memo",
        _netsuite,
        25_000,
        10,
    ),
}


def csv_files(package: Package, journals: Iterable[list[Line]], choices: Choices) -> list[str]:
    """As many files as the package's limit calls for. No journal is divided."""
    header: Sequence[object] = package.header.split(",")
    files = [[header]]
    for lines in journals:
        _check(package, lines)
        if len(files[-1]) + len(lines) > package.most_lines:
            files.append([header])
        files[-1] += [[csv_cell(cell) for cell in package.row(each, choices)] for each in lines]
    texts = [io.StringIO() for _ in files]
    for text, rows in zip(texts, files, strict=True):
        csv.writer(text).writerows(rows)
    return [text.getvalue() for text in texts]


def _check(package: Package, lines: list[Line]) -> None:
    for each in lines:
        if abs(each.amount) >= 10**package.whole_digits:
            fault = f"has an amount, {abs(each.amount)}, of over {package.whole_digits} digits"
        elif len(each.account.code) > package.longest_code:
            fault = f"has a code, {each.account.code}, of over {package.longest_code} characters"
        elif len(lines) >= package.most_lines:
            fault = f"has {len(lines):,} lines"
        else:
            continue
        raise BadInputError(f"journal {each.number} {fault}, which {package.title} does not take")


_ROOTS = {
    AccountType.ASSET: "assets",
    AccountType.LIABILITY: "liabilities",
    AccountType.EQUITY: "equity",
    AccountType.INCOME: "income",
    AccountType.EXPENSE: "expenses",
}


def hledger(
    journals: Iterable[list[Line]], chart: Chart, opening: Closing, closing: Closing
) -> Iterator[str]:
    """The lines of a journal file that opens with the period's balances, and asserts its last."""

    def name(account: ChartAccount) -> str:
        return f"{_ROOTS[account.type]}:{account.name}"

    def summed(balances: Balances) -> list[tuple[str, str, str]]:
        sums: Counter[tuple[str, str]] = Counter()
        for (key, currency), amount in balances.items():
            sums[name(chart[key]), currency] += amount
        return [(account, to_major(n, code), code) for (account, code), n in sorted(sums.items())]

    yield "decimal-mark .\n"
    closed = summed(closing.balances)
    yield from (f"account {each}" for each in sorted({account for account, _, _ in closed}))
    for code in sorted({code for _, _, code in closed}):
        yield f"commodity {to_major(0, code)}{'' if exponent(code) else '.'} {code}"
    if opening.balances:
        yield f"\n{opening.day} Opening balances"
        yield from (f"    {account}  {n} {code}" for account, n, code in summed(opening.balances))
    for lines in journals:
        journal, number, memo = lines[0][:3]
        yield f"\n{journal.day} ({number}) {memo.replace(';', ',')}"  # ; would begin a comment
        yield from (f"    {name(e.account)}  {e.amount:f} {journal.currency}" for e in lines)
    if closed:
        yield f"\n{closing.day} Closing balances"
        yield from (f"    {account}  0 {code} = {n} {code}" for account, n, code in closed)
