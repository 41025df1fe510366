"""The names of what the archive holds, on which its other readers depend."""

from domain.archive import account_title, anchor_name, anchor_number, name_by_content


def test_anchors_sort_by_their_numbers():
    assert anchor_name(41) == "anchors/00000041.parquet"
    names = ("anchors/00000041.parquet", "anchors/41.parquet", "anchors/00000041.parquet.tmp")
    assert [anchor_number(name) for name in names] == [41, None, None]


def test_other_objects_are_named_by_their_content():
    assert name_by_content("months/2030-01", b"\x01\xff") == "months/2030-01-01ff.parquet"


def test_an_accounts_title_leaves_out_an_empty_scope():
    assert account_title("bakery", "bank", "", "EUR") == "account bakery bank EUR"
