"""Judge what a platform's sellers were sent. Callers hold the connection's lock."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from db import merchant
from db.evidence import reports
from db.ledger import calendar as calendar_db, payments as payments_db
from db.postgres.pool import Db
from db.splits import transfer_groups, verdicts as verdicts_db
from domain.evidence.reported_movements import moment
from domain.evidence.reports import RowKind, Source
from domain.ledger.booking import Booking, Payment, TermsFor
from domain.ledger.facts import Fact, Kind, PaymentUpdate
from domain.ledger.history import History, history_of
from domain.ledger.journals import HOUSE, PROVIDER_PAYS, Account
from domain.ledger.position import Status
from domain.splits.legs import Split, SplitState, Step
from domain.splits.platform_share import PlatformShare
from domain.splits.seller_verdict import Charge, SellerVerdict, verdicts_on
from domain.splits.transfer_groups import by_group_alone, group_of, regrouped
from services.merchant import terms
from services.merchant.sellers import merchants_of
from services.runtime import ProviderConnection


@dataclass
class Judged:
    splits: list[Split] = field(default_factory=list)
    shares: list[PlatformShare] = field(default_factory=list)
    updates: list[PaymentUpdate] = field(default_factory=list)


@dataclass
class ChargeSource:
    """Loads stored payments with all that they are judged by."""

    connection: str
    provider: str
    sellers_among: Callable[[Db, set[str]], Awaitable[dict[str, merchant.Seller]]]

    async def load(self, db: Db, refs: Collection[str]) -> dict[str, Charge]:
        if not refs:
            return {}
        payments = list((await payments_db.load(db, self.connection, refs)).values())
        merchants = {each.merchant for each in payments}
        terms_for = await terms.of_merchants(self.provider)(db, merchants, set(refs))
        sellers = await self.sellers_among(db, merchants)
        return await _charges(db, self.connection, payments, sellers, terms_for, {})

    async def regroup(self, db: Db, charges: dict[str, Charge]) -> list[str]:
        """Divide the transfers of shared groups. Adds their other charges, and returns those."""
        name, given = self.connection, set(charges)
        groups = {group_of(each.payment) for each in charges.values()} - {""}
        firsts = set(await transfer_groups.first_of_shared(db, name, groups) if groups else ())
        found = charges | await self.load(db, firsts - given)
        for first in [found[ref] for ref in firsts if ref in found]:
            if by_group_alone(first.payment):
                later = await transfer_groups.later(db, name, group_of(first.payment))
                refs = {first.payment.ref, *later}
                found |= await self.load(db, refs - found.keys())
                charges |= regrouped(first, [found[ref] for ref in refs if ref in found])
        return list(charges.keys() - given)


async def after_fold(db: Db, connection: ProviderConnection, booking: Booking) -> Judged:
    changed = [*booking.created.values(), *booking.updated.values()]
    sellers = await _source(connection).sellers_among(db, {each.merchant for each in changed})
    touched = [each for each in changed if each.merchant in sellers or _is_transferred(each)]
    if not (touched or booking.absorbed_refs):
        return Judged()
    groups = {(group_of(each), each.ref) for each in touched}
    if later := [(name, ref) for name, ref in groups if booking.aliases.get(name, ref) != ref]:
        await transfer_groups.add_later(db, connection.name, later)
    known = [each.ref for each in touched if each.id not in booking.created]
    charges = await _charges(
        db, connection.name, touched, sellers, booking.terms_for, booking.histories
    )
    return await _judge(db, connection, charges, known + booking.absorbed_refs)


async def again(db: Db, connection: ProviderConnection, refs: Collection[str]) -> Judged:
    return await _judge(db, connection, await _source(connection).load(db, refs), refs)


def _source(connection: ProviderConnection) -> ChargeSource:
    async def sellers_now(db: Db, merchants: set[str]) -> dict[str, merchant.Seller]:
        prefix = connection.adapter.seller_prefix
        return await merchant.sellers_among(db, merchants, prefix) if merchants - {HOUSE} else {}

    return ChargeSource(connection.name, connection.rules.provider, sellers_now)


def _is_transferred(payment: Payment) -> bool:
    return payment.position.provider_pays or payment.position.status == Status.NO_SALE


async def _charges(
    db: Db,
    connection: str,
    payments: Collection[Payment],
    sellers: Mapping[str, merchant.Seller],
    terms_for: TermsFor,
    histories: Mapping[int, History],
) -> dict[str, Charge]:
    """Those of the payments that our own batches do not pay."""
    stated = await verdicts_db.expectations(db, connection, [each.ref for each in payments])
    found = {}
    for payment in payments:
        accounts, is_paid_by_us = sellers.get(payment.merchant, ([], True))
        supplied = stated.get(payment.ref, [None])[-1]
        if is_paid_by_us and not (supplied or _is_transferred(payment)):
            continue
        history = histories.get(payment.id) or history_of(payment.facts)
        first = min([each.at for each in history.captures], default=None)
        dated = terms_for(payment, first) if payment.terms_id and first is not None else None
        agreed = dated.terms if dated else None
        found[payment.ref] = Charge(payment, history, agreed, accounts, supplied)
    return found


async def _judge(
    db: Db, connection: ProviderConnection, charges: dict[str, Charge], before: Collection[str]
) -> Judged:
    """`before` are the payments that may have a verdict already."""
    name, before = connection.name, [*before, *await _source(connection).regroup(db, charges)]
    found = [(charge, verdict) for charge in charges.values() for verdict in verdicts_on(charge)]
    judged = Judged([verdict.split for _, verdict in found])
    judged.shares = await _shares(db, charges.values(), found)
    judged.updates = await _rates(db, name, judged.splits)
    judged.updates += [  # supplied shares say that the provider is to pay it
        PaymentUpdate(charge.payment.ref, [Fact(Kind.PROVIDER_PAYS, "", 0, "", verdict.split.at)])
        for charge, verdict in found
        if verdict.split.expectation_id and not charge.payment.position.provider_pays
    ]
    await verdicts_db.replace(db, name, before, judged.splits)
    if before or judged.shares:
        await verdicts_db.replace_shares(db, name, before, judged.shares)
    return judged


async def _shares(
    db: Db, charges: Iterable[Charge], found: list[tuple[Charge, SellerVerdict]]
) -> list[PlatformShare]:
    """The fold books a payment to one merchant. These move what other sellers owe or are owed."""
    moves = [(c, c.payment.merchant, *each) for c in charges for each in c.corrections]
    strays = [
        (charge, verdict.split, account, owed)
        for charge, verdict in found
        for account, owed in verdict.balances.items()
        if owed and account and account not in charge.accounts
    ]
    owners = await merchants_of(db, {account for _, _, account, _ in strays})
    for charge, split, account, owed in strays:
        if split.amount is None:  # with no charge, it is set against its own seller's other money
            split.merchant = owners[account]
        for owner, amount in ((charge.payment.merchant, owed), (owners[account], -owed)):
            moves.append((charge, owner, Account.PROCESSOR_TRANSFERS, split.currency, amount))
    moves += [
        (c, c.payment.merchant, Account.FEE_REVENUE, verdict.split.currency, gained)
        for c, verdict in found
        if (gained := verdict.unbooked_revenue)
    ]
    if not moves:
        return []
    calendar, amounts = await calendar_db.load(db), Counter[PlatformShare]()
    for charge, owner, name, currency, amount in moves:
        payment, day = charge.payment, calendar.day_of(charge.last_moved_at)
        scope = PROVIDER_PAYS if payment.position.provider_pays or charge.supplied else ""
        amounts[PlatformShare(payment.ref, owner, name, currency, day, 0, scope)] += amount
    return [share._replace(amount=amount) for share, amount in amounts.items() if amount]


async def _rates(db: Db, connection: str, splits: list[Split]) -> list[PaymentUpdate]:
    """A transfer is in the currency that its charge settled in, at the rate of the charge's row."""
    lacking = {
        split.ref: split.booked_currency
        for split in splits
        if (split.step, split.state) == (Step.TRANSFER, SplitState.UNVERIFIED)
        and split.booked_currency != split.currency
    }
    updates = []
    for ref, rows in (
        await reports.of_payments(db, connection, lacking) if lacking else {}
    ).items():
        wanted = (RowKind.CAPTURE, lacking[ref])
        settled = [r for r in rows.get(Source.SETTLEMENT, ()) if (r.kind, r.net_currency) == wanted]
        if (gross := sum([row.gross or 0 for row in settled])) > 0:
            fact = Fact(Kind.CONVERTED, "", gross, lacking[ref], moment(settled[0]))
            updates.append(PaymentUpdate(ref, [fact], is_final_ref=False))
    return updates
