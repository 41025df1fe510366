"""Copy out of Postgres the few columns of each side that the prefilter compares.

In every query $1 is the connection.
"""

from collections.abc import Awaitable, Callable, Collection
from contextlib import ExitStack
from functools import partial

import pyarrow as pa

from db.access.keyring import Keyring
from db.accounting.proof_of_cash import JOURNAL_BY_KEY, MOVES_PRINCIPAL, PRINCIPAL, RECEIVABLES
from db.evidence.listed import reading
from db.evidence.listed.packing import SCHEMA
from db.ledger.calendar import day_of
from db.ledger.journals import EXPECTED, POSTED_ACCOUNTS, POSTED_LINES, TRUE_DAY
from db.postgres.pool import Db, planned_without
from db.postgres.spool import Spool, schema_of
from domain.evidence.reports import Source

# Each side's columns, as "name type", with their SQL.
_PAYMENTS = {
    "ref text": "ref",
    "id bigint": "id",
    "currency text": "currency",
    "status text": "status",
    **{f"{name} bigint": name for name in ("authorized", "captured", "refunded", "disputed")},
    "expected bigint": f"CASE WHEN NOT troubled THEN {EXPECTED} END",
}
_ENTRIES = {
    "payment_id bigint": "e.payment_id",
    "account_id int": "account_id",
    "amount bigint": "amount",
    "is_posted boolean": POSTED_LINES,
}
_DAY = {"day text": TRUE_DAY}
_RECEIVABLES = {"account_id int": "id", "account text": "account", "currency text": "currency"}
_REPORTED = {
    "payment_ref text": "payment_ref",
    "kind text": "kind",
    "currency text": "coalesce(currency, net_currency)",
    "amount bigint": "coalesce(amount, gross, 0)",
    "is_inexact boolean": "coalesce(gross, 0) - coalesce(fee, 0) <> coalesce(net, 0)",
    "account text": "account",
    "day text": day_of("at"),
    "principal bigint": f"CASE WHEN {MOVES_PRINCIPAL} THEN {PRINCIPAL} END",
}
_LISTED = ("payment_ref", "kind", "currency", "amount", "movement_ref")
_IS_POSTED = f"(account_id IN ({POSTED_ACCOUNTS})) IS TRUE"
_IS_EVIDENCE = "connection = $1 AND import_id IS NOT NULL AND payment_ref IS NOT NULL"
_OUR_CANDIDATES = """(SELECT ref AS name FROM candidates) c
    LEFT JOIN LATERAL (SELECT * FROM payments WHERE ref = name AND connection = $1 OFFSET 0) p
    ON true"""


class Sides(ExitStack):
    """Those of every payment, or with `few` of those in the temporary table `candidates`.

    `spools` are full once each of the `reads` has been given a session on one snapshot.
    """

    def __init__(
        self, keyring: Keyring, connection: str, sources: Collection[Source], *, few: bool
    ) -> None:
        super().__init__()
        self._keyring, self.connection, self._few = keyring, connection, few
        self.spools: dict[str, Spool] = {}
        self.reads: list[Callable[[Db], Awaitable[None]]] = []
        if Source.PAYMENTS in sources:
            self.spools["listed"] = self.enter_context(Spool(pa.schema(map(SCHEMA.field, _LISTED))))
            self.reads.append(self._read_listed)
        if Source.SETTLEMENT in sources:
            rows = "candidates, LATERAL (SELECT * FROM report_rows_of($1, ref) OFFSET 0) r"
            self._add(
                "reported", _REPORTED, f"{rows if few else 'report_rows'} WHERE {_IS_EVIDENCE}"
            )
        self._add_books()
        self._add("receivables", _RECEIVABLES, f"{RECEIVABLES} r")

    def _add_books(self) -> None:
        if self._few:
            self._add("payments", _PAYMENTS | {"ref text": "name"}, _OUR_CANDIDATES)
            entries = f"""{_OUR_CANDIDATES} CROSS JOIN LATERAL (
                SELECT * FROM entries WHERE payment_id = p.id AND {_IS_POSTED} OFFSET 0
            ) e LEFT JOIN {JOURNAL_BY_KEY} ON true"""
            self._add("entries", _ENTRIES | _DAY, entries)
        else:
            self._add("payments", _PAYMENTS, "payments WHERE connection = $1")
            entries = f"entries e WHERE payment_id IS NOT NULL AND {_IS_POSTED}"
            self._add("entries", _ENTRIES | {"journal_id bigint": "journal_id"}, entries)
            self._add("journals", {"journal_id bigint": "id"} | _DAY, "journals j")

    def _add(self, name: str, columns: dict[str, str], source: str) -> None:
        spool = self.spools[name] = self.enter_context(Spool(schema_of(",".join(columns))))
        query = f"SELECT {', '.join(columns.values())} FROM {source}"
        self.reads.append(partial(self._copy, spool, query))

    async def _copy(self, spool: Spool, query: str, db: Db) -> None:
        await db.execute("SET LOCAL max_parallel_workers_per_gather = 0")  # it would only add work
        async with planned_without(
            db, *(["seqscan"] if self._few else ["indexscan", "bitmapscan"])
        ):
            await spool.copy_from(db, query, *[self.connection] * ("$1" in query))

    async def _read_listed(self, db: Db) -> None:
        where = (db, self._keyring, self.connection)
        candidates = reading.of_payments("TABLE candidates")
        async for rows in (
            reading.rows(*where, candidates) if self._few else reading.every_row(*where)
        ):
            self.spools["listed"].write(rows.select(_LISTED))
