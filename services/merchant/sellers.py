"""Whose a payment is. A platform's seller becomes a merchant when its account is first seen."""

from collections.abc import Collection

from db import merchant
from db.postgres.pool import Db
from domain.delivery.inbox import ParsedEvent
from domain.ledger.facts import BY_TRANSFER, Fact, Kind
from providers.base import Adapter


async def merchants_of(db: Db, accounts: Collection[str]) -> dict[str, str]:
    """The merchant of each connected account. A new one takes the account's id as its own."""
    routes = {f"account:{account}": account for account in accounts}
    found = await merchant.resolve(db, routes) if routes else {}
    if unknown := sorted(routes[route] for route in routes.keys() - found):
        await merchant.add_sellers(db, unknown)
        found = await merchant.resolve(db, routes)
    return {routes[route]: merchant_id for route, merchant_id in found.items()}


async def add_routes(
    db: Db, adapter: Adapter, events: Collection[ParsedEvent]
) -> set[tuple[str, str]]:
    """Add the fact that names each update's merchant. A seller that has none yet is given one.

    Returns the routes that led to no merchant, each with its payment.
    """
    updates = [event.update for event in events if event.update]
    routes = {route for update in updates for route in update.routes}
    merchants = await merchant.resolve(db, routes) if routes else {}
    accounts = {event.connected_account for event in events}
    accounts |= {update.seller for update in updates}
    if adapter.has_connected_accounts:
        named = f"account:{adapter.seller_prefix}"
        unknown = (route for route in routes if route.startswith(named) and route not in merchants)
        accounts |= {route.removeprefix("account:") for route in unknown}
    sellers = await merchants_of(db, accounts - {""})
    merchants |= {f"account:{account}": seller for account, seller in sellers.items()}
    passed_over = set()
    for update in updates if routes or merchants else ():
        if update.facts:
            for rank, route in enumerate(update.routes):
                if route in merchants:
                    at = max([fact.at for fact in update.facts])
                    update.facts.append(Fact(Kind.ROUTED, merchants[route], rank, "", at))
                    break
                passed_over.add((route, update.ref))
            if update.seller:
                seller, first = sellers[update.seller], update.facts[0].at
                update.facts.append(Fact(Kind.ROUTED, seller, 0, "", first, BY_TRANSFER))
    return passed_over
