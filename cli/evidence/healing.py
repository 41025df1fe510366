"""tallygate backfill, and tallygate heal"""

from pathlib import Path

import click

from cells.routing import routed
from cli.evidence.files import load_files
from cli.evidence.options import FILE, mapping_option, read_options
from cli.output import print_result, printable
from cli.progress import busy, progress_bar
from cli.running import actor, command, runtime
from domain.evidence.files import ReadOptions
from services.evidence import healing
from services.evidence.backfill import backfill as backfill_history
from services.runtime import ProviderConnection, Runtime

_connection = click.option("--connection", metavar="NAME", help="[default: every one]")


def _chosen(opened: Runtime, name: str | None) -> list[ProviderConnection]:
    return [opened.connection(name)] if name else list(opened.connections.values())


async def load_history(opened: Runtime, connections: list[ProviderConnection]) -> int:
    with progress_bar() as progress:
        return sum(
            [await routed(backfill_history)(opened, c, actor(), progress) for c in connections]
        )


@command()
@click.argument("files", nargs=-1, type=FILE)
@_connection
@mapping_option
@read_options
async def backfill(
    files: tuple[Path, ...], connection: str | None, mapping: str | None, options: ReadOptions
) -> None:
    """Load history since `books_from`, from the provider's lists or from report FILES.

    It books only what is absent, and goes on from where it was stopped.
    """
    async with runtime(writes=True) as opened:
        connections = _chosen(opened, connection)
        if files:
            owners = {
                each.connection
                for each in await load_files(opened, files, options, connection, None, mapping)
            }
            connections = [each for each in connections if each.name in owners]
        loaded = await load_history(opened, connections)
    await print_result(
        {"loaded": loaded}, f"Loaded {loaded:,} record(s). Next: tallygate reconcile"
    )


@command()
@click.argument("refs", metavar="[PAYMENT]...", nargs=-1)
@_connection
@click.option(
    "--include-young", is_flag=True, help="Also those still within grace, as after a restore."
)
async def heal(refs: tuple[str, ...], connection: str | None, *, include_young: bool) -> None:
    """Book what the provider has and no webhook told us: for these payments, or all past grace.

    A payment that the two sides state differently is left for a person.
    """
    async with runtime(writes=True) as opened:
        chosen = _chosen(opened, connection)
        with busy("Healing"):
            healed, young, left_alone = await routed(healing.heal_on_request)(
                opened, chosen, actor(), refs, include_young=include_young
            )
    for ref, why in left_alone.items():
        click.echo(f"Not healed, {printable(ref)}: {why}.", err=True)
    sentence = f"Healed {healed:,} payment(s)."
    if healed:
        sentence += " The next `tallygate reconcile` closes their findings."
    if young:
        sentence += f" Left {young:,} still within grace, which --include-young takes too."
    await print_result({"healed": healed}, sentence)
