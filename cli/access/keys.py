"""tallygate keys, and tallygate audit"""

import click

from cells.routing import routed
from cli.options import ROW_ID, number, paged
from cli.output import print_result, print_rows
from cli.running import actor, command, group, opened_database
from domain.access.roles import Role
from domain.ledger.journals import HOUSE
from domain.text.duration import parse_duration
from services.access import keys as keys_service
from services.access.audit import list_audit


@group()
def keys() -> None:
    """API keys, for /v1."""


@keys.command()
@click.option("--role", required=True, type=click.Choice([role.value for role in Role]))
@click.option("--merchant", metavar="ID", help=f"Whose a merchant key is.  [default: {HOUSE}]")
@click.option("--operator", metavar="NAME", help="Whom it acts as. Without one it cannot approve.")
@click.option("--per-second", type=click.IntRange(1, 10**6), default=1000, show_default=True)
async def create(role: str, merchant: str | None, operator: str | None, per_second: int) -> None:
    """Make a key, and show it this once."""
    async with opened_database() as database:
        made = await routed(keys_service.create)(
            database, actor(), role, merchant, per_second, operator
        )
    await print_result(made, made["key"])


@keys.command()
@click.argument("key_id", metavar="ID", type=ROW_ID)
@click.option(
    "--overlap", default="1h", show_default=True, help="How long the old key still works."
)
async def rotate(key_id: int, overlap: str) -> None:
    """Replace a key with a new one of the same role, merchant, operator and rate."""
    async with opened_database() as database:
        made = await routed(keys_service.rotate)(database, actor(), key_id, parse_duration(overlap))
    await print_result(made, made["key"])


@keys.command("list")
async def list_() -> None:
    """Every key, without its secret."""
    async with opened_database() as database:
        await print_rows(
            map(dict, await routed(keys_service.list_keys)(database)),
            "id role merchant operator per_second created_at revoked_at",
        )


@keys.command()
@click.argument("key_id", metavar="ID", type=ROW_ID)
async def revoke(key_id: int) -> None:
    """Stop a key from working, within a second, and void its requests that wait for approval."""
    async with opened_database() as database:
        await routed(keys_service.revoke)(database, actor(), key_id)
    await print_result({"revoked": key_id}, "Revoked.")


@command()
@paged
async def audit(limit: int | None, after: str | None) -> None:
    """The append-only trail of overrides, resolutions, imports and other acts, newest first."""
    async with opened_database() as database:
        rows = routed(list_audit)(database, number(after), limit)
        await print_rows(rows, "id at actor action detail", limit=limit)
