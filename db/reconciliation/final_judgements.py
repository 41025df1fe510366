"""Judgements that stand until what they were made from changes, and the check that it has not."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import msgpack

from db.postgres.pool import Db, fetch_mapping, fetch_value, planned_without
from domain.findings.kinds import ObservedFinding

_FINDINGS = msgpack.Decoder(list[ObservedFinding])


class FinalJudgement(NamedTuple):
    ref: str
    is_booked: bool
    settled: bool
    findings: list[ObservedFinding]


def _fingerprint(ref: str) -> str:
    """SQL that reads everything that a payment is judged by. $2 stands for the rules.

    That includes its twins: itself in other connections, and a payment whose charge has its id.
    """
    return f"""(
        SELECT bit_xor(hash) FROM (
            SELECT hash_record_extended(p, $2) # coalesce((
                SELECT bit_xor(hash_record_extended(e, $2)) FROM entries e WHERE payment_id = p.id
            ), 0) FROM payments p WHERE p.ref = {ref}
            UNION ALL SELECT hash_record_extended(r, $2) FROM rows_of_payment($1, {ref}) r
            UNION ALL SELECT (
                SELECT hash_record_extended(p, $2) FROM payments p
                WHERE (p.ref, p.connection) = (r.payment_ref, $1)
            ) FROM listed_rows r
            WHERE (key, connection) = ('capture_total:' || {ref}, $1) AND payment_ref <> {ref}
        ) inputs (hash))"""


async def fingerprints(db: Db, connection: str, basis: int, refs: Sequence[str]) -> dict[str, int]:
    query = f"SELECT name, {_fingerprint('name')} FROM unnest($3::text[]) AS wanted (name)"
    async with planned_without(db, "seqscan"):
        return await fetch_mapping(db, query, connection, basis, refs)


async def stored(db: Db, connection: str) -> list[str]:
    query = "SELECT ARRAY(SELECT ref FROM final_judgements WHERE connection = $1 ORDER BY ref)"
    return await fetch_value(db, query, connection)


async def standing(
    db: Db, connection: str, basis: int, first: str, last: str
) -> list[FinalJudgement]:
    """Those in a range of ids whose payments, read again in full, are exactly as they were."""
    async with planned_without(db, "seqscan"):
        rows = await db.fetch(
            f"""SELECT ref, is_booked, settled, findings FROM final_judgements f
                WHERE ref BETWEEN $3 AND $4 AND connection = $1
                  AND fingerprint = {_fingerprint("f.ref")}""",
            *(connection, basis, first, last),
        )
    return [FinalJudgement(row[0], row[1], row[2], _FINDINGS.decode(row[3])) for row in rows]


async def keep_only(db: Db, connection: str, refs: Sequence[str]) -> None:
    await db.execute(
        """DELETE FROM final_judgements
           WHERE connection = $1 AND ref <> ALL($2::text[] COLLATE "C")""",
        connection,
        refs,
    )


async def add(
    db: Db, connection: str, judgements: Sequence[FinalJudgement], fingerprints: dict[str, int]
) -> None:
    records = [
        (ref, connection, fingerprints[ref], is_booked, settled, msgpack.encode(findings))
        for ref, is_booked, settled, findings in judgements
        if fingerprints[ref] is not None
    ]
    if records:
        await db.copy_records_to_table("final_judgements", records=records)
