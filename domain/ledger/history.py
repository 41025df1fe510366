"""The fold: a payment's set of facts becomes its movements of money.

Nothing here may depend on the order of the facts.
"""

from collections.abc import Sequence
from enum import StrEnum
from operator import attrgetter

from msgspec import Struct, structs

from domain.evidence.coverage import DAY
from domain.ledger import converted_disputes
from domain.ledger.converted_disputes import Conversion
from domain.ledger.facts import (
    ASSUMED,
    AUTOMATIC,
    CERTAIN,
    DISPUTE_KINDS,
    INTENT,
    Fact,
    Kind,
    Movement,
)
from domain.ledger.provider_dates import CAPTURES, DISPUTES, REFUNDS, latest_dates, redated
from domain.ledger.restatements import restated
from domain.ledger.transfers import SELLER_KINDS, SellerHistory, seller_history


class Inconsistency(StrEnum):
    CONFLICT = "conflict"  # two facts give different amounts for one movement
    CURRENCY = "currency"  # a fact in another currency was set aside
    REFUND_TOTAL = "refund_total"  # after a failed refund, a running total can be read two ways


class History(Struct, gc=False):
    currency: str
    captures: list[Movement]
    refunds: list[Movement]
    disputes: list[Movement]
    parked: list[Fact]  # waiting for a prerequisite
    authorized: int = 0
    authorized_at: int | None = None
    authorizations: tuple[int, ...] = ()  # every total it has had
    released: int = 0  # of the authorisation, where the provider reported that as a refund
    refunds_waiting: int = 0  # begun, and not yet debited
    extra_refundable: int = 0  # what may be refunded beyond the captures
    opened_at: int | None = None  # when the connection's books begin
    pre_opening: bool = False  # authorised before the books, so no fact is parked or capped
    pending: Fact | None = None  # the latest bank debit, whatever came of it
    authorization_state: Kind | None = None  # gives the status where no money has moved
    inconsistency: Inconsistency | None = None
    provider_pays: bool = False
    disowned: bool = False
    reserve_released: int = 0
    came_in_at: int = 0  # when a bank debit succeeded; it is booked on the day it began
    conversions: tuple[Conversion, ...] = ()  # of disputes taken in another currency
    sellers: SellerHistory | None = None  # where a platform's seller is involved

    def movements(self) -> list[Movement]:
        return self.captures + self.refunds + self.disputes

    def by_figure(self) -> dict[str, list[Movement]]:
        return {"captured": self.captures, "refunded": self.refunds, "disputed": self.disputes}


# Notes on a movement that came with no id, so that another input may describe it again.
UNNAMED_IN_EVENT, UNNAMED_IN_REPORT = "unnamed in its event", "unnamed in the report"
_UNNAMED = (UNNAMED_IN_EVENT, UNNAMED_IN_REPORT)
_SAME_MOVEMENT_WITHIN = DAY  # a file may give only the day

Groups = dict[Kind, list[Fact]]
_NONE: list[Fact] = []
_AUTHORIZING = (Kind.AUTHORIZED, Kind.AUTHORIZED_TOTAL)
_IN_ANY_CURRENCY = frozenset(
    {Kind.ROUTED, Kind.BOOKS_OPENED, Kind.VOIDED, Kind.EXPIRED, Kind.PROVIDER_PAYS, Kind.DISOWNED}
    | {Kind.CAPTURE_IMPLIED, Kind.DATED, Kind.DISPUTE_LOST, Kind.NO_SALE, *SELLER_KINDS}
)
# Most payments have no others, and only `_authorize` and `_capture` read these by themselves.
_OF_A_PLAIN_SALE = frozenset({*_AUTHORIZING, Kind.CAPTURED, Kind.CAPTURED_TOTAL, Kind.ROUTED})
_OF_REFUNDS = frozenset(
    {Kind.REFUNDED, Kind.REFUNDED_TOTAL, Kind.REFUND_FAILED, Kind.REFUND_WAITING, Kind.REVERSED}
    | {Kind.HOLD_RELEASED, Kind.CREDITED}
)
_OLDEST_FIRST = attrgetter("at", "key", "amount", "note")
_SMALLEST_FIRST = attrgetter("amount", "at")
_AMOUNT, _AT, _NOTE = attrgetter("amount"), attrgetter("at"), attrgetter("note")
_ENOUGH_REFUNDS_TO_SEARCH = 14


def history_of(facts: Sequence[Fact]) -> History:
    history = History(_currency(facts), [], [], [], [])
    groups, foreign = _grouped(history, facts)
    if not foreign and _OF_A_PLAIN_SALE.issuperset(groups):
        _authorize(history, groups)
        _capture(history, groups)
        return history
    if Kind.RESTATED in groups:
        return history_of(standing_facts(facts))
    if Kind.NO_SALE in groups:
        return History(history.currency, [], [], [], [], sellers=SellerHistory([], []))
    _authorize(history, groups)
    _amend_authorization(history, groups)
    _capture(history, groups)
    _refund(history, groups)
    if foreign:
        _convert_disputes(history, groups, foreign)
    _dispute(history, groups)
    _correct(history, groups.get(Kind.CORRECTED, _NONE))
    if history.conversions:
        _convert_corrections(history, groups)
    if dates := groups.get(Kind.DATED):
        _date(history, sorted(latest_dates(dates).values(), key=_OLDEST_FIRST))
    history.provider_pays, history.disowned = Kind.PROVIDER_PAYS in groups, Kind.DISOWNED in groups
    if releases := groups.get(Kind.RESERVE_RELEASED):
        history.reserve_released = sum([release.amount for release in releases])
    if not SELLER_KINDS.isdisjoint(groups):
        came_in = [Movement(m.amount, max(m.at, history.came_in_at)) for m in history.captures]
        history.sellers = seller_history(groups, history.currency, came_in)
    return history


def _grouped(history: History, facts: Sequence[Fact]) -> tuple[Groups, list[Fact]]:
    """The facts by kind, oldest first, and apart from them the disputes in another currency."""
    groups: Groups = {}
    foreign: list[Fact] = []
    for fact in sorted(facts, key=_OLDEST_FIRST):
        if fact.currency == history.currency or fact.kind in _IN_ANY_CURRENCY:
            groups.setdefault(fact.kind, []).append(fact)
        elif converted_disputes.is_converted(fact, history.currency):
            foreign.append(fact)
        elif fact.kind not in (Kind.DECLINED, Kind.PENDING, Kind.CHARGE_FAILED):
            if converted_disputes.is_repeated_as_converted(fact, facts):
                continue
            history.parked.append(fact)
            history.inconsistency = Inconsistency.CURRENCY
    return groups, foreign


def _date(history: History, dates: list[Fact]) -> None:
    if history.pending:
        history.came_in_at = max([each.at for each in history.captures], default=0)
    history.captures = redated(history.captures, CAPTURES, dates)
    history.refunds = redated(history.refunds, REFUNDS, dates)
    history.disputes = redated(history.disputes, DISPUTES, dates)


def standing_facts(facts: Sequence[Fact]) -> list[Fact]:
    """The facts once operators' corrections are applied."""
    return restated(facts, _UNNAMED)


def total(movements: Sequence[Movement]) -> int:
    return sum(map(_AMOUNT, movements)) if movements else 0


def _currency(facts: Sequence[Fact]) -> str:
    """The first authorisation's currency. An earlier, declined attempt may have had another."""
    currencies = {fact.currency for fact in facts if fact.currency}
    if len(currencies) == 1:
        return currencies.pop()
    ranked = [(f.kind not in _AUTHORIZING, f.at, f.currency) for f in facts if f.currency]
    return min(ranked)[2] if ranked else ""


def _authorize(history: History, groups: Groups) -> None:
    stated = _one_per_key(history, groups.get(Kind.AUTHORIZED, _NONE))
    if granted := stated + groups.get(Kind.AUTHORIZED_TOTAL, _NONE):
        history.authorizations = tuple(map(_AMOUNT, granted))
        history.authorized = max(history.authorizations)
        history.authorized_at = min(map(_AT, granted))
        history.authorization_state = Kind.AUTHORIZED


def _amend_authorization(history: History, groups: Groups) -> None:
    is_granted = history.authorized_at is not None
    if opened := groups.get(Kind.BOOKS_OPENED):
        # Each change of `books_from` adds one, with a rising number as its note.
        history.opened_at = max(opened, key=lambda fact: fact.note).at
        history.pre_opening = not is_granted
    if adjustments := groups.get(Kind.ADJUSTED):
        history.authorizations += tuple(map(_AMOUNT, adjustments))
        if is_granted or history.pre_opening:
            history.authorized = max(adjustments, key=lambda fact: (fact.at, fact.amount)).amount
        else:
            history.parked += adjustments
    if pending := groups.get(Kind.PENDING):
        history.pending = pending[-1]
    history.authorization_state = _authorization_state(history, groups)


def _authorization_state(history: History, groups: Groups) -> Kind | None:
    if Kind.EXPIRED in groups:
        return Kind.EXPIRED
    reversals = groups.get(Kind.REVERSED)
    if Kind.VOIDED in groups or (reversals and any(f.note == "cancel" for f in reversals)):
        return Kind.VOIDED
    if history.authorized_at is not None:
        return Kind.AUTHORIZED
    declined = {fact.key for fact in groups.get(Kind.DECLINED, _NONE)}
    for fact in groups.get(Kind.PENDING, _NONE):
        if fact.key not in declined and not (declined and fact.key == INTENT):
            return Kind.PENDING
    return Kind.DECLINED if declined else None


def _capture(history: History, groups: Groups) -> None:
    stated = _distinct(history, groups, Kind.CAPTURED, Kind.CAPTURE_FAILED)
    totals = groups.get(Kind.CAPTURED_TOTAL, _NONE)
    failures = _distinct(history, groups, Kind.CAPTURE_FAILED, Kind.CAPTURED)
    if history.authorized_at is None and not history.pre_opening:
        history.parked += stated + totals + failures
        return
    if stated or totals:
        history.captures = _movements(stated, _increases(totals))
    if history.captures and Kind.CHARGE_FAILED in groups:
        failures = _one_per_key(history, failures + _late_failures(groups))
    if AUTOMATIC in map(_NOTE, groups.get(Kind.AUTHORIZED, _NONE)):
        if stated:
            # A stated capture replaces the implied one, and so does away with its failure.
            keys = {fact.key for fact in stated}
            failures = [f for f in failures if f.key in keys or f.at > stated[0].at]
        elif history.authorization_state is Kind.AUTHORIZED and history.authorized:
            at = history.authorized_at or 0
            history.captures = [Movement(history.authorized, at, implied=True)]
        else:
            failures = []
    if not history.captures and Kind.CAPTURE_IMPLIED in groups and history.authorized:
        history.captures = _implied_by_debits(history, groups)
    _undo(history, history.captures, failures)


def _implied_by_debits(history: History, groups: Groups) -> list[Movement]:
    """The capture that a refund or dispute proves, where no event reported it.

    That is the whole authorisation or, if it was voided or expired, the least that was debited.
    """
    amount = history.authorized
    if history.authorization_state is not Kind.AUTHORIZED:
        refunds = {f.key: f.amount for f in groups.get(Kind.REFUNDED, _NONE)}
        others = groups.get(Kind.DISPUTED, _NONE) + groups.get(Kind.REVERSED, _NONE)
        least = max([sum(refunds.values()), *(f.amount for f in others if f.note != "cancel")])
        amount = min(amount, least or amount)
    return [Movement(amount, history.authorized_at or 0, implied=True)]


def _late_failures(groups: Groups) -> list[Fact]:
    """Charges that failed after succeeding, keyed by the failure's own id as reports key them."""
    succeeded = {fact.key for fact in groups.get(Kind.AUTHORIZED_TOTAL, _NONE)}
    by_charge: dict[str, Fact] = {}
    for fact in groups[Kind.CHARGE_FAILED]:
        if fact.key in succeeded:
            failure = by_charge.setdefault(fact.key, structs.replace(fact, note=""))
            failure.key = fact.note or failure.key
    return list(by_charge.values())


def _refund(history: History, groups: Groups) -> None:
    if _OF_REFUNDS.isdisjoint(groups):
        return
    stated = _distinct(history, groups, Kind.REFUNDED, Kind.REFUND_FAILED)
    totals = groups.get(Kind.REFUNDED_TOTAL, _NONE)
    failures = _distinct(history, groups, Kind.REFUND_FAILED, Kind.REFUNDED)
    if Kind.REVERSED in groups:
        stated = stated + _reversals_that_refund(history, groups)
    if Kind.REFUND_WAITING in groups:
        totals, failures = _without_waiting(history, groups, totals, failures)
    if Kind.HOLD_RELEASED in groups:
        stated, totals = _without_release(history, groups[Kind.HOLD_RELEASED], stated, totals)
        _release_from_capture(history, groups.get(Kind.CAPTURED_TOTAL, _NONE))
    if history.captures or history.pre_opening:
        if stated or totals:
            history.refunds = _movements(stated, _increases(totals))
        if failures and _is_ambiguous(stated, totals, failures):
            history.inconsistency = history.inconsistency or Inconsistency.REFUND_TOTAL
    elif stated or totals:
        # A refund that failed has nothing left to wait for.
        undone = {fact.key for fact in failures} & {fact.key for fact in stated}
        history.parked += [fact for fact in stated + totals if fact.key not in undone]
        failures = [fact for fact in failures if fact.key not in undone]
    for credit in _one_per_key(history, groups.get(Kind.CREDITED, _NONE)):
        if any(fact.key == credit.key for fact in stated):
            continue  # a report showed it alone, and an event has since named its payment
        history.refunds.append(Movement(credit.amount, credit.at, credit.key))
        history.extra_refundable += credit.amount
    _undo(history, history.refunds, failures)


def _reversals_that_refund(history: History, groups: Groups) -> list[Fact]:
    """Whether a reversal cancelled or refunded is unsigned, so the captures must bear it out."""
    refunds = []
    for reversal in _one_per_key(history, groups[Kind.REVERSED]):
        if reversal.note == "cancel":
            if total(history.captures):
                history.inconsistency = history.inconsistency or Inconsistency.CONFLICT
        elif reversal.note == "refund" or history.captures:
            refunds.append(reversal)
        elif history.authorization_state is Kind.AUTHORIZED:
            history.authorization_state = Kind.VOIDED
    stated = {fact.key for fact in groups.get(Kind.REFUNDED, _NONE)}
    return [refund for refund in refunds if refund.key not in stated]


def _without_waiting(
    history: History, groups: Groups, totals: list[Fact], failures: list[Fact]
) -> tuple[list[Fact], list[Fact]]:
    """A refund that has not been debited moves nothing, and nor does its failure."""
    debited = {f.key for kind in (Kind.REFUNDED, Kind.CREDITED) for f in groups.get(kind, _NONE)}
    waiting = {f.key: f.amount for f in groups[Kind.REFUND_WAITING] if f.key not in debited}
    failed_at = {fact.key: fact.at for fact in failures}
    history.refunds_waiting = sum([waiting[key] for key in waiting.keys() - failed_at])
    rest = []
    for fact in totals:
        counted = sum([n for key, n in waiting.items() if fact.at <= failed_at.get(key, fact.at)])
        if fact.amount > counted:
            rest.append(structs.replace(fact, amount=fact.amount - counted))
    return rest, [fact for fact in failures if fact.key not in waiting]


def _without_release(
    history: History, releases: list[Fact], stated: list[Fact], totals: list[Fact]
) -> tuple[list[Fact], list[Fact]]:
    """Leave out the refund that is really a released hold. Proof overrides a guessed release."""
    real = {fact.key for fact in releases if not fact.amount}
    certain = [fact for fact in releases if fact.note == CERTAIN]
    released = max(fact.amount for fact in certain or releases)
    if not released or (INTENT in real and not certain):
        return stated, totals
    lookalike = next((f for f in stated if f.amount == released and f.key not in real), None)
    if lookalike is None and all(fact.amount < released for fact in totals):
        return stated, totals
    history.released = released
    rest = [structs.replace(f, amount=f.amount - released) for f in totals if f.amount > released]
    return [fact for fact in stated if fact is not lookalike], rest


def _release_from_capture(history: History, totals: list[Fact]) -> None:
    """A report that shows a release as a refund also shows the whole hold as captured."""
    captured = total(_increases(totals))
    if history.released and captured and total(history.captures) - history.released == captured:
        history.captures.append(Movement(-history.released, history.captures[-1].at))


def _is_ambiguous(stated: list[Fact], totals: list[Fact], failures: list[Fact]) -> bool:
    """A total seen after a failure may or may not still count the failed refund."""
    later = {fact.amount for fact in totals if fact.at >= failures[0].at}
    if not later or len(stated) > _ENOUGH_REFUNDS_TO_SEARCH:
        return max(later, default=0) > sum(fact.amount for fact in stated)
    explained = {0}
    for fact in stated:
        explained |= {amount + fact.amount for amount in explained}
    return not later <= explained


def _convert_disputes(history: History, groups: Groups, foreign: list[Fact]) -> None:
    if not history.captures:
        history.parked += foreign
        return
    kinds = (Kind.DISPUTED, Kind.DISPUTE_REVERSED)
    if len({(f.kind, f.key, f.amount) for f in foreign}) > len({(f.kind, f.key) for f in foreign}):
        history.inconsistency = history.inconsistency or Inconsistency.CONFLICT
    disputes = [fact for kind in kinds for fact in groups.get(kind, _NONE)] + foreign
    facts, conversions, waiting = converted_disputes.in_payment_currency(
        disputes, history.currency, total(history.captures)
    )
    groups.update({kind: [fact for fact in facts if fact.kind is kind] for kind in kinds})
    history.conversions = tuple([c for c in conversions if c.at >= (history.opened_at or 0)])
    history.parked += waiting


def _convert_corrections(history: History, groups: Groups) -> None:
    """A person's figure for the principal changes the rate, and not what the provider took."""
    uncorrected = structs.replace(history, disputes=[], parked=[])
    _dispute(uncorrected, groups)
    if change := total(history.disputes) - total(uncorrected.disputes):
        history.conversions += (Conversion(history.disputes[-1].at, history.currency, 0, change),)


def _dispute(history: History, groups: Groups) -> None:
    if DISPUTE_KINDS.isdisjoint(groups):
        return
    withdrawals = _distinct(history, groups, Kind.DISPUTED, Kind.DISPUTE_REVERSED)
    if history.captures or history.pre_opening:
        history.disputes = [Movement(fact.amount, fact.at) for fact in withdrawals]
    else:
        history.parked += withdrawals
    reversals = _distinct(history, groups, Kind.DISPUTE_REVERSED, Kind.DISPUTED)
    _undo(history, history.disputes, reversals)


def _correct(history: History, corrections: list[Fact]) -> None:
    for correction in corrections:
        if correction.note == "authorized":
            history.authorized += correction.amount
            history.authorizations += (history.authorized,)
        elif correction.note == "refundable":
            history.extra_refundable += correction.amount
        else:
            history.by_figure()[correction.note].append(Movement(correction.amount, correction.at))


def _distinct(history: History, groups: Groups, kind: Kind, opposite: Kind) -> list[Fact]:
    """One fact per movement. A fact with no id repeats one of the same amount within a day."""
    facts = groups.get(kind, _NONE)
    if len(facts) < 2:
        return facts
    facts = _one_per_key(history, facts)
    undone_at = [fact.at for fact in groups.get(opposite, _NONE)]
    paired: set[str] = set()
    for unnamed in [fact for fact in facts if fact.note in _UNNAMED]:
        twins = [f for f in facts if f.key not in paired and _repeats(unnamed, f, undone_at)]
        if twins and unnamed.key not in paired:
            paired.add(min(twins, key=lambda twin: abs(twin.at - unnamed.at)).key)
            facts.remove(unnamed)
    return facts


def _repeats(unnamed: Fact, other: Fact, undone_at: list[int]) -> bool:
    first, last = sorted((unnamed.at, other.at))
    return (
        other.note != unnamed.note
        and other.amount == unnamed.amount
        and last - first <= _SAME_MOVEMENT_WITHIN
        and not any(first < at <= last for at in undone_at)
    )


def _one_per_key(history: History, facts: list[Fact]) -> list[Fact]:
    """One fact per key. Of conflicting amounts the highest counts, and a finding follows."""
    if len(facts) < 2:
        return facts
    chosen: dict[str, Fact] = {}
    for fact in facts:
        first = chosen.setdefault(fact.key, fact)
        if first.amount != fact.amount:
            history.inconsistency = history.inconsistency or Inconsistency.CONFLICT
            chosen[fact.key] = max(first, fact, key=lambda f: f.amount)
    return list(chosen.values())


def _increases(totals: list[Fact]) -> list[Movement]:
    """Each rise in the running total: the sum of the charges', or the intent's if higher."""
    if len(totals) > 1:
        totals = [fact for fact in totals if fact.note != ASSUMED] or totals
    highest: dict[str, int] = {}
    steps = []
    reached = 0
    for fact in sorted(totals, key=_SMALLEST_FIRST):
        highest[fact.key] = fact.amount
        of_intent = highest.get(INTENT, 0)
        now = max(of_intent, sum(highest.values()) - of_intent)
        if now > reached:
            steps.append(Movement(now - reached, fact.at))
            reached = now
    return steps


def _movements(stated: list[Fact], steps: list[Movement]) -> list[Movement]:
    """Single movements and running totals describe the same money, so the greater sum counts."""
    if not stated:
        return steps
    movements = [Movement(fact.amount, fact.at, fact.key) for fact in stated]
    unexplained = total(steps) - total(movements)
    if unexplained <= 0:
        return movements
    steps = list(steps)
    for fact in stated:
        alike = [(abs(s.at - fact.at), i) for i, s in enumerate(steps) if s.amount == fact.amount]
        if alike:
            del steps[min(alike)[1]]
    rest: list[Movement] = []
    for step in reversed(steps):
        if amount := min(step.amount, unexplained - total(rest)):
            rest.insert(0, Movement(amount, step.at))
    return movements + rest


def _undo(history: History, movements: list[Movement], failures: list[Fact]) -> None:
    """A failure may not name what it undoes, so it applies if enough is there to undo."""
    for failure in failures:
        if history.pre_opening or failure.amount <= total(movements):
            movements.append(Movement(-failure.amount, failure.at, failure.key))
        else:
            history.parked.append(failure)
