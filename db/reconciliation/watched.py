"""The payments that did not wholly agree at the last run, which the next one looks at again."""

from collections.abc import Sequence
from typing import NamedTuple

from db.findings import digest
from db.postgres.pool import MEDIUM_WORK_MEM, Db, planned_without


class Watched(NamedTuple):
    ref: str
    settled: bool
    # The rest are given only for a final judgement.
    is_booked: bool | None = None
    fingerprint: int | None = None
    kinds: list[str] | None = None  # of its findings


_STAGED = ", ".join(Watched._fields)
_CHANGING = (*Watched._fields[1:], "findings_digest")


async def begin_staging(db: Db) -> None:
    await db.execute(
        f"CREATE TEMP TABLE to_watch ON COMMIT DROP AS SELECT {_STAGED} FROM watched WITH NO DATA"
    )


async def stage(db: Db, payments: Sequence[Watched]) -> None:
    if payments:
        await db.copy_records_to_table("to_watch", records=payments)


async def commit_staged(
    db: Db, connection: str, lapsed: Sequence[str] | None, *, may_release: bool
) -> None:
    """Call it between staging the findings and committing them.

    Final judgements stand, except the `lapsed` ones. None means that every payment was compared.
    """
    end = "DELETE FROM" if may_release else "UPDATE"
    unset = "" if may_release else "SET fingerprint = NULL, kinds = NULL"
    stored, given = (", ".join(f"{side}.{n}" for n in _CHANGING) for side in ("w", "excluded"))
    await db.execute(MEDIUM_WORK_MEM)
    async with planned_without(db, "nestloop"):
        await db.execute(
            f"""{end} watched w {unset} WHERE connection = $1
                AND (fingerprint IS NULL OR $2::text[] IS NULL OR ref = ANY($2))
                AND NOT EXISTS (SELECT FROM to_watch t WHERE t.ref = w.ref)""",
            connection,
            lapsed,
        )
        await db.execute(
            f"""INSERT INTO watched AS w (connection, {_STAGED}, findings_digest)
                SELECT $1, t.*, {digest("s")} FROM to_watch t
                LEFT JOIN seen s ON s.subject = t.ref AND s.kind = ANY(t.kinds)
                GROUP BY {_STAGED}
                ON CONFLICT (ref, connection) DO UPDATE SET ({", ".join(_CHANGING)}) = ({given})
                WHERE ({stored}) IS DISTINCT FROM ({given})""",
            connection,
        )
