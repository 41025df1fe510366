"""The bank's lines as each of several cells has them. Ids differ, so a line goes by its key."""

from collections.abc import Collection

from db.bank.lines import COUNTS_HERE, FIRST_RULE
from db.postgres.pool import Db, DbOrPool, fetch_column, fetch_mapping, fetch_value
from domain.bank.matching import BankLine
from domain.bank.sharing import ELSEWHERE, Claim

# Lines that are alike in everything are told apart by their order.
_KEYED = """(
    SELECT id, md5(alike || row_number() OVER (PARTITION BY alike ORDER BY id)) AS key FROM (
        SELECT l.id, (account, booked_on, currency, amount, is_return, reference, bank_reference,
                      code, party, text)::text AS alike
        FROM bank_lines l JOIN bank_statements s ON s.id = statement_id
    ) described
) keyed"""


async def lock(db: Db) -> None:
    """Taken in each cell in turn, and held until the session ends."""
    await db.execute("SELECT pg_advisory_lock(hashtext('sharing bank lines'))")


async def files_ahead(db: DbOrPool) -> dict[str, str]:
    """The names, by SHA-256, of the files that this cell has and another may lack."""
    return await fetch_mapping(db, "SELECT sha256, name FROM bank_files_ahead")


async def note_ahead(db: Db, sha256: str, name: str) -> None:
    await db.execute("INSERT INTO bank_files_ahead VALUES ($1, $2)", sha256, name)


async def note_everywhere(db: DbOrPool, sha256: str) -> None:
    await db.execute("DELETE FROM bank_files_ahead WHERE sha256 = $1", sha256)


async def counting_here(db: Db) -> set[str]:
    query = f"SELECT key FROM bank_lines JOIN {_KEYED} USING (id) WHERE {COUNTS_HERE}"
    return set(await fetch_column(db, query))


async def matched_automatically(db: Db, keys: Collection[str]) -> list[BankLine]:
    """The latest come first, so that a return is undone before its payout's own line."""
    query = f"""SELECT {", ".join(BankLine.__struct_fields__)}
                FROM bank_lines JOIN {_KEYED} USING (id)
                WHERE key = ANY($1) AND payout IS NOT NULL AND decided_by IS NULL
                ORDER BY id DESC"""
    return [BankLine(*row) for row in await db.fetch(query, list(keys))] if keys else []


async def open_all(db: Db) -> None:
    await db.execute("UPDATE bank_lines SET decided_by = NULL WHERE decided_by = $1", ELSEWHERE)


async def claims(db: Db) -> dict[str, Claim]:
    """How strongly this cell claims each line. Needs `open_all` and `matching.compare` first."""
    query = f"""SELECT key, CASE
                    WHEN payout IS NOT NULL OR decided_by IS NOT NULL THEN {Claim.DECIDED}
                    WHEN id IN (SELECT line_id FROM naming) THEN {Claim.NAMED}
                    WHEN ({FIRST_RULE}) IS NOT NULL THEN {Claim.RULED}
                    WHEN id IN (SELECT line_id FROM fitting) THEN {Claim.FITS}
                    ELSE {Claim.NONE} END
                FROM bank_lines l JOIN {_KEYED} USING (id)"""
    return {key: Claim(claim) for key, claim in (await fetch_mapping(db, query)).items()}


async def only_fits(db: Db) -> dict[str, str]:
    """The payout that each line would be matched to by its amount alone."""
    query = f"""SELECT key, payout FROM fitting JOIN expected USING (n)
                JOIN {_KEYED} ON id = line_id WHERE is_unique"""
    return await fetch_mapping(db, query)


async def set_aside(db: Db, keys: Collection[str], refused: dict[str, str]) -> None:
    """Mark the open lines that other cells answer for, and rule out the `refused` matches."""
    await db.execute(
        f"""UPDATE bank_lines l SET decided_by = wanted.mark, not_payout = wanted.not_payout FROM (
                SELECT id, CASE WHEN key IN (SELECT unnest($1::text[])) THEN $2 END AS mark,
                       coalesce($3::jsonb ->> key, not_payout) AS not_payout
                FROM bank_lines JOIN {_KEYED} USING (id)
            ) wanted
            WHERE l.id = wanted.id AND payout IS NULL AND coalesce(decided_by, $2) = $2
              AND (decided_by, l.not_payout) IS DISTINCT FROM (mark, wanted.not_payout)""",
        list(keys),
        ELSEWHERE,
        refused,
    )


async def key_if_open(db: Db, line_id: int) -> str | None:
    query = f"""SELECT key FROM bank_lines JOIN {_KEYED} USING (id)
                WHERE id = $1 AND payout IS NULL AND decided_by IS NULL"""
    return await fetch_value(db, query, line_id)


async def line_with_key(db: Db, key: str) -> int | None:
    return await fetch_value(db, f"SELECT id FROM {_KEYED} WHERE key = $1", key)


async def is_copy(db: DbOrPool, line_id: int) -> bool:
    query = "SELECT true FROM bank_lines WHERE id = $1 AND decided_by = $2"
    return bool(await db.fetchval(query, line_id, ELSEWHERE))
