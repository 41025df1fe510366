"""tallygate encryption"""

import click

from cells.routing import routed
from cli.output import print_result
from cli.running import FAULT, actor, group, opened_database
from domain.access.master_key import MasterKey
from services.access import encryption as encryption_service


@group()
def encryption() -> None:
    """Make, check and rotate the key that encrypts stored secrets."""


@encryption.command("new-key")
async def new_key() -> None:
    """Print a new key for encryption_keys. It is stored nowhere."""
    key = MasterKey.generate()
    await print_result({"key": key.text, "fingerprint": key.fingerprint}, key.text)
    click.echo(f"Its fingerprint is {key.fingerprint}. Back it up before you use it.", err=True)


@encryption.command()
async def status() -> int:
    """Which keys are given, and which the database needs. Exits 1 if that one is missing."""
    async with opened_database() as database:
        found = await routed(encryption_service.status)(database)
    if not found["ok"]:
        await print_result(found, f"Fault: {found['fault']}.")
        return FAULT
    notes = [_use_of(key, found["given"][0], found["needed"]) for key in found["given"]]
    made = f"{found['data_keys']} data key(s), the newest of {found['newest_made_at']:%F}"
    await print_result(found, f"The keys open all {made}.", notes)
    return 0


def _use_of(key: str, first: str, needed: list[str]) -> str:
    if key in needed:
        return f"{key} is in use."
    if key == first:
        return f"{key} is first, so `tallygate encryption rotate` will move to it."
    return f"{key} is not in use. Keep a copy for as long as any backup from its time."


@encryption.command()
async def rotate() -> None:
    """Move to the first of encryption_keys, and start a new data key.

    Give every `serve` and `worker` that key first. None of them need stop.
    """
    async with opened_database() as database:
        rotated = await routed(encryption_service.rotate)(database, actor())
    await print_result(
        rotated,
        f"Only the key {rotated['to']} is needed now. Data key {rotated['data_key']} is in use.",
        ["Back up the database now: what is encrypted from here on needs that data key."],
    )
