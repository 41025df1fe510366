"""tallygate operators"""

import click

from cells.routing import routed
from cli.options import number, paged
from cli.output import print_result, print_rows
from cli.running import actor, group, opened_database
from domain.access.operators import ROLES
from services.access import operators as operators_service, totp

_ROLE = click.Choice([role.value for role in ROLES])


async def _print_link(name: str, path: str) -> None:
    sentence = f"{name} chooses a password at this path of the API. It works once, for a day:"
    await print_result({"name": name, "link": path}, sentence, [path])


@group()
def operators() -> None:
    """The people who sign in to the console."""


@operators.command()
@click.argument("name")
@click.option("--role", required=True, type=_ROLE)
async def add(name: str, role: str) -> None:
    """Add a person, and show their one-time link."""
    async with opened_database() as database:
        path = await operators_service.add(database, actor(), name, role)
    await _print_link(name, path)


@operators.command("list")
@paged
async def list_(limit: int | None, after: str | None) -> None:
    """Operators, oldest first."""
    async with opened_database() as database:
        rows = operators_service.list_operators(database, number(after), limit)
        await print_rows(rows, "id name role state signs_in_with signed_in_at", limit=limit)


@operators.command("role")
@click.argument("name")
@click.argument("role", type=_ROLE)
async def set_role(name: str, role: str) -> None:
    """Change a person's role, from their next page on."""
    async with opened_database() as database:
        await routed(operators_service.set_role)(database, actor(), name, role)
    await print_result({"name": name, "role": role}, f"{name} now has the role {role}.")


@operators.command()
@click.argument("name")
async def disable(name: str) -> None:
    """Sign a person out everywhere, and void their password, second factor and link."""
    async with opened_database() as database:
        await routed(operators_service.disable)(database, actor(), name)
    await print_result({"disabled": name}, f"Disabled {name}.")


@operators.command()
@click.argument("name")
async def enable(name: str) -> None:
    """Let a disabled person sign in at the identity provider again."""
    async with opened_database() as database:
        await operators_service.enable(database, actor(), name)
    await print_result({"enabled": name}, f"Enabled {name}.")


@operators.command("reset-totp")
@click.argument("name")
async def reset_totp(name: str) -> None:
    """Remove the second factor of someone who has lost it, and sign them out."""
    async with opened_database() as database:
        await totp.reset(database, actor(), name)
    await print_result({"reset": name}, f"Removed the second factor of {name}.")


@operators.command()
@click.argument("name")
async def link(name: str) -> None:
    """A new one-time link, for someone who has lost their password or was disabled."""
    async with opened_database() as database:
        path = await operators_service.link(database, actor(), name)
    await _print_link(name, path)
