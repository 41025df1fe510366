"""tallygate keys, and tallygate audit"""

from datetime import timedelta
from typing import Any

import click
from asyncpg import Record

from cli.options import ROW_ID, number, paged
from cli.output import print_result, print_rows
from cli.running import actor, database, keyring, runs
from db import audit as audit_db
from db import keys as keys_db
from db import merchant as merchant_db
from db.payout_approvals import with_holders
from db.pool import Db
from domain.access import Role
from domain.duration import parse_duration
from domain.errors import NotFoundError
from domain.ledger import HOUSE


@click.group()
def keys() -> None:
    """API keys, for /v1."""


@keys.command()
@click.option("--role", required=True, type=click.Choice([role.value for role in Role]))
@click.option("--merchant", metavar="ID", help=f"Whose a merchant key is.  [default: {HOUSE}]")
@click.option("--per-second", type=click.IntRange(1, 10**6), default=1000, show_default=True)
@runs
async def create(role: str, merchant: str | None, per_second: int) -> None:
    """Make a key, and show it this once."""
    if merchant and role != Role.MERCHANT:
        raise click.UsageError("only a key with the role merchant is tied to one")
    merchant = (merchant or HOUSE) if role == Role.MERCHANT else None
    async with database() as db:
        if merchant and not await merchant_db.exists(db, merchant):
            raise NotFoundError(f"no merchant has the id {merchant}")
        made = await _create(db, role, merchant, per_second)
    await print_result(made, made["key"])


async def _create(db: Db, role: str, merchant: str | None, per_second: int) -> dict[str, Any]:
    key_id, key = await keys_db.create(db, role, merchant, per_second)
    made = {"id": key_id, "role": role, "merchant": merchant}
    await audit_db.write(db, actor(), "key_created", made)
    return {"key": key, **made}


async def _revoke(db: Db, key_id: int, after: timedelta) -> Record:
    if (revoked := await keys_db.revoke(db, key_id, after)) is None:
        raise NotFoundError(f"no working key has the id {key_id}")
    await audit_db.write(db, actor(), "key_revoked", {"id": key_id, "after": after})
    return revoked


@keys.command()
@click.argument("key_id", metavar="ID", type=ROW_ID)
@click.option(
    "--overlap", default="1h", show_default=True, help="How long the old key still works."
)
@runs
async def rotate(key_id: int, overlap: str) -> None:
    """Replace a key with a new one of the same role, merchant and rate."""
    async with database() as db:
        made = await _create(db, *await _revoke(db, key_id, parse_duration(overlap)))
    await print_result(made, made["key"])


@keys.command("list")
@runs
async def list_() -> None:
    """Every key, without its secret."""
    async with database() as db:
        await print_rows(
            map(dict, await keys_db.listing(db)),
            "id role merchant per_second created_at revoked_at",
        )


@keys.command()
@click.argument("key_id", metavar="ID", type=ROW_ID)
@runs
async def revoke(key_id: int) -> None:
    """Stop a key from working, within a second."""
    async with database() as db:
        await _revoke(db, key_id, timedelta(0))
    await print_result({"revoked": key_id}, "Revoked.")


@click.command()
@paged
@runs
async def audit(limit: int | None, after: str | None) -> None:
    """The append-only trail of overrides, resolutions, imports and other acts, newest first."""
    async with database() as db:
        rows = with_holders(db, keyring(), audit_db.listing(db, number(after), limit))
        await print_rows(rows, "id at actor action detail", limit=limit)
