"""Whether stored transfers and verdicts are what their inputs give, in some order of arrival."""

from collections.abc import Iterable, Sequence

from msgspec import DecodeError, Struct, json, structs

from domain.splits.legs import Bucket, Mutation, Split, SplitState, Transfer, parts_by_profile
from domain.splits.movement_verdict import apportion
from domain.splits.payment_verdicts import Evidence, verdicts
from domain.splits.postings import merge

_decode = json.Decoder(Transfer).decode


class DeliveredLeg(Struct, array_like=True, gc=False):
    connection: str
    delivery: int
    received: int
    leg: Transfer


class StoredTransfer(Struct, array_like=True, gc=False):
    connection: str
    id: str
    sequence: int
    payment_ref: str | None
    movement: str
    currency: str
    cost: int
    body: str  # JSON

    def decoded(self) -> Transfer | None:
        try:
            return _decode(self.body)
        except DecodeError:
            return None


def merged(legs: Sequence[DeliveredLeg]) -> Transfer | None:
    transfer = None
    for each in legs:
        transfer, _ = merge(transfer, structs.replace(each.leg))
    return transfer


def transfer_agrees(stored: StoredTransfer, legs: Sequence[DeliveredLeg]) -> bool:
    """Where events state one thing differently, whichever was applied first may stand."""
    if (ours := stored.decoded()) is None:
        return False
    columns = (ours.id, ours.sequence, ours.payment_ref, ours.movement)
    if columns != (stored.id, stored.sequence, stored.payment_ref, stored.movement):
        return False
    newest = max([each.leg.sequence for each in legs])
    described = [structs.replace(each.leg, mutations=ours.mutations) for each in legs]
    stated = [(mutation, each.received) for each in legs for mutation in each.leg.mutations]
    keys = [(each.event, each.currency) for each in ours.mutations]
    most_often = {
        key: max([[(m.event, m.currency) for m in each.leg.mutations].count(key) for each in legs])
        for key in keys
    }
    return (
        ours.sequence == newest
        and ours in described
        and any(each.currency == stored.currency for each in described)
        and set(keys) == {(each.event, each.currency) for each, _ in stated}
        and all(keys.count(key) <= most for key, most in most_often.items())
        and all(any(_is_stated(each, *pair) for pair in stated) for each in ours.mutations)
        and _is_possible_cost(stored.cost, ours, described)
    )


def _is_stated(ours: Mutation, stated: Mutation, received: int) -> bool:
    """A date in the future was brought back to when the event was applied."""
    is_dated = ours.at == stated.at or received - 1 <= ours.at < stated.at
    return is_dated and ours == structs.replace(stated, at=ours.at)


def _is_possible_cost(cost: int, ours: Transfer, described: Iterable[Transfer]) -> bool:
    """A fee counts until a report states it too, which may be between two of its changes."""
    if not cost or all(each.bucket != Bucket.FEE for each in described):
        return not cost
    amounts = [-each.amount for each in ours.mutations]
    return amounts == [cost] if len(amounts) == 1 else abs(cost) <= sum(map(abs, amounts))


def verdicts_again(evidence: Evidence) -> list[Split]:
    """The verdicts, trusting the recorded ones only for what the rules carry forward.

    That is the legs that were once agreed, and a mismatch whose sides have since changed.
    """
    founded = [each for each in evidence.recorded if _was_agreed(each, evidence)]
    unheld = [
        structs.replace(each, state=SplitState.AWAITING)
        if each.state == SplitState.MISMATCH
        else each
        for each in founded
    ]
    fresh = verdicts(structs.replace(evidence, recorded=unheld))
    if unheld == founded:
        return fresh
    sides = [_sides(each) for each in fresh if each.booked_currency == each.currency]
    recorded = [
        cleared if _sides(held) in sides else held
        for held, cleared in zip(founded, unheld, strict=True)
    ]
    return verdicts(structs.replace(evidence, recorded=recorded))


def _sides(split: Split) -> Split:
    return structs.replace(split, at=0, state="", detail="", ours=None, theirs=None)


def _was_agreed(split: Split, evidence: Evidence) -> bool:
    """Whether the legs that a capture's verdict expects are some profile's or expectation's."""
    if split.step != "capture" or not split.expected:
        return True
    amount = split.amount or 0
    for stated in evidence.stated:
        if stated.id == split.expectation_id:
            parts = [part for part in stated.parts if part.amount]
            return split.expected in (parts, apportion(parts, amount))
    return any(
        split.expected == parts_by_profile(each.terms, amount, split.currency)
        for each in evidence.terms
    )


def unexplained(stored: Sequence[Split], possible: Sequence[Sequence[Split]]) -> bool:
    """Whether the stored verdicts are none of those that some past settings would give."""
    movements = {(each.step, each.movement) for each in stored}
    if all(movements != {(each.step, each.movement) for each in some} for some in possible):
        return True
    known = [_comparable(each) for some in possible for each in some]
    return any(_comparable(each) not in known for each in stored)


def _comparable(split: Split) -> Split:
    """The wording changes between releases, and a transfer with no charge follows its route."""
    return structs.replace(split, detail="", merchant=split.merchant if split.amount else None)
