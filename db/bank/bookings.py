"""The bank's lines that a person or a rule books to an account."""

from db.bank.lines import FIRST_RULE
from db.postgres.pool import Db, fetch_value
from domain.bank.bookings import LineBooking

_BOOKING = ", ".join(LineBooking._fields)
_DECIDED = """SELECT id, booked_to, booked_on, currency, amount FROM bank_lines
              WHERE payout IS NULL AND decided_by IS NOT NULL AND booked_to IS NOT NULL"""
# A line that names a payout is a finding, whatever rule covers it.
_RULED = f"""
    SELECT l.id, rule.booked_to, booked_on, currency, amount
    FROM bank_lines l JOIN bank_rules rule ON rule.id = ({FIRST_RULE})
    WHERE payout IS NULL AND decided_by IS NULL AND rule.booked_to IS NOT NULL
      AND NOT EXISTS (SELECT FROM naming WHERE line_id = l.id)"""


async def any_rule_books(db: Db) -> bool:
    return await fetch_value(db, "SELECT EXISTS (SELECT FROM bank_rules WHERE booked_to <> '')")


async def take_changes(
    db: Db, *, by_rules: bool, rules_wait: bool
) -> tuple[list[LineBooking], list[LineBooking]]:
    """The bookings to reverse, and those to post. `by_rules` needs `matching.compare` first."""
    wanted = f"({_DECIDED} UNION ALL {_RULED})" if by_rules else f"({_DECIDED})"
    gone = await db.fetch(
        f"""DELETE FROM bank_bookings WHERE line_id IN (
                SELECT line_id FROM (SELECT {_BOOKING} FROM bank_bookings EXCEPT {wanted}) stale
            ) RETURNING {_BOOKING}"""
    )
    if rules_wait:
        wanted = f"({_DECIDED})"
    new = await db.fetch(
        f"""INSERT INTO bank_bookings {wanted} EXCEPT SELECT {_BOOKING} FROM bank_bookings
            RETURNING {_BOOKING}"""
    )
    return sorted(LineBooking(*row) for row in gone), sorted(LineBooking(*row) for row in new)


async def keep_closed_months(db: Db, rule_id: int) -> None:
    """What a rule booked in closed months becomes its maker's decision, and so outlasts it."""
    await db.execute(
        f"""UPDATE bank_lines l
            SET decided_by = rule.made_by, note = rule.note, booked_to = b.booked_to
            FROM bank_rules rule, bank_bookings b
            WHERE rule.id = $1::bigint AND b.line_id = l.id AND l.decided_by IS NULL
              AND l.payout IS NULL AND rule.id = ({FIRST_RULE})
              AND l.booked_on <= (SELECT max(last_day) FROM closed_months)""",
        rule_id,
    )
