"""A large statement's lines, stored while it is still being read.

Staged lines must wait for the statement's end, and are then written a second time. These are
written once, and are moved back to be staged only if they may repeat stored lines.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from operator import attrgetter

from msgspec.structs import astuple

from db.postgres.pool import Db
from domain.bank.messages import Line

_LINE = Line.__struct_fields__


@dataclass
class DirectLines:
    """Needs the bank's lock, so that every line after `last_before` is one of these."""

    statement_id: int  # reserved for their statement
    last_before: int
    _days: set[date] = field(default_factory=set)
    _entries: int = 0
    _last_entry: int | None = None

    async def add(self, db: Db, lines: Sequence[Line]) -> None:
        """An entry's lines come together, though they may be divided between two calls."""
        self._days.update(map(attrgetter("booked_on"), lines))
        self._entries += len(set(map(attrgetter("entry"), lines)) - {self._last_entry})
        self._last_entry = lines[-1].entry
        records = map((self.statement_id,).__add__, map(astuple, lines))
        await db.copy_records_to_table(
            "bank_lines", records=records, columns=("statement_id", *_LINE)
        )

    async def count_if_on_new_days(self, db: Db) -> int | None:
        """The number of their entries, or None if an earlier line has one of their days."""
        query = "SELECT true FROM bank_lines WHERE booked_on = ANY($2) AND id <= $1 LIMIT 1"
        is_shared = self.last_before and await db.fetchval(query, self.last_before, self._days)
        return None if is_shared else self._entries

    async def move_to_staging(self, db: Db) -> None:
        await db.execute(
            f"""WITH moved AS (DELETE FROM bank_lines WHERE id > $1 RETURNING *)
                INSERT INTO new_lines SELECT {", ".join(_LINE)} FROM moved ORDER BY id""",
            self.last_before,
        )


async def begin(db: Db, first_lines: Sequence[Line]) -> DirectLines | None:
    """None if a stored line has one of their days, since they will then have to be staged."""
    row = await db.fetchrow(
        """SELECT nextval(pg_get_serial_sequence('bank_statements', 'id')),
                  (SELECT coalesce(max(id), 0) FROM bank_lines)
           WHERE NOT EXISTS (SELECT FROM bank_lines WHERE booked_on = ANY($1))""",
        {line.booked_on for line in first_lines},
    )
    return DirectLines(*row) if row else None
