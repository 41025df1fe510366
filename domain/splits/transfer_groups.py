"""Divide the transfers that name only a group among the charges that share it.

The fold books them all to whichever charge came first. Nothing here depends on which that was.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import compress, islice
from operator import indexOf

from msgspec import structs

from domain.evidence.coverage import DAY
from domain.ledger.booking import Payment
from domain.ledger.facts import Kind, names_merchant
from domain.ledger.history import History, total
from domain.ledger.journals import Account
from domain.ledger.seller_shares import division_of, seller_postings
from domain.ledger.transfers import SellerHistory, SellerMovement
from domain.money import rounded_quotient
from domain.splits.legs import Bucket, Part
from domain.splits.movement_verdict import apportion
from domain.splits.seller_verdict import Charge


@dataclass(eq=False)
class Claim:
    """What one charge has for these accounts, or for any where it names none."""

    ref: str
    history: History  # without the group's transfers
    accounts: Collection[str]
    share: int | None  # None where nothing says what is due
    given: list[SellerMovement] = field(default_factory=list)
    _sums: Counter[tuple[str, str]] = field(default_factory=Counter)  # by account and currency
    _sent: Counter[str] = field(default_factory=Counter)  # by account, with its own transfers
    by_transfer: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        for each in _transfers(self.history):
            self._sent[each.account] += each.amount

    @cached_property
    def at(self) -> int:
        return min([each.at for each in self.history.captures])

    def room(self, currency: str, at: int) -> int:
        """What was left to send at that time. With no rate yet, currencies count as equal."""
        history, sellers = self.history, self.history.sellers
        captured = total(history.captures)
        lost = total([each for each in history.refunds + history.disputes if each.at <= at])
        share = captured if self.share is None else self.share
        left = Fraction(share * max(0, captured - lost), captured) if captured > 0 else Fraction()
        rates = sellers.rates if sellers else {}
        own = [each for each in _transfers(history) if each.amount > 0 or each.at <= at]
        sent = [*[((m.account, m.currency), m.amount) for m in own], *self._sums.items()]
        for (account, sent_in), amount in sent:
            if not self.accounts or account in self.accounts:
                left -= amount * rates.get(sent_in, 1)
        return round(left / rates.get(currency, 1))

    def sent_to(self, account: str) -> int:
        return self._sent.get(account, 0)

    def part_of(self, transfer: str) -> int:
        return self.by_transfer.get(transfer, 0)

    def take(self, movement: SellerMovement, amount: int) -> None:
        self.given.append(structs.replace(movement, amount=0))
        self.adjust(self.given[-1], amount)

    def adjust(self, given: SellerMovement, by: int) -> None:
        given.amount += by
        self._sums[given.account, given.currency] += by
        self._sent[given.account] += by
        self.by_transfer[given.ref] += by


class _Rooms:
    """What each claim has left for one account and currency.

    A group may have thousands of charges and as many transfers, so only the rooms of claims that
    have changed are worked out again.
    """

    def __init__(self, transfer: SellerMovement, claims: Sequence[Claim], changes: int) -> None:
        theirs = [each for each in claims if not each.accounts or transfer.account in each.accounts]
        self.theirs = [c for c in theirs if c.history.currency == transfer.currency] or theirs
        self.agreed = dict.fromkeys([each for each in self.theirs if each.share is not None], 0)
        self.others = dict.fromkeys([each for each in self.theirs if each.share is None], 0)
        self.total, self._changes_seen = 0, changes
        self._work_out(transfer, self.theirs)

    def catch_up(self, transfer: SellerMovement, changed: Sequence[Claim]) -> None:
        self._work_out(transfer, set(changed[self._changes_seen :]))
        self._changes_seen = len(changed)

    def _work_out(self, transfer: SellerMovement, claims: Iterable[Claim]) -> None:
        for each in claims:
            if each in (rooms := self.others if each.share is None else self.agreed):
                room = max(0, each.room(transfer.currency, transfer.at))
                self.total, rooms[each] = self.total + room - rooms[each], room

    def fill_agreed(self, amount: int) -> dict[Claim, int]:
        """The first that is due just this amount, or else the oldest."""
        rooms = self.agreed.values()
        if amount in rooms:
            return {next(islice(self.agreed, indexOf(rooms, amount), None)): amount}
        return _fill(amount, compress(self.agreed.items(), rooms))


def group_of(payment: Payment) -> str:
    return max([f.key for f in payment.facts if f.kind is Kind.TRANSFER_GROUP], default="")


def by_group_alone(payment: Payment) -> set[str]:
    """The ids of its transfers that name no charge."""
    return {f.note for f in payment.facts if f.kind is Kind.TRANSFER_GROUP and f.note}


def regrouped(first: Charge, charges: Sequence[Charge]) -> dict[str, Charge]:
    """Each charge of a group with its part of the transfers, which the fold gave to `first`."""
    ids, last = by_group_alone(first.payment), max([each.last_moved_at for each in charges])
    charges = [each for each in charges if each.history.captures]
    if not charges or last < (first.history.opened_at or 0):
        return {}
    # Terms that came with the seller of the group's transfers are for all its charges, or none.
    is_one_sellers = not any(names_merchant(each.payment.facts) for each in charges)
    own = {}
    for each in charges:
        terms = first.terms if is_one_sellers and each.terms is None else each.terms
        if each is first and not (is_one_sellers or names_merchant(each.payment.facts)):
            terms = None
        kept = [m for m in _transfers(each.history) if m.ref not in ids]
        own[each.payment.ref] = replace(each, history=_with(each.history, kept), terms=terms)
    claims = [claim for each in own.values() for claim in _claims(each)]
    parts = _divided([each for each in _transfers(first.history) if each.ref in ids], claims)
    for booked in charges:
        judged = own[booked.payment.ref]
        transfers = _transfers(judged.history) + parts[booked.payment.ref]
        judged.history = _with(judged.history, sorted(transfers, key=lambda m: (m.at, -m.amount)))
        judged.corrections, judged.group_moved_at = _corrections(booked, judged), last
    return own


def _transfers(history: History) -> list[SellerMovement]:
    return history.sellers.transfers if history.sellers else []


def _with(history: History, transfers: list[SellerMovement]) -> History:
    sellers = structs.replace(history.sellers or SellerHistory([], []), transfers=transfers)
    return structs.replace(history, sellers=sellers)


def _claims(charge: Charge) -> list[Claim]:
    ref, history = charge.payment.ref, charge.history
    if shares := charge.supplied_shares:
        return [Claim(ref, history, [part.account], part.amount) for part in shares]
    division = division_of(charge.payment.position, history, charge.terms)
    return [
        Claim(ref, history, charge.named_accounts, division.share if division.agreed_by else None)
    ]


def _corrections(booked: Charge, judged: Charge) -> list[tuple[str, str, int]]:
    gains: Counter[tuple[str, str]] = Counter()
    for sign, charge in ((1, booked), (-1, judged)):
        for each in seller_postings(charge.payment.position, charge.history, charge.terms, ""):
            if each.account != Account.MERCHANT_PAYABLE:
                gains[each.account, each.currency] += sign * each.amount
    return [(*key, amount) for key, amount in gains.items() if amount]


def _divided(
    transfers: Sequence[SellerMovement], claims: Sequence[Claim]
) -> dict[str, list[SellerMovement]]:
    """Each charge's parts of the transfers and their reversals, which come oldest first."""
    claims = sorted(claims, key=lambda each: (each.at, each.ref))
    _give_all(transfers, claims)
    parts: dict[str, dict[tuple[object, ...], SellerMovement]] = {each.ref: {} for each in claims}
    for claim in claims:
        for each in claim.given:  # summed, so that two equal parts are not taken for a repeat
            kind = (each.account, each.currency, each.is_repeat, each.amount < 0 and each.key)
            first = parts[claim.ref].setdefault(kind, structs.replace(each, amount=0))
            first.amount += each.amount
    return {ref: [p for p in own.values() if p.amount] for ref, own in parts.items()}


def _give_all(transfers: Sequence[SellerMovement], claims: Sequence[Claim]) -> None:
    moved = [
        (each.at, claim)
        for claim in claims
        for each in claim.history.refunds + claim.history.disputes
    ]
    moved += [(each.at, claim) for claim in claims for each in _transfers(claim.history)]
    to_come = deque(sorted(moved, key=lambda each: each[0]))
    changed: list[Claim] = []
    rooms: dict[tuple[str, str], _Rooms] = {}
    latest: dict[tuple[str, int, str], str] = {}
    for each in transfers:
        while to_come and to_come[0][0] <= each.at:
            changed.append(to_come.popleft()[1])
        if each.amount <= 0:
            changed += _take_back(each, claims)
            continue
        if (key := (each.account, each.currency)) not in rooms:
            rooms[key] = _Rooms(each, claims, len(changed))
        rooms[key].catch_up(each, changed)
        alike = (each.account, each.amount, each.currency)
        changed += _give(each, claims, rooms[key], latest.get(alike))
        latest[alike] = each.ref


def _give(
    transfer: SellerMovement, claims: Sequence[Claim], rooms: _Rooms, earlier_alike: str | None
) -> list[Claim]:
    """Agreed shares are paid first, oldest first. Other charges have the rest in proportion."""
    left = transfer.amount
    if earlier_alike and left > rooms.total:
        parts = {each: each.part_of(earlier_alike) for each in claims}
        if sum(parts.values()) == left:
            return _add(structs.replace(transfer, is_repeat=True), parts)
    parts = rooms.fill_agreed(left)
    left -= sum(parts.values())
    others = list(compress(rooms.others, rooms.others.values())) if left else []
    unpaid = [c for c in others if c.at <= transfer.at and c.sent_to(transfer.account) <= 0]
    others = unpaid if sum([rooms.others[each] for each in unpaid]) >= left else others
    if left and others:
        weights = [Part(Bucket.SELLER, str(n), rooms.others[c]) for n, c in enumerate(others)]
        parts |= {others[int(each.account)]: each.amount for each in apportion(weights, left)}
    elif left:  # more than any is due, or to a seller that none names
        among = list(parts) or rooms.theirs or claims
        last = ([each for each in among if each.at <= transfer.at] or among)[-1]
        parts[last] = parts.get(last, 0) + left
    return _add(transfer, parts)


def _take_back(reversal: SellerMovement, claims: Sequence[Claim]) -> list[Claim]:
    """It answers a refund or dispute of any of the charges, or else withdraws its transfer."""
    left, by = -reversal.amount, reversal.at + DAY
    paid = [each for each in reversed(claims) if each.sent_to(reversal.account) > 0]
    paid.sort(key=lambda each: not each.part_of(reversal.ref))
    holders = [each for each in paid if reversal.ref in each.by_transfer]
    is_repeat = any(m.is_repeat for each in holders for m in each.given if m.ref == reversal.ref)
    refunded = (
        (each, min(each.sent_to(reversal.account), _given_back_at_most(each, reversal, by)))
        for each in ([] if is_repeat else paid)
    )
    parts = _fill(left, refunded)
    changed = _add(reversal, {each: -amount for each, amount in parts.items()}) + holders
    left -= sum(parts.values())
    for each in holders:
        for given in reversed(each.given):
            if given.ref == reversal.ref and given.amount > 0:
                withdrawn = min(left, given.amount, max(0, each.sent_to(reversal.account)))
                each.adjust(given, -withdrawn)
                left -= withdrawn
    return changed + _add(reversal, {(paid or claims)[0]: -left})


def _given_back_at_most(claim: Claim, reversal: SellerMovement, by: int) -> int:
    """The seller's proportion of the charge's losses, less what it has already given back."""
    history, captured = claim.history, total(claim.history.captures)
    lost = total([each for each in history.refunds + history.disputes if each.at <= by])
    own = [each.amount for each in claim.given if each.account == reversal.account]
    sent = sum([each for each in own if each > 0])
    due = rounded_quotient(sent * (captured - lost), captured) if captured > 0 else 0
    return sum(own) - due if lost > 0 or captured <= 0 else 0


def _fill(amount: int, rooms: Iterable[tuple[Claim, int]]) -> dict[Claim, int]:
    parts = {}
    for claim, room in rooms:
        if (part := min(amount, room)) > 0:
            parts[claim], amount = part, amount - part
        if amount <= 0:
            break
    return parts


def _add(movement: SellerMovement, parts: dict[Claim, int]) -> list[Claim]:
    """Returns the claims that it changed."""
    changed = [claim for claim, amount in parts.items() if amount]
    for claim in changed:
        claim.take(movement, parts[claim])
    return changed
