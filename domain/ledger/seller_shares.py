"""Divide a platform's payment between it and its sellers, and post what it sent and took."""

from collections import Counter

from msgspec import Struct, structs

from domain.evidence.coverage import DAY
from domain.ledger.history import History, total
from domain.ledger.journals import PROVIDER_PAYS, Account, Posting
from domain.ledger.position import Position
from domain.ledger.postings import NOTHING, as_sellers_own, payment_postings
from domain.ledger.transfers import SellerHistory, SellerMovement
from domain.merchant.terms import MerchantTerms, Rate
from domain.money import rounded_quotient
from domain.splits.legs import Basis

_PAYABLE, _CLEARING = Account.MERCHANT_PAYABLE.value, Account.PROCESSOR_TRANSFERS.value
_REVENUE, _CONVERSION = Account.FEE_REVENUE.value, Account.CONVERSION.value
TRANSFER, APPLICATION_FEE = "transfer", "application_fee"  # lines of the ledger
_NO_FEE = Rate()


class Division(Struct, gc=False):
    """Amounts are in the payment's currency. An application fee comes back apart from them."""

    agreed_by: Basis | None  # None where only the transfers show what the sellers' share is
    share: int  # the sellers', before refunds and disputes
    due: int  # what they should have been sent by now, net of reversals
    due_but_for_disputes: int
    sent: int
    rounding: int  # how far `sent` may rightly be off
    kept: int = 0  # the platform's revenue
    borne: int = 0  # the platform's part of the disputes


def division_of(
    position: Position, history: History, terms: MerchantTerms | None, supplied: int | None = None
) -> Division:
    """A seller gives back at least its proportion of a refund or dispute, and at most all of it."""
    sellers, currency = history.sellers or SellerHistory([], []), history.currency
    captured = position.captured - position.excess_captured
    refunded, disputed = position.refunded - position.excess_refunded, position.disputed
    net = captured - refunded - disputed
    sent = sum([sellers.value(each, currency) or 0 for each in sellers.transfers])
    agreed_by, share = _agreed_share(sellers, captured, currency, terms, supplied)
    if agreed_by is None and (meant := meant_transfers(history)):
        # What was refunded before the first transfer is already left out of it.
        early_refunds, early_disputes = (
            total([each for each in moved if each.at < meant[0].at])
            for moved in (history.refunds, history.disputes)
        )
        captured -= early_refunds + early_disputes
        refunded, disputed = refunded - early_refunds, disputed - early_disputes
        share = sum([sellers.value(each, currency) or 0 for each in meant]) or captured
    share = max(0, min(share, captured))

    def left_after(loss: int) -> int:
        return share - rounded_quotient(share * min(max(loss, 0), captured), captured)

    lost = max(0, refunded + disputed)
    most = most_but_for_disputes = share
    if lost and share:
        most, most_but_for_disputes = left_after(lost), left_after(refunded)
    least = max(0, share - lost)
    rounding = len(history.refunds + history.disputes) if lost and 0 < share < captured else 0
    if sellers.rates:
        rounding += len(sellers.transfers) * (int(max(sellers.rates.values())) + 1)
    is_right = least - rounding <= sent <= most + rounding
    due = max(0, sent if is_right else min(max(sent, least), most))
    borne = max(0, min(disputed, disputed - (most_but_for_disputes - due)), due - net)
    borne = borne if disputed > 0 else 0
    return Division(
        agreed_by, share, due, most_but_for_disputes, sent, rounding, net - due + borne, borne
    )


def _agreed_share(
    sellers: SellerHistory,
    captured: int,
    currency: str,
    terms: MerchantTerms | None,
    supplied: int | None,
) -> tuple[Basis | None, int]:
    """Our commission is earned once: the terms count only where the charge names none."""
    if supplied is not None:
        return Basis.SUPPLIED, supplied
    if sellers.agreed_transfer is not None:
        return Basis.CHARGE, round(sellers.agreed_transfer * captured)
    if sellers.fees or sellers.is_direct:
        return Basis.CHARGE, captured
    if terms and terms.fee != _NO_FEE:
        return Basis.TERMS, captured - terms.fee.of(captured, currency)
    return Basis.CHARGE if sellers.destination else None, captured


def meant_transfers(history: History) -> list[SellerMovement]:
    """The transfers, less those that repeat another, and less what was withdrawn."""
    transfers = history.sellers.transfers if history.sellers else []
    made = [each for each in transfers if each.amount > 0]
    if len(transfers) < 2:
        return made
    lost_at = min([each.at for each in history.refunds + history.disputes], default=None)
    withdrawn: Counter[str] = Counter()  # reversed for no refund or dispute
    for each in transfers:
        if each.amount < 0 and (lost_at is None or each.at + DAY < lost_at):
            withdrawn[each.ref] -= each.amount
    standing = [each for each in made if each.amount > withdrawn[each.ref] and not each.is_repeat]
    if not standing:
        standing, withdrawn = made, Counter()
    standing = sorted(standing, key=lambda each: withdrawn[each.ref])
    first = {(each.account, each.amount, each.currency): each for each in reversed(standing)}
    meant = [structs.replace(m, amount=m.amount - withdrawn[m.ref]) for m in first.values()]
    return sorted(meant, key=lambda each: (each.at, each.key))


def settle_fee(position: Position, history: History, terms: MerchantTerms | None) -> None:
    """Replace the terms' fee with what the platform really earns of this payment."""
    if (sellers := history.sellers) is None:
        return
    if sellers.is_direct or sellers.destination:  # the money has gone, so none can be held back
        position.reserve, position.reserve_until = 0, None
    position.fee = sum([each.amount for each in sellers.fees if each.currency == history.currency])
    if not sellers.is_direct and history.captures:
        position.fee += division_of(position, history, terms).kept


def seller_postings(
    position: Position, history: History, terms: MerchantTerms | None, scope: str
) -> list[Posting]:
    """All that a payment which involves a seller has posted, once it has reached `position`."""
    sellers, currency = history.sellers or SellerHistory([], []), history.currency
    postings = payment_postings(NOTHING, structs.replace(position, fee=0), scope)
    owed = (_PAYABLE, PROVIDER_PAYS if position.provider_pays else "")
    if sellers.is_direct:
        postings = as_sellers_own(postings, scope, only=_PAYABLE)
    elif history.captures:
        division = division_of(position, history, terms)
        postings += _pair("fee", owed, (_REVENUE, ""), currency, division.kept)
        postings += _pair("dispute", (Account.DISPUTES.value, ""), owed, currency, division.borne)
    clearing = (_CLEARING, scope.partition("/")[0])  # always the platform's own balance
    for each in sellers.transfers:
        value = sellers.value(each, currency)
        side = (each.currency, each.amount) if value is None else (currency, value)
        postings += _cleared(TRANSFER, owed, side, clearing, in_balance(sellers, each), 1)
    for each in sellers.fees:
        earned, taken = (each.currency, each.amount), in_balance(sellers, each)
        postings += _cleared(APPLICATION_FEE, (_REVENUE, ""), earned, clearing, taken, -1)
    return postings


def in_balance(sellers: SellerHistory, movement: SellerMovement) -> tuple[str, int]:
    """The currency and amount by which it moved the platform's balance."""
    if fact := sellers.converted.get(movement.key):
        return fact.currency, fact.amount if movement.amount > 0 else -fact.amount
    return movement.currency, movement.amount


_Place = tuple[str, str]  # an account and its scope
_Money = tuple[str, int]


def _cleared(
    line: str, place: _Place, money: _Money, clearing: _Place, moved: _Money, sign: int
) -> list[Posting]:
    """Debit `place` and credit `clearing`, or the reverse, each in its own currency."""
    if money[0] == moved[0]:
        return _pair(line, place, clearing, money[0], sign * money[1])
    conversion = (_CONVERSION, clearing[1])
    postings = _pair(line, place, conversion, money[0], sign * money[1])
    return postings + _pair(line, conversion, clearing, moved[0], sign * moved[1])


def _pair(line: str, debit: _Place, credit: _Place, currency: str, amount: int) -> list[Posting]:
    if not amount:
        return []
    return [Posting(line, *debit, currency, amount), Posting(line, *credit, currency, -amount)]


def since_opening(
    now: list[Posting], at_opening: list[Posting], scope: str, *, knows_charge: bool
) -> list[Posting]:
    """What moved before the books began is left out, but for what the seller was owed then.

    Without the charge, its earlier transfers are taken to have paid just what was owed.
    """
    postings = list(now)
    for each in at_opening:
        postings.append(structs.replace(each, amount=-each.amount))
        if each.account == _PAYABLE and knows_charge:
            opening = (Account.OPENING_BALANCE.value, scope)
            owed = (_PAYABLE, each.scope)
            postings += _pair("opening", owed, opening, each.currency, each.amount)
    return postings
