"""MT940's dialects, intraday reports, OFX, BAI2 and zips. The files in files/ are invented."""

from datetime import date
from pathlib import Path

import pytest

from domain.errors import BadInputError
from domain.evidence.files import ReadOptions
from providers.bank.formats import inspect_bank_file, open_bank_file
from tests.bank.test_files import inspect, lines
from tests.support.bank_files import bai2, camt, mt940, mt942, ofx, ofx_entry, statement, zipped

FILES = Path(__file__).with_name("files")
DAY = "2026-12-01"
BOTH = [125000, -8025]
# The format, rows, booked amounts, currency and last closing balance.
READ = {
    "mt940-ing-trailer-in-text.sta": ("mt940", 2, BOTH, "EUR", 216975),
    "mt940-windows-1252.sta": ("mt940", 2, BOTH, "EUR", 216975),
    "mt940-text-line-starts-20.sta": ("mt940", 2, BOTH, "EUR", 216975),
    "mt940-cr-line-ends.sta": ("mt940", 2, BOTH, "EUR", 216975),
    "mt940-asn-iban-reference.sta": ("mt940", 1, [-8025], "EUR", 91975),
    "mt940-ing-wrapped-61.sta": ("mt940", 1, [-8025], "EUR", 91975),
    "mt942-intraday.sta": ("mt942", 2, BOTH, "EUR", None),
    "camt052-intraday.xml": ("camt.052", 3, BOTH, "EUR", 216975),
    "camt053-ebics.zip": ("camt.053", 2, BOTH, "EUR", 216975),
    "ofx1-sgml.ofx": ("ofx", 2, BOTH, "USD", 216975),
    "ofx2-xml.ofx": ("ofx", 2, BOTH, "USD", 216975),
    "bai2-prior-day.bai": ("bai2", 2, BOTH, "USD", 216975),
}


@pytest.mark.parametrize("name", READ)
def test_figures(name, monkeypatch):
    format_, rows, amounts, currency, closing = READ[name]
    found = inspect(FILES / name)
    assert (found["format"], found["rows"], found["problems"]) == (format_, rows, [])
    assert found["net"] == {currency: sum(amounts)}
    assert (found["statements"][-1]["closing"] or {}).get("amount") == closing
    assert len(found["statements"]) == (2 if name.endswith(".zip") else 1)
    whole = lines(FILES / name)
    assert [line.amount for line in whole] == amounts
    monkeypatch.setattr(
        "providers.files.text._PIECE_CHARS", 7
    )  # so that every record is cut somewhere
    assert lines(FILES / name) == whole


@pytest.mark.parametrize(
    ("name", "place", "field", "expected"),
    [
        ("mt940-eref-marker.sta", 0, "reference", "PAYOUT-2026-0042"),
        ("mt940-eref-marker.sta", 0, "party", "Fake Bakery BV"),
        ("mt940-text-lines-glued.sta", 0, "text", "Example Payments payout TX1122334455XT batch 7"),
        ("mt940-ing-trailer-in-text.sta", 1, "text", "Office rent"),
        ("mt940-windows-1252.sta", 1, "text", "Büromiete Bäckerei Müßig"),
        ("mt940-asn-iban-reference.sta", 0, "reference", ""),
        ("mt940-ing-wrapped-61.sta", 0, "bank_reference", "26335000000017"),
        *[(name, 1, "booked_on", date(2026, 12, 2)) for name in ("ofx1-sgml.ofx", "ofx2-xml.ofx")],
        *[(name, 1, "party", "FAKE BREAD & CO") for name in ("ofx1-sgml.ofx", "ofx2-xml.ofx")],
        ("bai2-prior-day.bai", 0, "text", "EXAMPLE PAYMENTS, PAYOUT TX1122334455XT"),
        ("bai2-prior-day.bai", 1, "text", "FAKE BAKERY 12/01"),
        ("bai2-prior-day.bai", 1, "booked_on", date(2026, 12, 1)),
    ],
)
def test_a_field(name, place, field, expected):
    assert getattr(lines(FILES / name)[place], field) == expected


def test_a_full_line_of_text_runs_on_into_the_next(file):
    for name in ("mt940-eref-marker.sta", "mt940-text-lines-glued.sta"):
        padded = file((FILES / name).read_text().replace("\n", "  \n"))
        assert lines(padded) == lines(FILES / name)
    assert lines(FILES / "mt940-text-lines-glued.sta")[1].text.endswith(" TX9988776655XT")
    assert "14:20:33 Example Town" in lines(FILES / "mt940-text-line-starts-20.sta")[1].text


@pytest.mark.parametrize(
    ("written", "account"),
    [
        ("NL30INGB0000033333EUR", "NL30INGB0000033333"),
        ("NL30 INGB 0000 0333 33 EUR", "NL30INGB0000033333"),
        ("INGBNL2A/NL30INGB0000033333/EUR", "NL30INGB0000033333"),
        ("37040044/532013000EUR", "37040044/532013000"),
        ("MU17BOMM0101101030300200000EUR", "MU17BOMM0101101030300200000EUR"),
    ],
)
def test_an_mt940s_account(file, written, account):
    content = (FILES / "mt940-iban-plus-currency.sta").read_text()
    (found,) = inspect(file(content.replace("NL30INGB0000033333EUR", written)))["statements"]
    assert found["account"] == account


def one_entry(entry):
    return mt940(DAY, 0, 100).replace("261201C1,00NTRFNONREF\n:86:text", entry)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("2612311231CR1,NTRFKREF+", {"booked_on": date(2026, 12, 31), "reference": ""}),
        ("2612310102C1,0NTRFNONREF", {"booked_on": date(2027, 1, 2)}),
        ("2701021231C1NTRFNONREF", {"booked_on": date(2026, 12, 31)}),
        ("260230C1,00NINTNONREF", {"booked_on": date(2026, 2, 28)}),
        ("261201RD1,00NTRFCHEQUE 7//B1", {"reference": "CHEQUE 7", "is_return": True}),
        ("261201C1,00N0440121470966      J. Jansen", {"reference": "", "text": "J. Jansen"}),
        (
            """261201C1,00NTRFNONREF\n:86:159?00RETOURE?20EREF+0123456789ABCDEF012345?216789AB
CDEF?22SVWZ+Wer? Wir?32Beispiel Baeckerei und Kond?33itorei""",
            {
                "reference": "0123456789ABCDEF0123456789ABCDEF",
                "party": "Beispiel Baeckerei und Konditorei",
                "text": "EREF+0123456789ABCDEF0123456789ABCDEF SVWZ+Wer? Wir",
                "is_return": True,
            },
        ),
        (
            "261201C1,00NTRFEREF\n:86:/TRTP/SEPA OVERBOEKING/NAME/Shop BV/EREF/2026/42/REMI/x",
            {"reference": "2026/42", "party": "Shop BV"},
        ),
        ("261201C1,00NTRFEREF\n:86:/EREF/NOTPROVIDED//REMI/USTD//x/", {"reference": ""}),
        ("261201C1,00NTRFNONREF\n:86:one\n:86:two", {"text": "one two"}),
    ],
)
def test_an_mt940s_entry(file, entry, expected):
    (line,) = lines(file(one_entry(entry)))
    assert (line.amount, {name: getattr(line, name) for name in expected}) == (100, expected)


def one_transaction(amount="1.00", more=""):
    return ofx(DAY, DAY, ofx_entry(100, DAY, "F1", "Shop", more)).replace(
        "<TRNAMT>1.00", f"<TRNAMT>{amount}"
    )


PENDING = "<BANKTRANLISTP><STMTTRNP><DTTRAN>20261201<TRNAMT>-5.00</STMTTRNP></BANKTRANLISTP>"
IN_EUROS = "<CURRENCY><CURRATE>1.1<CURSYM>EUR</CURRENCY>"
BAI2 = bai2(DAY, 0, 100)


@pytest.mark.parametrize(
    ("content", "rows", "net"),
    [
        (one_transaction("+1,5"), 1, {"USD": 150}),
        (one_transaction("-1,250.00"), 1, {"USD": -125000}),
        (one_transaction("-.5000"), 1, {"USD": -50}),
        (one_transaction(more=IN_EUROS), 1, {"EUR": 100}),
        (one_transaction(more=IN_EUROS.replace("CURRENCY", "ORIGCURRENCY")), 1, {"USD": 100}),
        (one_transaction().replace("<LEDGERBAL>", PENDING + "<LEDGERBAL>"), 2, {"USD": 100}),
        (one_transaction().replace("STMTRS", "CCSTMTRS").replace("\n", ""), 1, {"USD": 100}),
        (one_transaction().lower(), 1, {"USD": 100}),
        (one_transaction().encode("utf-16"), 1, {"USD": 100}),
        (BAI2.replace("\n", ""), 1, {"USD": 100}),
        (BAI2.replace(",Z,", ",V,261202,,"), 1, {"USD": 100}),
        (BAI2.replace(",Z,", ",D,2,0,60/\n88,1,40,"), 1, {"USD": 100}),
        (BAI2.replace(",,,015", "/\n88,015").replace("USD", "JPY"), 1, {"JPY": 100}),
        (BAI2.replace("\n49,", "\n16,890,,,,,A notice/\n49,"), 2, {"USD": 100}),
        (mt942(DAY, 100, 5).replace("C0,05", "EC0,05"), 2, {"EUR": 100}),
        ("\n:940:\n" + mt940(DAY, 0, 100) + mt940(DAY, 100, 5), 2, {"EUR": 105}),
    ],
    ids=lambda value: "",
)
def test_what_banks_do_differently(file, content, rows, net):
    found = inspect(file(content))
    assert (found["rows"], found["net"], found["problems"]) == (rows, net, [])


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (BAI2.replace("165,100", "165,101"), "control total is 200, but its amounts add up to 201"),
        (BAI2.replace("99,200", "99,300"), "file's control total"),
        (BAI2.replace(",,/\n16", ",,,400,0,,,100,0,,/\n16"), "credits of 0.00 USD, but lists 1.00"),
        (BAI2.replace("16,165", "16,906"), "'906' is neither a credit nor a debit"),
        (bai2(DAY, 0, 100, status=4), "a test"),
        (bai2(DAY, 0, 100, status=2), "deleted"),
        (mt942(DAY, 100).replace("\n-", "\n:90C:2EUR3,00\n-"), ":90C: is 3.00 EUR"),
        (one_transaction().replace("OTHER", "DEBIT"), "debits have no minus sign"),
        (ofx(DAY, DAY) + ofx("2026-12-03", "2026-12-03", opening=5), "gap before"),
        (zipped({"a.sta": mt940(DAY, 0), "b.pdf": "%PDF"}), "b.pdf was not read"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_that_contradicts_itself_is_a_problem(file, content, problem):
    (found,) = inspect(file(content))["problems"]
    assert problem in found


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (one_transaction()[:-20], "cut short"),
        (one_transaction("1,250"), "line 5: '1,250' can be read in two ways: give --decimal"),
        (one_transaction("1.005"), "not an exact amount"),
        (one_transaction("1e2"), "not an amount"),
        (one_transaction().replace("<CURDEF>USD", ""), "no currency"),
        ("<OFX><STATUS><CODE>2000<SEVERITY>ERROR</STATUS></OFX>", "bank sent an error"),
        (BAI2.partition("98,")[0], "cut short"),
        (BAI2.replace("165,100", "165,1.00"), "line 4: '1.00' is not an amount in minor units"),
        (BAI2.replace("49,", "03,"), "out of place"),
        (mt940(DAY, 0, 1).replace(":62F:", ":20:B\n:25:1\n:62F:"), "no closing balance"),
        (mt940(DAY, 0, 1).replace("0,01NTRF", "0,015NTRF"), "line 5: '0.015' is not an exact"),
        (zipped({"a.xml": camt(statement(DAY, 0))[:-9]}), "statement: a.xml: is cut short"),
        (zipped({"a.pdf": "%PDF"}), "is a zip with no"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_refusal_names_the_fault(file, content, cause):
    with pytest.raises(BadInputError) as refusal:
        inspect_bank_file(open_bank_file(file(content), ReadOptions()))
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "old", "new", "outcome"),
    [
        ("vop-no-match", "", "", "payee_unverified"),
        ("vop-no-match", "RVNM", "RVMC", "payee_unverified"),
        ("vop-no-match", "RVNM", "RCVC", "accepted"),
        ("ac04-already-closed", "", "", "rejected"),
        ("ac04-already-closed", "AC04", "NARR", "rejected"),
        ("ac04-already-closed", "AC04</Cd>", "AM05</Cd>", "duplicate"),
        ("file-rejected-no-id", "", "", "rejected"),
    ],
)
def test_a_status(file, name, old, new, outcome):
    found = inspect(file((FILES / f"pain002-{name}.xml").read_text().replace(old, new)))
    assert [each["outcome"] for each in found["statuses"]] == [outcome]
    assert bool(found["problems"]) == ("no-id" in name)


def test_a_statement_that_a_zip_repeats_is_totalled_once(tmp_path):
    swift = (FILES / "mt940-eref-marker.sta").read_text()
    xml = (FILES / "mt940-eref-marker-same-day.camt053.xml").read_text()
    path = tmp_path / "all.zip"
    path.write_bytes(zipped({"a.sta": swift, "a (1).sta": swift, "a.xml": xml}))
    assert inspect(path)["net"] == {"EUR": -8025}
