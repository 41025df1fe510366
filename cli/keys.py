"""tallygate keys, and tallygate audit"""

import click

from cli.options import ROW_ID, number, paged
from cli.output import print_result, print_rows
from cli.running import actor, database, runs
from db import audit as audit_db
from db import keys as keys_db
from db import merchant as merchant_db
from domain.errors import NotFoundError
from domain.ledger import HOUSE


@click.group()
def keys() -> None:
    """API keys, for /v1."""


@keys.command()
@click.option(
    "--role", required=True, type=click.Choice(["merchant", "viewer", "operator", "admin"])
)
@click.option("--merchant", metavar="ID", help=f"Whose a merchant key is.  [default: {HOUSE}]")
@runs
async def create(role: str, merchant: str | None) -> None:
    """Make a key, and show it this once."""
    if merchant and role != "merchant":
        raise click.UsageError("only a key with the role merchant is tied to one")
    merchant = (merchant or HOUSE) if role == "merchant" else None
    async with database() as db:
        if merchant and not await merchant_db.exists(db, merchant):
            raise NotFoundError(f"no merchant has the id {merchant}")
        key_id, key = await keys_db.create(db, role, merchant)
        made = {"id": key_id, "role": role, "merchant": merchant}
        await audit_db.write(db, actor(), "key_created", made)
    await print_result({"key": key, **made}, key)


@keys.command("list")
@runs
async def list_() -> None:
    """Every key, without its secret."""
    async with database() as db:
        await print_rows(
            map(dict, await keys_db.listing(db)), "id role merchant created_at revoked_at"
        )


@keys.command()
@click.argument("key_id", metavar="ID", type=ROW_ID)
@runs
async def revoke(key_id: int) -> None:
    """Stop a key from working, at once."""
    async with database() as db:
        if not await keys_db.revoke(db, key_id):
            raise NotFoundError(f"no working key has the id {key_id}")
        await audit_db.write(db, actor(), "key_revoked", {"id": key_id})
    await print_result({"revoked": key_id}, "Revoked.")


@click.command()
@paged
@runs
async def audit(limit: int | None, after: str | None) -> None:
    """The append-only trail of overrides, resolutions, imports and other acts, newest first."""
    async with database() as db:
        rows = audit_db.listing(db, number(after), limit)
        await print_rows(rows, "id at actor action detail", limit=limit)
