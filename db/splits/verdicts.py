"""What was agreed for each payment, the verdict on each movement, and the platform's share."""

from collections.abc import Collection, Sequence

from msgspec import json, structs

from db.postgres.pool import Db, columns, fetch_column, names, unnest
from domain.ledger.booking import Payment
from domain.splits.legs import Basis, Expectation, Part, Split, SplitState
from domain.splits.platform_share import PlatformShare

_KEY = "ref text, step text, movement text"
_FIELDS = f"""{_KEY}, merchant text, at bigint, currency text, amount bigint, booked_currency text,
              state text, detail text, ours bigint, theirs bigint, source text,
              expectation_id bigint, expected text, booked text"""
_CHANGING = names(_FIELDS).split(", ")[3:]
_SAVE = f"""INSERT INTO splits (connection, {names(_FIELDS)}) SELECT $1, * FROM {unnest(_FIELDS, 2)}
            ON CONFLICT (ref, connection, step, movement)
            DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _CHANGING)}"""
_SHARE_KEY = "ref text, merchant text, account text, currency text, day date"

decode_parts = json.Decoder(list[Part]).decode
_encode = json.Encoder().encode


async def needing_verdicts(db: Db, connection: str, payments: Collection[Payment]) -> list[str]:
    """The payments that have a split, an expectation, or a merchant with a split profile."""
    return await fetch_column(
        db,
        f"""WITH splitting AS MATERIALIZED (SELECT merchant FROM merchant_terms
                                            WHERE merchant = ANY($5) AND terms ? 'split')
            SELECT name FROM {unnest("name text, reference text, owner text", 2)}
            WHERE (EXISTS (SELECT FROM splitting) OR (SELECT min(id) FROM splits) > 0
                   OR (SELECT min(id) FROM split_expectations) > 0)
              AND (owner IN (SELECT merchant FROM splitting)
                   OR (SELECT true FROM splits WHERE ref = name AND connection = $1 LIMIT 1)
                   OR (SELECT true FROM split_expectations
                       WHERE subject IN (name, reference) AND connection = $1 LIMIT 1))""",
        connection,
        *columns([(each.ref, each.reference, each.merchant) for each in payments]),
        list({each.merchant for each in payments}),
    )


async def add_expectation(
    db: Db,
    connection: str,
    subject: str,
    movement: str,
    source: Basis,
    currency: str,
    parts: Sequence[Part],
) -> None:
    await db.execute(
        """INSERT INTO split_expectations (connection, subject, movement, source, currency, parts)
           VALUES ($1, $2, $3, $4, $5, $6)""",
        connection,
        subject,
        movement,
        source,
        currency,
        _encode(parts).decode(),
    )


async def expectations(
    db: Db, connection: str, subjects: Collection[str]
) -> dict[str, list[Expectation]]:
    """Oldest first."""
    rows = await db.fetch(
        """SELECT subject, id, movement, source, currency, parts FROM split_expectations
           WHERE subject = ANY($2) AND connection = $1 ORDER BY id""",
        connection,
        list(subjects),
    )
    found: dict[str, list[Expectation]] = {}
    for subject, id_, movement, source, currency, parts in rows:
        stated = Expectation(id_, movement, source, currency, decode_parts(parts))
        found.setdefault(subject, []).append(stated)
    return found


async def load(db: Db, connection: str, refs: Collection[str]) -> dict[str, list[Split]]:
    rows = await db.fetch(
        f"""SELECT {names(_FIELDS)} FROM unnest($2::text[]) AS wanted (name), LATERAL (
                SELECT * FROM splits WHERE ref = name AND connection = $1 OFFSET 0
            ) s""",
        connection,
        list(refs),
    )
    found: dict[str, list[Split]] = {}
    for row in rows:
        split = Split(*row[:-2])
        split.expected, split.booked = decode_parts(row[-2]), decode_parts(row[-1])
        found.setdefault(split.ref, []).append(split)
    return found


async def save(db: Db, connection: str, changed: Sequence[Split], gone: Sequence[Split]) -> None:
    if gone:
        await db.execute(
            f"""DELETE FROM splits s USING {unnest(_KEY, 2)}
                WHERE s.ref = ANY($2) AND s.connection = $1
                  AND (s.ref, s.step, s.movement) = (given.ref, given.step, given.movement)""",
            connection,
            *columns([(each.ref, each.step, each.movement) for each in gone]),
        )
    if changed:
        rows = [
            (*structs.astuple(s)[:-2], _encode(s.expected).decode(), _encode(s.booked).decode())
            for s in changed
        ]
        await db.execute(_SAVE, connection, *columns(rows))


async def replace(db: Db, connection: str, refs: Collection[str], splits: Sequence[Split]) -> None:
    """`splits` are all the verdicts that `refs` now have."""
    if refs:
        kept = [(each.ref, each.step, each.movement) for each in splits] or [("", "", "")]
        await db.execute(
            f"""DELETE FROM splits WHERE ref = ANY($2) AND connection = $1
                AND (ref, step, movement) NOT IN (SELECT * FROM {unnest(_KEY, 3)})""",
            connection,
            list(refs),
            *columns(kept),
        )
    await save(db, connection, splits, ())


async def converted_and_reported(db: Db, connection: str, after: str, limit: int) -> list[str]:
    """Payments whose legs wait for a rate that a settlement report may now have given."""
    return await fetch_column(
        db,
        f"""SELECT DISTINCT ref FROM splits s
            WHERE state IN ('{SplitState.UNVERIFIED}', '{SplitState.AWAITING}') AND connection = $1
              AND ref > $2 AND booked_currency <> currency AND expected <> '[]' AND EXISTS (
                  SELECT FROM rows_of_payment($1, s.ref) r
                  WHERE r.net_currency = s.booked_currency
              ) ORDER BY ref LIMIT $3""",
        connection,
        after,
        limit,
    )


async def converted_in_import(db: Db, connection: str, import_id: int) -> list[str]:
    """Payments whose legs may have been judged at a rate that this import states anew."""
    return await fetch_column(
        db,
        """SELECT DISTINCT ref FROM splits s
           WHERE connection = $1 AND booked_currency <> currency AND booked <> '[]'
             AND EXISTS (SELECT FROM report_rows_of($1, s.ref) WHERE import_id = $2)
           ORDER BY ref""",
        connection,
        import_id,
    )


async def replace_shares(
    db: Db, connection: str, refs: Collection[str], shares: Sequence[PlatformShare]
) -> None:
    """`shares` are all that these payments now have."""
    await db.execute(
        """UPDATE platform_shares SET amount = 0
           WHERE ref = ANY($2) AND connection = $1 AND amount IS DISTINCT FROM 0""",
        connection,
        list(refs),
    )
    if shares:
        await db.execute(
            f"""INSERT INTO platform_shares (connection, {names(_SHARE_KEY)}, amount, scope)
                SELECT $1, * FROM {unnest(f"{_SHARE_KEY}, amount bigint, scope text", 2)}
                ON CONFLICT (connection, {names(_SHARE_KEY)}, scope)
                DO UPDATE SET amount = excluded.amount""",
            connection,
            *columns(shares),
        )


async def with_unposted_shares(db: Db, connection: str, after: str, limit: int) -> list[str]:
    query = """SELECT DISTINCT ref FROM platform_shares WHERE amount IS DISTINCT FROM posted
                  AND connection = $1 AND ref > $2 ORDER BY ref LIMIT $3"""
    return await fetch_column(db, query, connection, after, limit)


async def take_unposted_shares(
    db: Db, connection: str, refs: Collection[str]
) -> list[PlatformShare]:
    """Each share with the amount to post now. The caller must hold the connection's lock."""
    of_these = "ref = ANY($2) AND connection = $1 AND amount <> posted"
    rows = await db.fetch(
        f"""WITH taken AS (UPDATE platform_shares SET posted = amount WHERE {of_these})
            SELECT {names(_SHARE_KEY)}, amount - posted, scope FROM platform_shares
            WHERE {of_these} ORDER BY day, ref, account""",
        connection,
        list(refs),
    )
    return [PlatformShare(*row) for row in rows]
