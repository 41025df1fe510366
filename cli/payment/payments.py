"""tallygate payments"""

import click

from cells.routing import routed
from cli.options import number, output_format, paged
from cli.output import heading, print_json, print_rows, print_table
from cli.running import group, opened_database
from domain.errors import BadInputError
from domain.ledger.booking import ID_PREFIX
from services.ledger import positions

COLUMNS = "id provider_ref connection currency authorized captured refunded disputed status"
_STORY = {
    "orders": "order_id created_at currency amount status matched_on matched_by",
    "invoices": "id number reference currency amount tax without_payment",
    "disputes": "dispute_ref opened_at status reason currency amount due_by",
    "requests": "id created_at kind currency amount state code",
    "attempts": "request key started_at finished_at outcome code",
    "events": "at what currency amount ref parked",
    "deliveries": "id received_at origin event_type state reason",
    "facts": "at kind key currency amount note delivery parked",
    "journals": "journal effective_on merchant line account currency amount memo",
    "report_rows": "source at label movement_ref currency amount net_currency gross fee net",
    "provider_payouts": "connection payout at currency amount",
    "bank_lines": "id account booked_on currency amount payout",
    "splits": "step movement state currency amount detail",
    "findings": "id state severity kind detail resolved_by",
    "holds": "blocked mode findings since overridden_until",
    "settlement_lines": "settlement date kind currency amount reason",
    "payouts": "id settlement currency amount state end_to_end_id paid_on reason",
}
# Many payments have none of these, and so many empty tables would bury the rest.
_ONLY_IF_ANY = (
    "requests",
    "attempts",
    "splits",
    "payouts",
    "orders",
    "invoices",
    "disputes",
    "provider_payouts",
    "bank_lines",
)
_connection = click.option("--connection", metavar="NAME")


@group()
def payments() -> None:
    """Positions, and the story of one payment. ID is ours, the provider's, or an order's."""


@payments.command("list")
@_connection
@click.option("--merchant", metavar="ID")
@paged
async def list_(
    connection: str | None, merchant: str | None, limit: int | None, after: str | None
) -> None:
    """Positions, newest first."""
    async with opened_database() as database:
        before = number(after, ID_PREFIX)
        rows = routed(positions.list_positions)(database, connection, merchant, before, limit)
        await print_rows(rows, COLUMNS, limit=limit)


@payments.command()
@click.argument("name", metavar="ID")
@_connection
async def show(name: str, connection: str | None) -> None:
    """One payment's position. Given an order's id, the order with its payments."""
    from services.orders import story as orders

    async with opened_database() as database:
        found = await routed(orders.positions_named)(database, name, connection)
        if found is None:
            found = [await routed(positions.position)(database, name, connection)]
        elif await routed(orders.order_id_of)(database, name) and (
            output_format() == "table" or (output_format() == "json" and len(found) != 1)
        ):
            from cli.orders import print_order

            await print_order(await routed(orders.tell)(database, name))
            return
        if output_format() == "json" and len(found) == 1:
            (one,) = found
            paid = await routed(orders.orders_of_payment)(
                database, one["connection"], one["provider_ref"]
            )
            await print_json(one | {"orders": paid})
            return
    await print_rows(found, f"{COLUMNS} suspense merchant merchant_reference")


@payments.command()
@click.argument("name", metavar="ID")
@_connection
async def explain(name: str, connection: str | None) -> None:
    """One payment's story, from our request and its webhooks to its batch and payout."""
    from services.ledger.story import explain as story_of
    from services.orders import story as orders

    if output_format() == "csv":
        raise click.UsageError("a story has several tables, so use --json")
    async with opened_database() as database:
        if found := await routed(orders.positions_named)(database, name, connection):
            if len(found) > 1:
                refs = ", ".join(each["provider_ref"] for each in found[:10])
                raise BadInputError(f"{name} has several payments, so name one: {refs}")
            name, connection = found[0]["provider_ref"], found[0]["connection"]
        story = await routed(story_of)(database, name, connection)
    if output_format() == "json":
        await print_json(story)
        return
    position = [story["payment"]] if story["payment"] else []
    await print_table(position, f"{COLUMNS} merchant", "Only the provider knows this payment.")
    for part, columns in _STORY.items():
        if story[part] or part not in _ONLY_IF_ANY:
            heading(part.replace("_", " ").capitalize())
            await print_table(story[part], columns)
    heading("Gate")
    click.echo("Open." if story["gate"]["allowed"] else f"Closed. {story['gate']['detail']}")


@payments.command()
async def lapsing() -> None:
    """Uncaptured authorisations near their deadline, or just past it."""
    columns = "provider_ref connection currency authorized lapses_at stated_by_provider"
    async with opened_database() as database:
        await print_rows(routed(positions.lapsing)(database), columns)
