"""Payments whose gate workflow is due a signal."""

from asyncpg import Record

from db.postgres.pool import Db, fetch_value

# What is at stake in a finding, in its currency.
EXPOSURE = """CASE WHEN kind = 'currency_mismatch' THEN abs(coalesce(ours, 0))
              ELSE abs(coalesce(theirs, 0) - coalesce(ours, 0)) END"""


async def count(db: Db, most: int) -> int:
    return await fetch_value(db, "SELECT count(*) FROM (SELECT FROM gate_signals LIMIT $1) s", most)


async def take(db: Db, limit: int) -> list[Record]:
    """The largest exposures first. Currencies take turns, since their amounts do not compare.

    `override` is the input of an `override` signal, or null if the holds merely changed.
    """
    return await db.fetch(
        """WITH RECURSIVE currencies (code) AS (
               SELECT min(currency) FROM gate_signals
               UNION ALL SELECT (SELECT min(currency) FROM gate_signals WHERE currency > code)
               FROM currencies WHERE code IS NOT NULL
           ), taken AS (
               DELETE FROM gate_signals WHERE id = ANY(ARRAY(
                   SELECT id FROM currencies, LATERAL (
                       SELECT id, exposure FROM gate_signals WHERE currency = code
                       ORDER BY exposure DESC, id LIMIT $1 FOR UPDATE SKIP LOCKED
                   ) largest
                   ORDER BY row_number() OVER (PARTITION BY code ORDER BY exposure DESC, id), id
                   LIMIT $1
               )) RETURNING *
           )
           SELECT connection, ref, (
               SELECT jsonb_build_object(
                   'request_id', substring(request FROM '^override (.*)'), 'approver', approver,
                   'reason', reason, 'filed_at', filed_at, 'expires_at', expires_at
               ) FROM overrides WHERE id = override_id
           ) AS override FROM taken ORDER BY exposure DESC, id""",
        limit,
    )


def adding(findings: str) -> str:
    """SQL that adds one signal for each payment of these findings, with its largest exposure."""
    return f"""INSERT INTO gate_signals (connection, ref, currency, exposure)
               SELECT DISTINCT ON (provider_ref, connection)
                      connection, provider_ref, coalesce(currency, ''), {EXPOSURE} AS exposure
               FROM {findings} WHERE holds AND provider_ref IS NOT NULL
               ORDER BY provider_ref, connection, exposure DESC"""


async def add_for_every_hold(db: Db) -> None:
    await db.execute(adding("holds"))
