"""Amounts are read, rescaled and converted exactly, or refused."""

from decimal import Decimal
from fractions import Fraction
from itertools import product

from domain.money import (
    check_file_total,
    exponent,
    from_major,
    from_provider,
    rounded_quotient,
    shown,
    to_provider,
)
from domain.settlement.rates import converted
from tests.domain.given import cases, refusal

SCALES = {"ISK": 2, "MGA": 0, "KWD": 2}


def test_a_quotient_is_rounded_half_to_even_whatever_the_signs():
    assert [rounded_quotient(n, 2) for n in (-3, -1, 1, 3, 5)] == [-2, 0, 0, 2, 2]
    for pair in product([*range(-30, 31), 10**30 + 5], [*range(-10, 0), *range(1, 11)]):
        assert rounded_quotient(*pair) == round(Fraction(*pair))


def test_decimal_places_are_isos_even_for_withdrawn_currencies():
    places = {"EUR": 2, "JPY": 0, "KWD": 3, "HRK": 2, "BYR": 0}
    assert {code: exponent(code) for code in places} == places
    for code in ("eur", "XAU", ""):  # gold has no minor unit
        assert refusal(exponent, code) == f"unknown currency {code!r}"
    assert refusal(exponent, "X" * 21) == f"unknown currency '{'X' * 20}'"


@cases(
    {
        "the same scale": ("EUR", 10**15, 10**15),
        "two places more": ("ISK", -500, -5),
        "two fewer": ("MGA", 5, 500),
        "one fewer": ("KWD", 5, 50),
    }
)
def test_a_providers_scale_converts_both_ways(currency, theirs, ours):
    assert from_provider(theirs, currency, SCALES) == ours
    assert to_provider(ours, currency, SCALES) == theirs


def test_what_does_not_convert_exactly_is_refused():
    fraction = "the amount is not a whole number of {} minor units"
    assert refusal(from_provider, 501, "ISK", SCALES) == fraction.format("ISK")
    assert refusal(to_provider, 501, "MGA", SCALES) == fraction.format("MGA")
    limit = "the amount is over the limit of 1,000,000,000,000,000 minor units"
    assert refusal(from_provider, -(10**15) - 1, "EUR", SCALES) == limit


@cases(
    {
        "euros": ("12.30", "EUR", 1230),
        "a debt": ("-0.05", "EUR", -5),
        "yen": ("1200", "JPY", 1200),
        "dinars": ("1.234", "KWD", 1234),
        "the most": ("10000000000000.00", "EUR", 10**15),
    }
)
def test_major_units(text, currency, minor):
    assert (
        from_major(text, currency)
        == from_major(text + ("0" * 40 if "." in text else ""), currency)
        == minor
    )
    assert shown(minor, currency) == text


def test_a_decimal_is_never_rounded():
    far_down = ("1." + "0" * 40 + "1", "0." + "9" * 40, "1e-99999999")
    for text in (
        "1.005",
        "10000000000000.01",
        "1,00",
        "",
        "NaN",
        "Infinity",
        "1e99999999",
        *far_down,
    ):
        assert refusal(from_major, text, "EUR") == f"{text[:40]!r} is not an exact amount of EUR"


def test_a_files_amounts_have_a_limit_together():
    assert refusal(check_file_total, "a.csv", 10**18) is None
    assert refusal(check_file_total, "a.csv", 10**18 + 1) == (
        "a.csv: its amounts add up to more than the limit of 1,000,000,000,000,000,000 minor units"
    )


def test_an_amount_of_no_known_currency_is_shown_as_it_is():
    assert (shown(1230, None), shown(1230, "EUX")) == ("1230", "1230")


@cases(
    {
        "plainly": (10_000, "USD", "EUR", "0.9214", 9214),
        "half down to even": (5, "USD", "EUR", "0.5", 2),
        "half up to even": (7, "USD", "EUR", "0.5", 4),
        "to fewer places": (1000, "EUR", "JPY", "160", 1600),
        "to more": (1000, "JPY", "KWD", "0.002", 2000),
    }
)
def test_a_payout_is_converted(amount, currency, to, rate, expected):
    assert converted(amount, currency, to, Decimal(rate)) == expected
