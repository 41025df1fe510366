"""Take notices into payments: the one step that webhooks, catch-up, healing and replay share."""

from collections.abc import Callable, Iterator
from datetime import date

from msgspec import Struct

from domain.delivery import State
from domain.facts import Fact, Kind, Notice, merchant_of, merge
from domain.history import Doubt, History, history
from domain.integrity import is_troubled
from domain.ledger import Journal, scope_of
from domain.position import Position, Status, position_of
from domain.postings import NOTHING, payment_postings
from domain.shares import divide
from domain.terms import DatedTerms

_UNIX_EPOCH = date(1970, 1, 1).toordinal()


class Payment(Struct, gc=False):
    id: int
    ref: str
    merchant: str
    account: str
    facts: list[Fact]
    position: Position
    # None once an event has named `ref` as the payment's own id. Until then, its aliases.
    provisional_aliases: list[str] | None
    reference: str | None = None
    method: str | None = None
    lapses_at: int | None = None
    troubled: bool = False
    terms_id: int | None = None  # fixed at its first capture; 0 where the merchant then had none
    credited_epoch: int = 0  # runs that began by then cannot have proved its latest credit


class Change(Struct, gc=False):
    payment: Payment
    position: Position


# The terms for a payment whose first capture was made at that time.
TermsFor = Callable[[Payment, int], DatedTerms | None]


class Booking:
    """Starts from the stored payments and aliases that the notices name, and gathers the writes."""

    def __init__(
        self,
        connection: str,
        epoch: int,
        default_merchant: str,
        payments: dict[str, Payment],
        aliases: dict[str, str],
        new_ids: Iterator[int],
        terms_for: TermsFor,
    ) -> None:
        self._connection = connection
        self._default_merchant = default_merchant
        self._payments = payments
        self._aliases = aliases
        self._new_ids = new_ids
        self._terms_for = terms_for
        self.epoch = epoch
        self.created: dict[int, Payment] = {}
        self.updated: dict[int, Payment] = {}
        self.absorbed: list[int] = []
        self.handed_over: list[int] = []  # ours to pay until now
        self.new_aliases: dict[str, str] = {}
        self.journals: list[Journal] = []
        self.changes: list[Change] = []
        self.states: dict[int, State] = {}  # also of earlier deliveries that were parked
        self.refs: dict[int, str] = {}
        self.to_look_up: dict[str, Payment] = {}  # the provider's own record would settle these

    def take(self, delivery: int, notice: Notice) -> None:
        payment = self._payment_for(notice)
        was_parked = _parked_deliveries(payment) if payment.troubled else set()
        changed = _describe(payment, notice)
        for name in (notice.ref, *notice.aliases):
            if name != payment.ref and (stray := self._adopt(name, payment, delivery)):
                was_parked |= _parked_deliveries(stray)
                changed = True
        for fact in notice.facts:
            fact.delivery = delivery
        dates = sum([fact.at for fact in payment.facts])
        known = len(payment.facts)
        added = merge(payment.facts, notice.facts)
        self.refs[delivery] = payment.ref
        self.states[delivery] = State.APPLIED if added else State.DUPLICATE
        if added or changed or dates != sum([fact.at for fact in payment.facts[:known]]):
            past = self._refold(payment, delivery, added)
            parked = {fact.delivery for fact in past.parked}
            self.states.update(dict.fromkeys(was_parked - parked, State.APPLIED))
            self.states.update(dict.fromkeys(parked - was_parked, State.PARKED))

    def _payment_for(self, notice: Notice) -> Payment:
        ref = notice.ref
        named = self._payments.get(ref)
        if not notice.firm and (named is None or named.provisional_aliases is not None):
            ref = self._aliases.get(ref, ref)
        payment = self._payments.get(ref)
        if payment is None:
            payment = Payment(
                next(self._new_ids), ref, self._default_merchant, notice.account, [], NOTHING, []
            )
            self._payments[ref] = self.created[payment.id] = payment
        return payment

    def _adopt(self, name: str, payment: Payment, delivery: int) -> Payment | None:
        """Make `name` an alias. What was kept under it meanwhile joins the payment."""
        stray = self._payments.get(name)
        if self._aliases.get(name, payment.ref) != payment.ref and stray is None:
            return None
        if stray is not None and stray.provisional_aliases is None:
            return None
        for alias in (name, *(stray.provisional_aliases or () if stray else ())):
            if self._aliases.get(alias) != payment.ref:
                self._aliases[alias] = self.new_aliases[alias] = payment.ref
                if payment.provisional_aliases is not None:
                    payment.provisional_aliases.append(alias)
                    self._touch(payment)
        if stray is not None:
            del self._payments[name]
            self.updated.pop(stray.id, None)
            self.to_look_up.pop(name, None)
            if self.created.pop(stray.id, None) is None:
                self.absorbed.append(stray.id)
            self._post(stray, stray.position, NOTHING, delivery, stray.facts, "joined to another")
            merge(payment.facts, stray.facts)
            payment.credited_epoch = self.epoch
        return stray

    def _refold(self, payment: Payment, delivery: int, added: list[Fact]) -> History:
        past = history(payment.facts)
        before, after = payment.position, position_of(past)
        merchant = merchant_of(payment.facts, payment.merchant)
        if merchant != payment.merchant:
            # No journal crosses a merchant: one takes the payment out, and the next puts it in.
            self._post(payment, before, NOTHING, delivery, added, f"moved to {merchant}")
            payment.merchant, payment.terms_id, before = merchant, None, NOTHING
        if past.captures:
            dated_terms = self._terms_for(payment, min([each.at for each in past.captures]))
            payment.terms_id = dated_terms.id if dated_terms else 0
            if dated_terms:
                divide(after, past, dated_terms.terms)
        self._post(payment, before, after, delivery, added)
        if after.provider_pays and not payment.position.provider_pays and payment.position.captured:
            self.handed_over.append(payment.id)
        if after != payment.position:
            self.changes.append(Change(payment, after))
        if after.net > before.net or after.captured > before.captured:
            payment.credited_epoch = self.epoch
        payment.position, payment.troubled = after, is_troubled(past, after)
        if after.status == Status.PRE_OPENING or past.doubt is Doubt.REFUND_TOTAL:
            self.to_look_up[payment.ref] = payment
        else:
            self.to_look_up.pop(payment.ref, None)
        self._touch(payment)
        return past

    def _touch(self, payment: Payment) -> None:
        if payment.id not in self.created:
            self.updated[payment.id] = payment

    def _post(
        self,
        payment: Payment,
        before: Position,
        after: Position,
        delivery: int,
        dated_by: list[Fact],
        memo: str = "",
    ) -> None:
        scope = scope_of(self._connection, payment.account)
        if postings := payment_postings(before, after, scope):
            at = _latest(dated_by) or _latest(payment.facts)
            day = date.fromordinal(_UNIX_EPOCH + at // 86_400)
            self.journals.append(
                Journal(payment.merchant, day, postings, payment.id, delivery, memo)
            )


def _latest(facts: list[Fact]) -> int:
    return max([fact.at for fact in facts if fact.kind is not Kind.BOOKS_OPENED], default=0)


def _describe(payment: Payment, notice: Notice) -> bool:
    """Take over what the notice knows beside its facts. Returns whether that was anything."""
    before = (payment.reference, payment.method, payment.lapses_at, payment.provisional_aliases)
    payment.reference = payment.reference or notice.reference
    payment.method = payment.method or notice.method
    payment.lapses_at = max(payment.lapses_at or 0, notice.lapses_at or 0) or None
    if notice.firm:
        payment.provisional_aliases = None
    after = (payment.reference, payment.method, payment.lapses_at, payment.provisional_aliases)
    return before != after


def _parked_deliveries(payment: Payment) -> set[int]:
    return {fact.delivery for fact in history(payment.facts).parked}
