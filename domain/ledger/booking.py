"""Apply updates to payments. Webhooks, catch-up, healing and replay all go through this."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec import Struct, structs

from domain.delivery.inbox import State
from domain.ledger.calendar import IN_UTC, Calendar
from domain.ledger.days import Days, days_of, differences, stated_days
from domain.ledger.facts import Fact, Kind, PaymentUpdate, merchant_of, merge, names_merchant
from domain.ledger.history import History, Inconsistency, history_of
from domain.ledger.journals import Journal, scope_of
from domain.ledger.position import Position, Status, position_of
from domain.ledger.postings import NOTHING
from domain.ledger.seller_shares import meant_transfers, settle_fee
from domain.ledger.shares import divide
from domain.ledger.transfers import SELLER_KINDS
from domain.merchant.terms import DatedTerms
from domain.reconciliation.integrity import is_troubled
from domain.text.visible import tidy

ID_PREFIX = "pay_"  # before our own number for a payment, wherever users see it


def number_of(name: str) -> int | None:
    """Our own number for a payment, if that is what the name gives."""
    number = name.removeprefix(ID_PREFIX)
    is_ours = number != name and number.isascii() and number.isdecimal() and len(number) < 19
    return int(number) if is_ours else None


class Payment(Struct, gc=False):
    id: int
    ref: str
    merchant: str
    account: str
    facts: list[Fact]
    position: Position
    # While `ref` may itself be an alias (a refund came before its payment), the other ids known
    # for it. None once an event has named `ref` as the payment's own id.
    provisional_aliases: list[str] | None
    reference: str | None = None
    method: str | None = None
    lapses_at: int | None = None
    troubled: bool = False  # it has parked or inconsistent facts, or money in suspense
    terms_id: int | None = None  # fixed at its first capture; 0 where the merchant then had none
    credited_epoch: int = 0  # the epoch of its latest credit, which only a later run can prove


class Change(Struct, gc=False):
    payment: Payment
    position: Position


# The terms for a payment whose first capture was made at that time.
TermsFor = Callable[[Payment, int], DatedTerms | None]


@dataclass(eq=False)
class Booking:
    """Starts from the stored payments and aliases that the updates name, and gathers the writes."""

    connection: str
    epoch: int
    default_merchant: str
    payments: dict[str, Payment]
    aliases: dict[str, str]
    new_ids: Iterator[int]
    terms_for: TermsFor
    calendar: Calendar = IN_UTC

    def __post_init__(self) -> None:
        self.created: dict[int, Payment] = {}
        self.updated: dict[int, Payment] = {}
        self.absorbed: list[int] = []
        self.absorbed_refs: list[str] = []
        self.handed_over: list[int] = []  # payments that the provider, and not we, will now pay
        self.new_aliases: dict[str, str] = {}
        self.journals: list[Journal] = []
        self.changes: list[Change] = []
        self.histories: dict[int, History] = {}  # by id, of the payments that have been folded
        self._days: dict[int, Days] = {}  # and what their entries then came to
        self.states: dict[int, State] = {}  # also of earlier deliveries that were parked
        self.refs: dict[int, str] = {}
        self.to_look_up: dict[str, Payment] = {}  # to be fetched, since events leave doubt

    def take(self, delivery: int, update: PaymentUpdate) -> None:
        payment = self._payment_for(update)
        was_parked = _parked_deliveries(payment) if payment.troubled else set()
        changed = _copy_details(payment, update)
        dates = [fact.at for fact in payment.facts]
        for name in (update.ref, *update.aliases):
            if name != payment.ref and (provisional := self._add_alias(name, payment, delivery)):
                was_parked |= _parked_deliveries(provisional)
                changed = True
        for fact in update.facts:
            fact.delivery = delivery
        added = merge(payment.facts, update.facts)
        self.refs[delivery] = payment.ref
        self.states[delivery] = State.APPLIED if added else State.DUPLICATE
        if not (added or changed or dates != [fact.at for fact in payment.facts]):
            return
        history = self._refold(payment, delivery, dates)
        if was_parked or history.parked:
            parked = {fact.delivery for fact in history.parked}
            self.states.update(dict.fromkeys(was_parked - parked, State.APPLIED))
            self.states.update(dict.fromkeys(parked - was_parked, State.PARKED))

    def gather(self, delivery: int, update: PaymentUpdate) -> None:
        """Only add the update's facts to its payment, for a replay, which folds them once."""
        payment = self._payment_for(update)
        _copy_details(payment, update)
        for name in (update.ref, *update.aliases):
            if name != payment.ref:
                self._add_alias(name, payment, delivery)
        merge(payment.facts, update.facts)

    def _payment_for(self, update: PaymentUpdate) -> Payment:
        ref = update.ref
        named = self.payments.get(ref)
        if not update.is_final_ref and (named is None or named.provisional_aliases is not None):
            ref = self.aliases.get(ref, ref)
        payment = self.payments.get(ref)
        if payment is None:
            payment = Payment(
                next(self.new_ids), ref, self.default_merchant, update.account, [], NOTHING, []
            )
            self.payments[ref] = self.created[payment.id] = payment
        return payment

    def _add_alias(self, name: str, payment: Payment, delivery: int) -> Payment | None:
        """Make `name` an alias. A payment booked under it so far is merged in, and returned."""
        provisional = self.payments.get(name)
        if self.aliases.get(name, payment.ref) != payment.ref and provisional is None:
            return None
        if provisional is not None and provisional.provisional_aliases is None:
            return None
        for alias in (name, *(provisional.provisional_aliases or () if provisional else ())):
            if self.aliases.get(alias) != payment.ref:
                self.aliases[alias] = self.new_aliases[alias] = payment.ref
                if payment.provisional_aliases is not None:
                    payment.provisional_aliases.append(alias)
                    self._touch(payment)
        if provisional is not None:
            del self.payments[name]
            self.updated.pop(provisional.id, None)
            self.to_look_up.pop(name, None)
            if self.created.pop(provisional.id, None) is None:
                self.absorbed.append(provisional.id)
                self.absorbed_refs.append(name)
            if provisional.position is not NOTHING:  # it has been folded
                booked = booked_days(provisional, provisional.facts, self.terms_for, self.calendar)
                self._post(provisional, booked, [], delivery, "joined to another")
            merge(payment.facts, provisional.facts)
            payment.credited_epoch = self.epoch
        return provisional

    def _refold(self, payment: Payment, delivery: int, dates: list[int]) -> History:
        """`dates` are those of the facts that it had before this delivery."""
        booked = self._days.get(payment.id)
        if booked is None:
            booked = self._booked_before(payment, dates) if dates else []
        history, terms = history_of(payment.facts), None
        before, after = payment.position, position_of(history)
        merchant = merchant_of(payment.facts, payment.merchant)
        if merchant != payment.merchant:
            # No journal crosses a merchant: one takes the payment out, and the next puts it in.
            self._post(payment, booked, [], delivery, f"moved to {merchant}")
            payment.merchant, payment.terms_id, before, booked = merchant, None, NOTHING, []
        if history.sellers and _is_shared(payment, history):
            payment.terms_id = None
        elif history.captures:
            dated_terms = self.terms_for(payment, min([each.at for each in history.captures]))
            payment.terms_id = dated_terms.id if dated_terms else 0
            if dated_terms:
                divide(after, history, terms := dated_terms.terms)
        if history.sellers:
            settle_fee(after, history, terms)
        days = days_of(payment.facts, after, terms, self.calendar, history)
        self._post(payment, booked, days, delivery)
        self._days[payment.id], self.histories[payment.id] = days, history
        if after.provider_pays and not payment.position.provider_pays and payment.position.captured:
            self.handed_over.append(payment.id)
        if after != payment.position and (after.status != Status.NO_SALE or before.captured):
            self.changes.append(Change(payment, after))
        if after.net > before.net or after.captured > before.captured:
            payment.credited_epoch = self.epoch
        payment.position, payment.troubled = after, is_troubled(history, after)
        is_ambiguous = history.inconsistency is Inconsistency.REFUND_TOTAL
        # A transfer's charge may be older than the books, and so never come by itself.
        lacks_charge = history.pre_opening and history.sellers and after.provider_pays
        if is_ambiguous or after.status == Status.PRE_OPENING or lacks_charge:
            self.to_look_up[payment.ref] = payment
        else:
            self.to_look_up.pop(payment.ref, None)
        self._touch(payment)
        return history

    def _booked_before(self, payment: Payment, dates: list[int]) -> Days:
        """Facts are only ever appended, or given an earlier date."""
        known = [
            fact if fact.at == at else structs.replace(fact, at=at)
            for fact, at in zip(payment.facts, dates, strict=False)
        ]
        return booked_days(payment, known, self.terms_for, self.calendar)

    def _touch(self, payment: Payment) -> None:
        if payment.id not in self.created:
            self.updated[payment.id] = payment

    def _post(
        self, payment: Payment, before: Days, after: Days, delivery: int, memo: str = ""
    ) -> None:
        scope = scope_of(self.connection, payment.account)
        for day, postings in differences(before, after, scope):
            self.journals.append(
                Journal(payment.merchant, day, postings, payment.id, delivery, memo)
            )


def booked_days(
    payment: Payment, facts: list[Fact], terms_for: TermsFor, calendar: Calendar
) -> Days:
    """What the payment's entries should be for the facts that gave it its position and terms."""
    if not payment.terms_id or (
        len(stated_days(facts, calendar)) < 2 and SELLER_KINDS.isdisjoint([f.kind for f in facts])
    ):
        return days_of(facts, payment.position, None, calendar)
    history = history_of(facts)
    first_capture = min([each.at for each in history.captures], default=None)
    dated = None if first_capture is None else terms_for(payment, first_capture)
    return days_of(facts, payment.position, dated.terms if dated else None, calendar, history)


def _is_shared(payment: Payment, history: History) -> bool:
    """A charge that names no merchant and was sent to several has no one merchant's terms."""
    sent_to = {each.account for each in meant_transfers(history)}
    is_routed = len(sent_to) > 1 and any(fact.kind is Kind.ROUTED for fact in payment.facts)
    return is_routed and not names_merchant(payment.facts)


def _copy_details(payment: Payment, update: PaymentUpdate) -> bool:
    """Copy the update's reference, method and deadline. Returns whether any was new."""
    before = (payment.reference, payment.method, payment.lapses_at, payment.provisional_aliases)
    payment.reference = payment.reference or (update.reference and tidy(update.reference))
    payment.method = payment.method or update.method
    payment.lapses_at = max(payment.lapses_at or 0, update.lapses_at or 0) or None
    if update.is_final_ref:
        payment.provisional_aliases = None
    after = (payment.reference, payment.method, payment.lapses_at, payment.provisional_aliases)
    return before != after


def _parked_deliveries(payment: Payment) -> set[int]:
    return {fact.delivery for fact in history_of(payment.facts).parked}
