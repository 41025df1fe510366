"""Who is at the keyboard, for the commands that take two operators."""

import os

import click

from cells.routing import routed
from cli.running import actor, opened_database
from domain.access.operators import token_digest
from domain.errors import BadInputError
from domain.settlement.approvals import Caller
from services.access import keys
from services.access.sessions import authenticate

KEY_VARIABLE = "TALLYGATE_OPERATOR_KEY"
operator_option = click.option(
    "--operator",
    metavar="NAME",
    help=f"Act as this operator, after signing in. Or set {KEY_VARIABLE} to their key.",
)


def _ask_for_code() -> str:
    return str(click.prompt("Code from their app", err=True))


async def identify(operator: str | None) -> Caller:
    """The operator named by --operator or by their key, or else only the system's user name."""
    if operator is not None:
        password = click.prompt(f"Password of {operator}", hide_input=True, err=True)
        async with opened_database() as database:
            return Caller.of(await authenticate(database, operator, password, _ask_for_code))
    if not (key := os.environ.get(KEY_VARIABLE)):
        return Caller(actor())
    async with opened_database() as database:
        holder = await routed(keys.holder)(database, token_digest(key.strip()))
    if holder is None or holder.operator is None:
        raise BadInputError(f"{KEY_VARIABLE} is not a working key of an operator")
    return Caller(holder.operator.name, holder.operator, holder.key_id)
