import pytest

from domain.errors import BadInputError
from providers.formats import inspect_report
from tests.support.report_files import read, write

PAYMENTS = "id,occurred_at,payment_id,type,amount,currency"
SETTLEMENT = f"{PAYMENTS},fee,net,settlement_currency,rate,payout_id"


def numbered(folder, header, *rows):
    return write(folder, header, *(f"r{n},2024-03-01T10:00Z,{row}" for n, row in enumerate(rows)))


def test_the_type_gives_the_sign(tmp_path):
    expected = {
        "authorization": ("authorization", 100),
        "capture": ("capture", 100),
        "capture_failure": ("capture", -100),
        "refund": ("refund", -100),
        "refund_failure": ("refund", 100),
        "dispute": ("dispute", -100),
        "dispute_reversal": ("dispute", 100),
    }
    path = numbered(tmp_path, PAYMENTS, *(f"p1,{label},1.00,EUR" for label in expected))
    assert {row.label: (row.kind, row.amount) for row in read(path)[1]} == expected
    assert inspect_report(path)["net"] == {"EUR": 0}


def test_inspect_says_that_its_totals_count_a_repeated_row_again(tmp_path):
    rows = [f"{id_},2024-03-01T10:00Z,p{id_},capture,1.00,EUR" for id_ in "abcb"]
    assert inspect_report(write(tmp_path, PAYMENTS, *rows[:3]))["problems"] == []
    summary = inspect_report(write(tmp_path, PAYMENTS, *rows))
    assert (summary["rows"], summary["net"]) == (4, {"EUR": 400})
    (problem,) = summary["problems"]
    assert "the id of an earlier row, such as 'b'" in problem


def test_settlement(tmp_path):
    report, rows = read(
        numbered(
            tmp_path,
            SETTLEMENT,
            "p1,capture,2000,JPY,0.40,12.00,EUR,0.0062,po1",
            ",fee,-2.00,EUR,,-2.00,,,po1",
            ",payout,10.00,EUR,0,-10.00,,,po1",
            ",payout_failure,10.00,EUR,0,10.00,,,po1",
        )
    )
    assert [(row.kind, row.amount, row.gross, row.movement_ref) for row in rows] == [
        ("capture", 2000, 1240, None),
        ("fee", None, -200, None),
        ("payout", None, -1000, "po1"),
        ("payout", None, 1000, "po1"),
    ]
    assert (report.format, report.problems) == ("standard_settlement", [])


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ("p1,capture,-1.00,EUR,0,-1.00,,,", "amount"),
        (",capture,1.00,EUR,0,1.00,,,", "payment_id"),
        ("p1,capture,1.00,EUR,,0.90,,,", "fee"),
        ("p1,capture,1.00,GBP,0,1.20,EUR,0,", "rate"),
    ],
)
def test_refusals(tmp_path, row, column):
    with pytest.raises(BadInputError, match=f"row 2, column '{column}'"):
        read(numbered(tmp_path, SETTLEMENT, row))


def test_totals_do_not_wrap_around(tmp_path):
    path = numbered(tmp_path, PAYMENTS, *["p1,capture,10000000000000,USD"] * 10_000)
    assert inspect_report(path)["net"] == {"USD": 10**19}
