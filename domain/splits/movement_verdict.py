"""Compare one movement's booked legs with those that were agreed."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from domain.money import rounded_quotient, shown, with_currency
from domain.splits.legs import Bucket, Part, Split, SplitState, Step, sum_of

_Place = tuple[str, str]  # a bucket and its account
_KNOWN = frozenset(Bucket)


class AgreedSplit(Struct, gc=False):
    parts: list[Part]
    currency: str
    source: str
    expectation_id: int | None = None
    as_ratio: bool = False  # the parts give proportions, where otherwise they give amounts


def apportion(parts: Sequence[Part], amount: int) -> list[Part]:
    """Rounding the running total keeps the sum exact, and each part within a unit of its share."""
    whole, reached, given, scaled = sum_of(parts), 0, 0, []
    for part in parts:
        reached += part.amount
        if more := rounded_quotient(reached * amount, whole) - given:
            scaled.append(Part(part.bucket, part.account, more))
            given += more
    return scaled


def judge(split: Split, agreed: AgreedSplit | None, converted: int | None) -> None:
    """Fill in the verdict. `converted` is the amount in the legs' currency, by the report."""
    amount = split.amount
    if amount is None:
        _decide(split, SplitState.AWAITING, f"no event has reported this {split.step}")
        return
    if agreed:
        split.source, split.expectation_id = agreed.source, agreed.expectation_id
        split.expected = apportion(agreed.parts, amount) if agreed.as_ratio else agreed.parts
    if split.booked and not split.booked_currency:
        _decide(split, SplitState.UNVERIFIED, "its legs are in several currencies")
    elif split.booked and split.booked_currency != split.currency:
        _judge_converted(split, agreed, converted)
    elif _is_complete(split, amount, slack=0) and (agreed := _usable(split, agreed)):
        wanted, booked = _by_place(split, agreed.parts, split.booked)
        if agreed.as_ratio:
            fits = _in_proportion(wanted, booked, amount, _rounding(wanted, amount))
        else:
            fits = wanted == booked
        _conclude(split, fits=fits)


def _is_complete(split: Split, amount: int, slack: int) -> bool:
    """Short of the amount there is no verdict, since more legs may be on their way."""
    total, currency = sum_of(split.booked), split.booked_currency or split.currency
    if abs(total - amount) <= slack:
        return True
    split.ours, split.theirs = amount, total
    sums = f"its legs add up to {shown(total, currency)}, not {with_currency(amount, currency)}"
    if total < amount:
        _decide(split, SplitState.AWAITING, sums)
    else:
        _decide(split, SplitState.MISMATCH, f"{sums}: {both_sides(split)}")
    return False


def _usable(split: Split, agreed: AgreedSplit | None) -> AgreedSplit | None:
    """Where there is nothing to compare the legs with, that is itself the verdict."""
    if agreed is None:
        _decide(split, SplitState.UNVERIFIED, "no legs were agreed for it")
        return None
    total = sum_of(agreed.parts)
    if agreed.currency != split.currency or not (agreed.as_ratio or total == split.amount):
        stated = with_currency(total, agreed.currency)
        _decide(split, SplitState.MISMATCH, f"legs were agreed for {stated}: {both_sides(split)}")
        return None
    return agreed


def _judge_converted(split: Split, agreed: AgreedSplit | None, converted: int | None) -> None:
    # The provider's rounding of the total may differ from ours by a unit.
    if converted is not None and not _is_complete(split, converted, slack=1):
        return
    if not (agreed := _usable(split, agreed)):
        return
    # What is left over from converting each leg is booked as a remainder.
    is_agreed = any(part.bucket == Bucket.REMAINDER for part in agreed.parts)
    legs = [leg for leg in split.booked if is_agreed or leg.bucket != Bucket.REMAINDER]
    wanted, booked = _by_place(split, agreed.parts, legs)
    # A refund's remainder also holds the change in the rate, so it can be of any size.
    whole = converted if converted is not None and split.step == Step.CAPTURE else sum_of(legs)
    fits = bool(legs) and _in_proportion(wanted, booked, whole, len(wanted))
    if converted is None and fits:
        _decide(split, SplitState.UNVERIFIED, "in proportion, but no report has given the rate")
    elif converted is None and wanted.keys() - booked.keys():
        _decide(split, SplitState.AWAITING, f"a leg is missing: {both_sides(split)}")
    else:
        _conclude(split, fits=fits)


def _by_place(
    split: Split, agreed: Sequence[Part], legs: Sequence[Part]
) -> tuple[Counter[_Place], Counter[_Place]]:
    """Only a capture's labels are documented, so other movements go by account alone."""
    wanted: Counter[_Place] = Counter()
    booked: Counter[_Place] = Counter()
    labelled = split.step == Step.CAPTURE
    for part in agreed:
        wanted[part.bucket if labelled else "", part.account] += part.amount
    for leg in legs:
        booked[_bucket_of(leg, agreed) if labelled else "", leg.account] += leg.amount
    return wanted, booked


def _bucket_of(leg: Part, agreed: Sequence[Part]) -> str:
    """A leg with no label that we know, and any leg of the parent's, is known by its account."""
    buckets = [part.bucket for part in agreed if part.account == leg.account]
    if not buckets or leg.bucket in buckets or leg.bucket == Bucket.REMAINDER:
        return leg.bucket
    if Bucket.PARENT in buckets:
        return Bucket.PARENT
    return leg.bucket if leg.bucket in _KNOWN else buckets[0]


def _rounding(weights: Mapping[_Place, int], amount: int) -> int:
    """How far a share may be off: one of them takes up the rounding of all the others."""
    whole = sum(weights.values())
    is_exact = all(weight * amount % whole == 0 for weight in weights.values())
    return 0 if is_exact else max(1, len(weights) // 2)


def _in_proportion(
    weights: Counter[_Place], booked: Counter[_Place], amount: int, slack: int
) -> bool:
    whole = weights.total()
    return booked.keys() <= weights.keys() and all(
        abs(booked[place] * whole - weight * amount) <= slack * whole
        for place, weight in weights.items()
    )


def _conclude(split: Split, *, fits: bool) -> None:
    if fits:
        _decide(split, SplitState.VERIFIED, "")
        return
    expected = split.expected
    if split.booked_currency != split.currency:
        expected = apportion(expected, sum_of(split.booked))
    wanted, booked = _by_place(split, expected, split.booked)
    worst = max(wanted | booked, key=lambda place: abs(wanted[place] - booked[place]))
    split.ours, split.theirs = wanted[worst], booked[worst]
    _decide(split, SplitState.MISMATCH, both_sides(split))


def _decide(split: Split, state: SplitState, detail: str) -> None:
    split.state, split.detail = state, detail


def both_sides(split: Split) -> str:
    agreed = listed(split.expected, split.currency)
    return f"agreed {agreed}; booked {listed(split.booked, split.booked_currency)}"


def listed(parts: Sequence[Part], currency: str) -> str:
    shown_parts = (
        f"{p.bucket or 'unlabelled'} {shown(p.amount, currency)} ({p.account})" for p in parts
    )
    return ", ".join(shown_parts) or "nothing"
