"""Merchants, and the routes by which payments find them."""

from collections.abc import Collection
from datetime import datetime

from msgspec import json, structs

from db.postgres.pool import Db, RowStream, fetch_mapping, stream
from domain.errors import BadInputError
from domain.ledger.journals import HOUSE
from domain.merchant.profile import Merchant
from domain.merchant.terms import DatedTerms, MerchantTerms

_TERMS = json.Decoder(MerchantTerms).decode
_DATED_TERMS = "id, floor(extract(epoch FROM valid_from))::bigint, terms::text"
_FIELDS = Merchant.__struct_fields__[:-1]
_WITH_ROUTES = """
    SELECT m.*, ARRAY(SELECT route FROM routes WHERE merchant = m.id ORDER BY 1) AS routes
    FROM merchants m"""
# A seller that was only discovered gives its account up to a merchant that a person adds.
_FREE_UNUSED_SELLERS = """
    DELETE FROM routes r WHERE route = ANY($1) AND route = 'account:' || merchant COLLATE "default"
       AND NOT EXISTS (SELECT FROM accounts WHERE merchant = r.merchant)
       AND NOT EXISTS (SELECT FROM payments WHERE merchant = r.merchant)
       AND NOT EXISTS (SELECT FROM merchant_terms WHERE merchant = r.merchant)
       AND NOT EXISTS (SELECT FROM api_keys WHERE merchant = r.merchant)"""


async def lock(db: Db, merchant_id: str) -> Merchant | None:
    row = await db.fetchrow(f"{_WITH_ROUTES} WHERE id = $1 FOR NO KEY UPDATE", merchant_id)
    return Merchant(**row) if row else None


async def read(db: Db, merchant_id: str) -> Merchant | None:
    row = await db.fetchrow(f"{_WITH_ROUTES} WHERE id = $1", merchant_id)
    return Merchant(**row) if row else None


async def exists(db: Db, merchant_id: str) -> bool:
    return bool(await db.fetchval("SELECT true FROM merchants WHERE id = $1", merchant_id))


async def any_payment(db: Db) -> bool:
    return bool(await db.fetchval("SELECT EXISTS (SELECT FROM payments)"))


async def save(db: Db, merchant: Merchant) -> None:
    await db.execute(
        f"""INSERT INTO merchants ({", ".join(_FIELDS)})
            VALUES ({", ".join(f"${i + 1}" for i in range(len(_FIELDS)))})
            ON CONFLICT (id) DO UPDATE
            SET {", ".join(f"{n} = excluded.{n}" for n in _FIELDS[1:])}""",
        *structs.astuple(merchant)[:-1],
    )
    await db.execute("DELETE FROM routes WHERE merchant = $1", merchant.id)
    await db.execute(_FREE_UNUSED_SELLERS, merchant.routes)
    taken = await db.fetchrow("SELECT * FROM routes WHERE route = ANY($1)", merchant.routes)
    if taken:
        why = f"{taken['route']} already leads to the merchant {taken['merchant']}"
        is_seller = taken["route"] == f"account:{taken['merchant']}"
        raise BadInputError(why + (", which is in use: update that one" if is_seller else ""))
    await db.execute(
        "INSERT INTO routes SELECT unnest($1::text[]), $2", merchant.routes, merchant.id
    )


async def add_terms(db: Db, merchant_id: str, valid_from: datetime, terms: MerchantTerms) -> None:
    query = "INSERT INTO merchant_terms (merchant, valid_from, terms) VALUES ($1, $2, $3)"
    await db.execute(query, merchant_id, valid_from, terms)


async def terms_of(db: Db, merchants: Collection[str] | None) -> dict[str, list[DatedTerms]]:
    """Every set of terms that these merchants, or all, have had or will have."""
    rows = await db.fetch(
        f"""SELECT merchant, {_DATED_TERMS}
            FROM merchant_terms WHERE $1::text[] IS NULL OR merchant = ANY($1)""",
        None if merchants is None else list(merchants),
    )
    found: dict[str, list[DatedTerms]] = {}
    for merchant_id, terms_id, valid_from, terms in rows:
        found.setdefault(merchant_id, []).append(DatedTerms(terms_id, valid_from, _TERMS(terms)))
    return found


async def terms_by_id(db: Db, ids: Collection[int | None]) -> dict[int, DatedTerms]:
    query = f"SELECT {_DATED_TERMS} FROM merchant_terms WHERE id = ANY($1)"
    rows = await db.fetch(query, list(ids))
    return {id_: DatedTerms(id_, valid_from, _TERMS(terms)) for id_, valid_from, terms in rows}


async def resolve(db: Db, routes: Collection[str]) -> dict[str, str]:
    """A merchant's own id in a payment's metadata needs no route."""
    return await fetch_mapping(
        db,
        """SELECT 'metadata:' || id, id FROM merchants WHERE id = ANY($2)
           UNION ALL SELECT route, merchant FROM routes WHERE route = ANY($1)""",
        list(routes),
        [route.removeprefix("metadata:") for route in routes if route.startswith("metadata:")],
    )


async def note_unknown_routes(db: Db, connection: str, seen: Collection[tuple[str, str]]) -> None:
    """Routes and their payments. A cell notes them, as they may lead to another's merchant."""
    await db.execute(
        """INSERT INTO unknown_routes SELECT $1, * FROM unnest($2::text[], $3::text[])
           ORDER BY 2, 3 ON CONFLICT DO NOTHING""",
        connection,
        *zip(*seen, strict=True),
    )


async def add_sellers(db: Db, accounts: list[str]) -> None:
    """Give each account a merchant of the same id. `accounts` are sorted, for the locks' sake."""
    await db.execute(
        """WITH added AS (
               INSERT INTO merchants (id, name) SELECT id, id FROM unnest($1::text[]) id
               ON CONFLICT DO NOTHING
           ) INSERT INTO routes SELECT 'account:' || id, id FROM unnest($1::text[]) id
           ON CONFLICT DO NOTHING""",
        accounts,
    )


Seller = tuple[list[str], bool]  # its connected accounts, and whether we pay it ourselves


async def sellers_among(db: Db, merchants: Collection[str], prefix: str) -> dict[str, Seller]:
    rows = await db.fetch(
        """SELECT id, array_agg(substr(route, 9) ORDER BY route), paid_by = 'us'
           FROM merchants JOIN routes ON merchant = id
           WHERE id = ANY($1) AND starts_with(route, 'account:' || $2) GROUP BY id""",
        list(merchants),
        prefix,
    )
    return {row[0]: (row[1], row[2]) for row in rows}


async def seller_histories(db: Db, prefix: str) -> dict[str, list[Seller | None]]:
    """What each merchant that was ever a seller is now, and was before, newest first."""
    rows = await db.fetch(
        f"""SELECT id, routes, paid_by FROM (
                SELECT id, routes, paid_by, NULL::bigint AS change FROM ({_WITH_ROUTES}) now
                UNION ALL SELECT detail ->> 'id',
                    ARRAY(SELECT jsonb_array_elements_text(detail -> 'routes')),
                    detail ->> 'paid_by', id
                FROM audit WHERE action = 'merchant_saved'
                UNION ALL SELECT id, ARRAY['account:' || id COLLATE "default"], 'provider', 0
                FROM merchants WHERE starts_with(id, $1)  -- as it was discovered
                UNION ALL SELECT $2, '{{}}', 'provider', 0
            ) versions ORDER BY change DESC NULLS FIRST""",
        prefix,
        HOUSE,
    )
    found: dict[str, list[Seller | None]] = {}
    for merchant_id, routes, paid_by in rows:
        accounts = [r.partition(":")[2] for r in routes if r.startswith(f"account:{prefix}")]
        seller = (sorted(accounts), paid_by == "us") if accounts else None
        if seller not in (versions := found.setdefault(merchant_id, [])):
            versions.append(seller)
    return {merchant_id: versions for merchant_id, versions in found.items() if any(versions)}


def listing(db: Db, after: str | None, limit: int | None, only: str | None = None) -> RowStream:
    query = f"""SELECT m.*, (
                    SELECT terms FROM merchant_terms WHERE merchant = m.id AND valid_from <= now()
                    ORDER BY valid_from DESC, id DESC LIMIT 1
                ) FROM ({_WITH_ROUTES}) m
                WHERE ($1::text IS NULL OR id > $1) AND ($3::text IS NULL OR id = $3)
                ORDER BY id LIMIT $2"""
    return stream(db, query, after, limit, only)


async def account_endings(db: Db, merchants: list[str]) -> dict[str, str]:
    """The last characters of the number of each merchant's bank account."""
    query = """SELECT p.merchant, ltrim(coalesce(detail ->> 'iban', detail ->> 'number'), '…')
               FROM payout_accounts p JOIN approvals a ON a.id = approval_id
               WHERE p.merchant = ANY($1)"""
    return await fetch_mapping(db, query, merchants)
