"""Which cell this database is, and the rows that every cell has a copy of."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import asyncpg
from asyncpg import Record

from db.access.keyring import Keyring
from db.outgoing.endpoints import remove_endpoint, secret_label
from db.postgres.pool import Db, DbOrPool, fetch_column, fetch_mapping, fetch_value
from domain.errors import BadInputError
from domain.ledger.journals import HOUSE

_NOT_ONE_CELLS = f"merchant IS NULL OR merchant = '{HOUSE}'"
# Each table's key, and which of its rows are copied.
COPIED = {
    "operators": ("id", "true"),
    "api_keys": ("id", _NOT_ONE_CELLS),
    "column_mappings": ("name", "true"),
}
_HAS_COPIED = "coalesce(copied_at >= pg_postmaster_start_time(), false)"
# A copy may have been revoked while the home cell was down. After a restore, an id may be reused.
_EARLIER_REVOCATION = """least(excluded.revoked_at,
    CASE WHEN api_keys.digest = excluded.digest THEN api_keys.revoked_at END)"""
_ONLY_FOR_SIGNING_IN = ["password", "totp_secret", "totp_step", "signed_in_at"]


async def this_cell(db: DbOrPool) -> Record | None:
    """None until the database has become one."""
    try:
        return await db.fetchrow("SELECT name, number FROM cells WHERE is_this")
    except asyncpg.UndefinedTableError:
        return None


async def lock(db: Db) -> None:
    await db.execute("SELECT pg_advisory_xact_lock(hashtext('tallygate cells'))")


async def become(db: Db, name: str, number: int) -> None:
    try:
        await db.execute("SELECT become_cell($1, $2)", name, number)
    except asyncpg.ObjectNotInPrerequisiteStateError:
        raise BadInputError(
            f"cells.{name}: its database already has data of its own. A new cell needs an empty "
            "one, and existing data belongs at the top-level database_url"
        ) from None


async def enlist(db: Db, name: str, number: int) -> None:
    await db.execute("INSERT INTO cells VALUES ($1, $2) ON CONFLICT DO NOTHING", name, number)


async def with_books(db: DbOrPool, connections: Collection[str]) -> list[str]:
    """Those of the connections that have stored anything here."""
    query = """SELECT name FROM connections WHERE name = ANY($1) AND (
                   (SELECT true FROM deliveries WHERE connection = name LIMIT 1)
                   OR (SELECT true FROM imports WHERE connection = name LIMIT 1))"""
    return await fetch_column(db, query, list(connections))


async def rows_to_copy(db: Db, table: str) -> list[dict[str, Any]]:
    query = f"SELECT to_jsonb(t) - $1::text[] FROM {table} t WHERE {COPIED[table][1]}"
    return await fetch_column(db, query, _ONLY_FOR_SIGNING_IN)


async def store_copies(db: Db, table: str, rows: Sequence[dict[str, Any]]) -> None:
    key, names = COPIED[table][0], ", ".join(rows[0])
    values = {name: f"excluded.{name}" for name in rows[0] if name != key}
    if table == "api_keys":
        values["revoked_at"] = _EARLIER_REVOCATION
    changes = ", ".join(f"{name} = {value}" for name, value in values.items())
    await db.execute(
        f"""INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE
            SELECT {names} FROM jsonb_populate_recordset(NULL::{table}, $1)
            ON CONFLICT ({key}) DO UPDATE SET {changes}""",
        rows,
    )


async def revoked_earlier(db: Db, keys: Sequence[dict[str, Any]]) -> dict[int, datetime]:
    """Given the home cell's keys, when the copies of those end that end sooner here."""
    query = """SELECT id, own.revoked_at FROM api_keys own
               JOIN jsonb_populate_recordset(NULL::api_keys, $1) home USING (id, digest)
               WHERE own.revoked_at < coalesce(home.revoked_at, 'infinity')"""
    return await fetch_mapping(db, query, keys)


async def note_copied(db: Db) -> None:
    await db.execute(f"UPDATE cells SET copied_at = now() WHERE is_this AND NOT {_HAS_COPIED}")


async def has_copied_since_start(db: Db) -> bool:
    """If not, it may have been down when a key was revoked."""
    return bool(await db.fetchval(f"SELECT {_HAS_COPIED} FROM cells WHERE is_this"))


async def keep_only_mappings(db: Db, names: Collection[str]) -> None:
    await db.execute("DELETE FROM column_mappings WHERE name <> ALL($1)", list(names))


async def endpoints_to_copy(db: Db) -> list[Record]:
    """Those that get the events of more than one cell."""
    return await db.fetch(
        f"""SELECT *, md5((url, events, enabled, secret, old_secret_until)::text) AS digest
            FROM webhook_endpoints WHERE {_NOT_ONE_CELLS}"""
    )


async def copied_endpoints(db: Db) -> dict[int, str]:
    query = "SELECT id, copy_of FROM webhook_endpoints WHERE copy_of IS NOT NULL"
    return await fetch_mapping(db, query)


async def secrets_of(db: Db, keyring: Keyring, endpoint: Record) -> list[bytes | None]:
    label, sealed = secret_label(endpoint["id"]), (endpoint["secret"], endpoint["old_secret"])
    return [each and await keyring.open(db, label, each) for each in sealed]


async def store_endpoint(
    db: Db, keyring: Keyring, endpoint: Record, secrets: Sequence[bytes | None]
) -> None:
    """Each cell has data keys of its own, so the secrets are sealed again."""
    kept = ("id", "merchant", "created_at", "url", "events", "enabled", "old_secret_until")
    changed = (*kept[3:], "copy_of", "secret", "old_secret")
    label = secret_label(endpoint["id"])
    await db.execute(
        f"""INSERT INTO webhook_endpoints ({", ".join((*kept[:3], *changed))})
            OVERRIDING SYSTEM VALUE VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
            ON CONFLICT (id) DO UPDATE SET resting_until = DEFAULT,
                {", ".join(f"{name} = excluded.{name}" for name in changed)}""",
        *(endpoint[name] for name in (*kept, "digest")),
        *[each and await keyring.seal(db, label, each) for each in secrets],
    )


async def remove_endpoints(db: Db, ids: Collection[int]) -> None:
    for each in ids:
        await remove_endpoint(db, each)


async def make_database(db: Db, name: str) -> None:
    if not await db.fetchval("SELECT true FROM pg_database WHERE datname = $1", name):
        await db.execute(
            await fetch_value(db, "SELECT format('CREATE DATABASE %I', $1::text)", name)
        )
