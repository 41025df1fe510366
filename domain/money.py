"""Amounts are integers of ISO 4217 minor units, always beside their currency."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cache

from domain.errors import BadInputError

# Far above any real payment, and small enough that thousands of them add up inside a bigint.
MAX_AMOUNT = 10**15
MAX_FILE_TOTAL = 1000 * MAX_AMOUNT  # of a file's amounts without their signs, so that any sum fits

# Withdrawn from ISO's current list, yet still found in the history of older accounts.
_WITHDRAWN = dict.fromkeys(
    ("ANG", "BGN", "CUC", "DEM", "HRK", "LTL", "LVL", "MRO", "SLL", "STD", "VEF", "ZMK", "ZWL"), 2
) | {"BYR": 0}


class MoneyError(BadInputError):
    """An amount or currency that cannot be held exactly."""


@cache
def exponent(currency: str) -> int:
    """The decimal places of an upper-case ISO currency code."""
    from iso4217 import Currency  # parses an XML table, so not at start-up

    if currency in _WITHDRAWN:
        return _WITHDRAWN[currency]
    try:
        places: int | None = Currency(currency).exponent
    except ValueError:
        places = None
    if places is None:
        raise MoneyError(f"unknown currency {currency[:20]!r}")
    return places


def currency_codes() -> tuple[str, ...]:
    from iso4217 import Currency

    return (*(each.code for each in Currency if each.exponent is not None), *_WITHDRAWN)


def from_provider(amount: int, currency: str, scales: Mapping[str, int]) -> int:
    """Convert from a provider's units. `scales` holds the places where it departs from ISO."""
    places = exponent(currency)
    return _shift(amount, places - scales.get(currency, places), currency)


def to_provider(amount: int, currency: str, scales: Mapping[str, int]) -> int:
    places = exponent(currency)
    return _shift(amount, scales.get(currency, places) - places, currency)


def _shift(amount: int, places: int, currency: str) -> int:
    if places:
        amount, rest = (amount * 10**places, 0) if places > 0 else divmod(amount, 10**-places)
        if rest:
            raise MoneyError(f"the amount is not a whole number of {currency} minor units")
    if abs(amount) > MAX_AMOUNT:
        raise MoneyError(f"the amount is over the limit of {MAX_AMOUNT:,} minor units")
    return amount


def rounded_quotient(dividend: int, divisor: int) -> int:
    """Rounded half to even, as by `Fraction` but several times quicker."""
    quotient, rest = divmod(dividend, divisor)
    return quotient + (2 * abs(rest) + quotient % 2 > abs(divisor))


def from_major(text: str, currency: str) -> int:
    """Read a plain decimal such as `12.30`. It is never rounded."""
    places, (whole, _, fraction) = exponent(currency), text.partition(".")
    if len(fraction) == places and len(digits := whole + fraction) <= 15 and digits.isdecimal():
        return int(digits)  # as banks write them, and several times quicker
    try:
        major = Decimal(text)
        minor = major.scaleb(places).to_integral_value()
        # Compared with what was written, since Decimal's arithmetic rounds to 28 digits.
        if abs(minor) <= MAX_AMOUNT and minor.scaleb(-places) == major:
            return int(minor)
    except ArithmeticError:
        pass
    raise MoneyError(f"{text[:40]!r} is not an exact amount of {currency}")


def check_file_total(file: object, total: float) -> None:
    if total > MAX_FILE_TOTAL:
        raise MoneyError(
            f"{file}: its amounts add up to more than the limit of {MAX_FILE_TOTAL:,} minor units"
        )


def shown(amount: int, currency: str | None) -> str:
    """For a person to read, even where the currency is not known."""
    try:
        return to_major(amount, currency or "")
    except MoneyError:
        return str(amount)


def with_currency(amount: int, currency: str | None) -> str:
    return f"{shown(amount, currency)} {currency}"


def to_major(amount: int, currency: str) -> str:
    return f"{Decimal(amount).scaleb(-exponent(currency)):f}"
