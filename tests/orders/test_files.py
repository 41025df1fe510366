"""Reading lists of orders."""

from datetime import UTC, datetime

import pytest

from domain.errors import BadInputError
from domain.evidence.files import ReadOptions
from providers.files.suggestion import suggest
from providers.orders.files import OrderFile, mapping_if_standard
from tests.support.ordering import HEADER, Shop, iso
from tests.support.stopped_clock import OLD

# One row for each item, as shops export them. The addresses must not be read.
BY_ITEM = """\
Name,Email,Financial Status,Currency,Subtotal,Total,Created at,Lineitem name,Refunded Amount,Id
#1001,a@example.com,paid,EUR,40.00,"1,047.60",2026-05-01 23:30:00 -0700,Mug,0.00,55
#1001,a@example.com,,,,,2026-05-01 23:30:00 -0700,Pot,,
#1002,b@example.com,partially_refunded,JPY,900,990,2026-05-03 08:00:00 -0700,Cup,90,56
#1003,c@example.com,voided,KWD,1.000,1.250,2026-05-03 09:00:00 -0700,Cup,,57
"""


def read(tmp_path, text, zone="UTC", mapping=None):
    path = tmp_path / "orders.csv"
    path.write_text(text)
    mapping = mapping or mapping_if_standard(path, ReadOptions())
    file = OrderFile(path, ReadOptions(), mapping or suggested(path), zone)
    return [row for batch in file.batches() for row in batch.to_pylist()], file


def suggested(path):
    return suggest(path, ReadOptions(), ["orders"]).mapping


def at(day, hour=0):
    return datetime(2026, 5, day, hour, tzinfo=UTC)


def test_a_shops_own_export_is_read_by_the_suggested_mapping(tmp_path):
    rows, file = read(tmp_path, BY_ITEM)
    assert [(r["id"], r["amount"], r["currency"], r["status"], r["refunded"]) for r in rows] == [
        ("#1001", 104_760, "EUR", "paid", 0),
        ("#1002", 990, "JPY", "partially_refunded", 90),
        ("#1003", 1250, "KWD", "cancelled", 0),
    ]
    assert [(each.start, each.end) for each in file.periods] == [(at(1, 7), at(4, 7))]
    assert "example.com" not in str(rows)


def test_optional_columns_may_be_empty_and_a_bare_date_is_in_the_books_zone(tmp_path):
    text = f"""{HEADER},updated_at,payment_id
007,5,usd,Canceled,2026-05-01,,"pi_1, ch_2;"
8,0,usd,PAID,2026-05-01,2026-05-02T03:00:00Z,
"""
    rows, _ = read(tmp_path, text, "America/New_York")
    fields = ("id", "status", "created_at", "updated_at", "refunded", "payment_ids")
    assert [tuple(row[name] for name in fields) for row in rows] == [
        ("007", "cancelled", at(1, 4), None, None, "pi_1 ch_2"),
        ("8", "paid", at(1, 4), at(2, 3), None, None),
    ]


def test_ids_keep_the_joiners_and_spaces_of_their_scripts(tmp_path):
    ids = ["a", "پیش\u200cخرید-9", "👩\u200d🎨-2", "注文\u30003"]
    lines = "".join(f"{each},1,USD,paid,2026-05-01,\n" for each in ids)
    rows, _ = read(tmp_path, f"{HEADER},reference\n{lines}")
    assert [row["id"] for row in rows] == ids
    with pytest.raises(BadInputError, match=r"row 6, column 'reference'.* does not show"):
        read(tmp_path, f"{HEADER},reference\n{lines}b,1,USD,paid,2026-05-01,\u200fب\n")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,,,,2026-05-01,,", "'amount': the cell is empty"),
        (",1,USD,paid,2026-05-01,,", "'order_id': the cell is empty"),
        ("b,-1,USD,paid,2026-05-01,,", "is below zero"),
        ("b,1.5,JPY,paid,2026-05-01,,", "more decimals than its currency"),
        ("b,1,USD,shipped,2026-05-01,,", "'shipped' is a word that the mapping lacks"),
        ("b,1,USD,paid,2026-05-01,2,", "more than the order's amount"),
        ("4.55557E+15,1,USD,paid,2026-05-01,,", "a spreadsheet has rewritten"),
        ("10\u200d42,1,USD,paid,2026-05-01,,", r"'10\\u200d42' .* does not show"),
        ("b,1,USD,paid,2026-05-01,,4.55557E+15", "a spreadsheet has rewritten"),
        ("b,1,USD,paid,2026-05-01,," + "p " * 101, "over the limit of 100 payments"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    with pytest.raises(BadInputError, match=f"row 3.*{cause}"):
        read(tmp_path, f"{HEADER},refunded,payment_id\na,1.00,USD,paid,2026-05-01,,\n{row}\n")


async def test_a_file_is_imported_whole_or_not_at_all_and_its_last_word_counts(open_site):
    shop = await Shop().open(open_site)
    site = shop.site
    bad = site.file("bad.csv", f"{HEADER}\na,1,USD,paid,2026-05-01\nb,x,USD,paid,2026-05-01\n")
    assert (await site.run("orders", "import", bad)).exit_code == 2
    assert (await site.run("orders", "show", "a")).exit_code == 2

    done = await shop.state(("a", "1", "USD", "unpaid", OLD), ("a", "2", "USD", "paid", OLD))
    assert (done["rows"], done["new"]) == (2, 1)
    assert (await site.json("orders", "show", "a"))["amount"] == 200

    export = site.file("export.csv", BY_ITEM)
    refused = await site.run("orders", "import", export)
    mapping = site.file("shop.toml", refused.stderr.partition("\n\n")[2])
    assert refused.exit_code == 2
    assert (await site.json("orders", "import", export, "--mapping", mapping))["new"] == 3
    await site.json("mappings", "save", "shop", export, "--kind", "orders")
    assert (await site.json("orders", "import", export))["rows"] == 3


async def test_payments_from_stripes_files_alone_carry_their_orders_id(open_site):
    shop = await Shop().open(open_site)
    report = shop.site.file(
        "balance.csv",
        "balance_transaction_id,created_utc,reporting_category,currency,gross,fee,net,"
        f"payment_intent_id,payment_metadata[order_id]\ntxn_1,{iso(OLD)},charge,usd,10,1,9,pi_1,a\n",
    )
    await shop.site.json("backfill", report, "--connection", "shop")
    await shop.state(("a", "9", "USD", "paid", OLD))
    assert await shop.check() == {("order_mismatch", "a", "pi_1")}
