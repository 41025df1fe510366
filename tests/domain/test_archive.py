"""The names of what the archive holds, on which its other readers depend."""

from datetime import date

from domain.archive import (
    MonthFile,
    account_title,
    anchor_name,
    anchor_number,
    entries_in,
    name_by_content,
)


def test_anchors_sort_by_their_numbers():
    assert anchor_name(41) == "anchors/00000041.parquet"
    names = ("anchors/00000041.parquet", "anchors/41.parquet", "anchors/00000041.parquet.tmp")
    assert [anchor_number(name) for name in names] == [41, None, None]


def test_other_objects_are_named_by_their_content():
    assert name_by_content("months/2030-01", b"\x01\xff") == "months/2030-01-01ff.parquet"


def test_an_accounts_title_leaves_out_an_empty_scope():
    assert account_title("bakery", "bank", "", "EUR") == "account bakery bank EUR"


def test_a_months_entries_are_those_of_all_its_files():
    june, july = date(2030, 6, 1), date(2030, 7, 1)
    files = [MonthFile(june, "a", 5), MonthFile(july, "b", 1), MonthFile(june, "c", 2)]
    assert entries_in(files) == {june: 7, july: 1}
