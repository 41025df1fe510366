"""Spoiled and outsized files of every kind: each is read, or refused with exit code 2."""

import csv
import gzip
import io
import json
import re
import zipfile
from functools import cache

import click
import openpyxl
import pytest

from cli.evidence.options import FILE
from cli.main import tallygate
from domain.errors import BadInputError
from providers import formats
from providers.bank import formats as bank_formats
from providers.files.mapping import read_mapping
from services.bank import reconciling
from services.reconciliation import recording
from services.runtime import connect_all, open_runtime
from services.startup import prepare
from settings.loading import Locations, load
from settings.model import Settings
from simulator import AdyenAccount, StripeAccount, traffic
from simulator.adyen import reports as adyen_reports
from simulator.adyen.platform import Deal
from simulator.stripe import reports as stripe_reports
from tests.support import bank_files, exports
from tests.support.bank_files import MAPPING, camt, detail, entry, statement, zipped
from tests.support.capped import MEMORY_CAP, CapError, capped, command
from tests.support.site import connection, section
from tests.support.spoiling import DEEP, TEXTS, examples, quoted, spoil_bytes, spoil_matches
from tests.support.stopped_clock import NOW, OLD
from tests.support.traffic import SECRET, Processor, neutral_file, row, sale

DAY = "2024-03-04"
CELL, XML_VALUE, SWIFT_VALUE = rb"[^,\r\n]+", rb'(?<=>)[^<]+|(?<==")[^"]+', rb"[0-9,]+|[A-Za-z]+"
TOML_VALUE = rb'(?m)(?<== ).+|"[^"\n]*"|^\w+'
TOML_VALUES = [*map(quoted, TEXTS), *TEXTS, *DEEP, b"nan", b"inf", b"[]", b"{}", b'"[[[1"']
STRIPE, ADYEN = StripeAccount(1), AdyenAccount(2)
CONNECTIONS = connection("us", STRIPE) + connection("eu", ADYEN) + Processor.settings()
ENTRY = entry(100, DAY, detail(30, reference="A", payer="B", text="C"), detail(70), reference="R")
STATEMENT = camt(statement(DAY, 0, ENTRY, entry(-5, DAY, reversal=True), sequence="1", page="1"))
STATUS = """<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pain.002.001.10"><CstmrPmtStsRpt>
<OrgnlGrpInfAndSts><OrgnlMsgId>M1</OrgnlMsgId><GrpSts>PART</GrpSts></OrgnlGrpInfAndSts>
<OrgnlPmtInfAndSts><OrgnlPmtInfId>B1</OrgnlPmtInfId><TxInfAndSts><OrgnlEndToEndId>E1
</OrgnlEndToEndId><TxSts>RJCT</TxSts><StsRsnInf><Rsn><Cd>AC01</Cd></Rsn></StsRsnInf></TxInfAndSts>
</OrgnlPmtInfAndSts></CstmrPmtStsRpt></Document>"""
OFX = bank_files.ofx(DAY, DAY, bank_files.ofx_entry(100, DAY, "F2", "A", "<CORRECTFITID>F1"))
EXPORT = f"Day,Sum,Text\n{DAY},1.00,rent\n{DAY},-2.50,fee\n"
MERCHANT = {
    "id": "bakery",
    "name": "Bakery",
    "paid_by": "us",
    "paid_from": DAY,
    "terms_from": DAY,
    "timezone": "Europe/Paris",
    "cutoff": "17:00",
    "payout_currency": "EUR",
    "priority": "1",
    "negative_limit": "EUR=500",
    "reserve_days": "30",
    **Deal().merchant_fields("EUR"),
}
LISTS = {
    "merchants": neutral_file([MERCHANT]),
    "rates": f"date,from,to,rate\n{DAY},EUR,USD,1.0842\n{DAY},EUR,JPY,160\n",
    "splits": "payment_id,movement_id,bucket,account,amount,currency\n"
    "P1,C1,seller,BA1,96.00,EUR\nP1,C1,commission,BA2,4.00,EUR\n",
}
FORMATS = [
    *(report.format for report in formats._REPORTS),
    *(name for name, _ in bank_formats._MESSAGES.values()),
    *("mt940", "mt942", "ofx", "bai2", "zip"),
    "bank_csv",
]


@cache
def valid_files():
    for account in (STRIPE, ADYEN):
        traffic.generate(account, 6, now=NOW)
    converted = {"settlement_currency": "USD", "rate": "1.1", "payout_id": "po_1", "net": 1100}
    files = {
        "stripe_itemized": stripe_reports.balance_change(STRIPE),
        "stripe_balance_history": stripe_reports.balance_history(STRIPE),
        "stripe_payments": "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Fee,"
        f"Status,PaymentIntent ID\nch_1,{DAY} 10:00:00,20.00,3.00,usd,true,0.88,Paid,pi_1\n",
        "adyen_settlement_details": adyen_reports.settlement_details(ADYEN),
        "adyen_payment_accounting": adyen_reports.payment_accounting(ADYEN),
        "standard_payments": neutral_file(sale("one", 700), without=("fee", "net")),
        "standard_settlement": neutral_file(
            [row("capture", "one", 1000, OLD, **converted), row("fee", "", -30)]
        ),
        "camt.053": STATEMENT,
        "camt.054": bank_files.notification("N1", ENTRY),
        "pain.002": STATUS,
        "mt940": bank_files.mt940(DAY, 0, 100, -250),
        "camt.052": bank_files.intraday("I1", ENTRY),
        "mt942": bank_files.mt942(DAY, 100, -250),
        "ofx": OFX,
        "bai2": bank_files.bai2(DAY, 0, 100, -250),
        "zip": zipped({"a.xml": STATEMENT, "b.xml": STATUS}),
        "bank_csv": EXPORT,
        "paypal_activity": exports.paypal(),
        "stripe_payout": exports.STRIPE_PAYOUT.replace("Created", "Created (UTC)"),
        "stripe_payouts": exports.STRIPE_PAYOUTS,
        **LISTS,
    }
    return {name: text if type(text) is bytes else text.encode() for name, text in files.items()}


@cache
def workbook_parts(table):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for cells in csv.reader(io.StringIO(table.decode())):
        book.active.append([float(c) if re.fullmatch(r"-?\d+\.\d+", c) else c for c in cells])
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "docProps" not in name}


def spoiled(random, valid):
    if valid.startswith(b"PK"):
        return spoil_bytes(random, valid)
    if valid.startswith((b"<", b"OFX")):
        return spoil_matches(random, valid, XML_VALUE)
    if valid.startswith((b":20:", b"01,")):
        return spoil_matches(random, valid, SWIFT_VALUE if valid[:1] == b":" else CELL)
    table = spoil_matches(random, valid, CELL)
    match random.randrange(20):
        case 0:
            return gzip.compress(table, mtime=0)
        case 1:
            return spoil_bytes(random, gzip.compress(valid, mtime=0))
        case 2:
            return spoil_bytes(random, zipped(workbook_parts(valid)))
        case 3:
            parts = workbook_parts(valid)
            name = random.choice([*parts, *["xl/worksheets/sheet1.xml"] * len(parts)])
            return zipped(parts | {name: spoil_matches(random, parts[name], XML_VALUE)})
    return table


class Trials:
    """Gathers the faults, and keeps the file that shows each."""

    def __init__(self, folder):
        self.folder, self.faults = folder, {}

    def file(self, content):
        path = self.folder / f"spoiled-{len(self.faults)}"
        path.write_bytes(content)
        return path

    async def passes(self, function, *arguments):
        try:
            code, said = await capped(function, *arguments)
            assert code == 0 or (code == 2 and said.startswith("Error: ")), (code, said)
        except AssertionError as error:
            self.faults[f"spoiled-{len(self.faults)}"] = str(error)[-1500:]
            return False
        return code == 0

    def assert_no_fault(self):
        shown = "\n".join(f"{self.folder / name}: {fault}" for name, fault in self.faults.items())
        assert not self.faults, shown


async def compare_everything(config):
    """What was let in must not stop a run."""
    async with open_runtime(Locations(config, config.parent)) as runtime:
        await prepare(runtime)
        for each in runtime.connections.values():
            await recording.record(runtime, each, [], full=True, reachable=True, complete=True)
        await reconciling.reconcile(runtime)


def commands_that_read_a_file(group=tallygate, words=()):
    for name in group.list_commands(None):
        each = group.get_command(None, name)
        if isinstance(each, click.Group):
            yield from commands_that_read_a_file(each, (*words, name))
        elif any(parameter.type is FILE for parameter in each.params):
            yield " ".join([*words, name])


async def test_the_caps_stop_a_process():
    with pytest.raises(CapError, match="of memory"):
        await capped(exec, f"kept = b'x' * {2 * MEMORY_CAP}; import time; time.sleep(60)")
    with pytest.raises(CapError, match="still at work"):
        await capped(exec, "while True: pass", cpu_seconds=0.1)


def test_every_command_that_reads_a_file_is_tried_here():
    tried = {"inspect", "import", "backfill", *(f"{name} import" for name in LISTS)}
    tried |= {"mappings suggest", "mappings save", "orders import"}  # in test_hostile_exports.py
    tried.add("connect stripe")  # which hands its file to the service of `merchants import`
    assert set(commands_that_read_a_file()) == tried  # `backfill` loads files as `import` does


@pytest.mark.slow
async def test_spoiled_reports_and_bank_files(open_site):
    site = await open_site(CONNECTIONS)
    trials, mapping = Trials(site.folder), site.file("mapping.toml", MAPPING)
    for name in FORMATS:
        valid, options = valid_files()[name], ["--mapping", mapping] * (name == "bank_csv")
        code, said = await capped(command, "inspect", trials.file(valid), *options)
        assert (code, said.partition(",")[0]) == (0, name), said
        for random in examples(name, 8):
            path = trials.file(spoiled(random, valid))
            if await trials.passes(command, "inspect", path, *options):
                await trials.passes(command, "--config", site.config, "import", path, *options)
    for random in examples("mapping", 15):
        path = trials.file(spoil_matches(random, MAPPING.encode(), TOML_VALUE, TOML_VALUES))
        await trials.passes(command, "inspect", site.file("export", EXPORT), "--mapping", path)
    trials.assert_no_fault()
    await capped(compare_everything, site.config)
    assert (await site.json("ledger", "verify"))["ok"]


async def test_spoiled_lists(open_site):
    site = await open_site(CONNECTIONS)
    trials = Trials(site.folder)
    for name in LISTS:
        valid, words = valid_files()[name], ("--config", site.config, name, "import")
        assert await trials.passes(command, *words, trials.file(valid)), (name, trials.faults)
        for random in examples(name, 8):
            await trials.passes(command, *words, trials.file(spoiled(random, valid)))
    trials.assert_no_fault()


def read_settings(path):
    """Adapters are made, but none is used, so no address in the file is ever called."""
    try:
        connect_all(load(Locations(path, path.parent)))
    except BadInputError as error:
        return 2, f"Error: {error}"
    return 0, ""


def valid_settings():
    """Every key that has a default, and connections to each provider."""
    own, more = "http://127.0.0.1:1", {"books_from": DAY, "opening_balance": {"EUR": 1}}
    defaults = Settings().model_dump(exclude_none=True)
    defaults = json.loads(json.dumps(defaults, default=lambda span: f"{span.total_seconds()}s"))
    return "".join(
        [
            *(section(name, **keys) for name, keys in defaults.items() if keys),
            section("bank", outgoing="/out", incoming="/in"),
            connection("us", STRIPE, own, lookback="7d", ignore_events=["a."], **more),
            connection("eu", ADYEN, own, report_origins=[own], merchant_accounts=["A"]),
            section("connections.x", provider="standard", webhook_secrets=[SECRET], livemode=False),
        ]
    ).encode()


async def test_spoiled_settings(tmp_path):
    trials, valid = Trials(tmp_path), valid_settings()
    assert await capped(read_settings, trials.file(valid)) == (0, "")
    for random in examples("settings", 60):
        path = trials.file(spoil_matches(random, valid, TOML_VALUE, TOML_VALUES))
        await trials.passes(read_settings, path)
    trials.assert_no_fault()


def sheet_of(*cells, strings=""):
    """With no `dimension`, so nothing tells its size before it is loaded."""
    parts, namespace = workbook_parts(b"a"), "http://schemas.openxmlformats.org/spreadsheetml"
    rows = "".join(f"<row>{each}</row>" for each in cells)
    sheet = f'<worksheet xmlns="{namespace}/2006/main"><sheetData>{rows}</sheetData></worksheet>'
    shared = f"<sst><si><t>{strings}</t></si></sst>"
    return zipped(parts | {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": shared})


def gzipped_often(head, repeated, times):
    return gzip.compress(head.encode()) + gzip.compress(repeated.encode()) * times


def in_an_entry(content):
    return STATEMENT.replace("<Ntry>", f"<Ntry>{content}", 1)


def doubling_entities():
    doubled = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40))
    return f'<!DOCTYPE Document [<!ENTITY e0 "x">{doubled}]>' + in_an_entry("<X>&e40;</X>")


def largest_amounts(count=9300):
    rows = [row("fee", "", 0, id=f"r{n}", payout_id="po_1") for n in range(count)]
    return neutral_file([each | dict.fromkeys(("amount", "net"), 10**13) for each in rows])


def largest_entries(count=9300):
    return camt(statement(DAY, 0, *[entry(10**15, DAY)] * count, closing=0))


HEADER = "id,payment_id,type,amount,currency,occurred_at,notes\n"
OUTSIZED = {
    "one line, gzipped": (lambda: gzipped_often(HEADER, "x" * 2**20, 2000), "line is over"),
    "rows, gzipped": (
        lambda: gzipped_often(HEADER, f"r,p,capture,1,EUR,{DAY},{'x' * 100_000}\n" * 10, 400),
        "unpacks past",
    ),
    "columns": (lambda: HEADER.strip() + "," * 10**6, "columns"),
    "cells far apart": (
        lambda: sheet_of('<c r="A1"><v>1</v></c>', '<c r="ZZ100000"><v>1</v></c>'),
        "save it as CSV",
    ),
    "one string in every cell": (
        lambda: sheet_of(*['<c t="s"><v>0</v></c>' * 100] * 100, strings="x" * 2**20),
        "save it as CSV",
    ),
    "entities": (doubling_entities, "DOCTYPE|well-formed"),
    "nesting": (lambda: in_an_entry("<X>" * 10**5 + "</X>" * 10**5), "well-formed"),
    "empty elements": (lambda: in_an_entry("<X/>" * 5 * 10**6), "over the limit"),
    "elements between entries": (
        lambda: STATEMENT.replace("<Ntry>", f"{'<X/>' * 10**6}{ENTRY.xml}" * 6 + "<Ntry>", 1),
        "over the limit",
    ),
    "repeated texts": (lambda: in_an_entry(f"<NtryRef>{'x' * 30}</NtryRef>" * 200_000), None),
    "an OFX's value": (lambda: OFX.replace("<NAME>", "<NAME>" + "x" * 2**23), "over the limit"),
    "an OFX's comments": (lambda: OFX.replace("<NAME>", "<!--" * 10**5 + "<NAME>"), "amount|short"),
    "a BAI2's continuations": (
        lambda: bank_files.bai2(DAY, 0, 1, text="x" + "\n88, /" * 300_000).replace(",Z,", ",V,,,"),
        None,
    ),
    "spaces in a BAI2": (lambda: bank_files.bai2(DAY, 0).replace("USD", "USD" + " " * 10**6), None),
    "a zip of zeros": (lambda: zipped({"a": bytes(2**27)}), "unpacks past"),
    "times in an MT940's text": (
        lambda: bank_files.mt940(DAY, 0, 1).replace(":86:text", ":86:text" + "\n:12:30" * 100_000),
        None,
    ),
    "an MT940's text": (
        lambda: bank_files.mt940(DAY, 0, 1).replace(":86:", ":86:" + "020?20x\n" * 200_000),
        None,
    ),
}


@pytest.mark.parametrize("name", OUTSIZED)
async def test_an_outsized_file_is_read_or_refused_within_the_caps(tmp_path, name):
    (make, refusal), path = OUTSIZED[name], tmp_path / "file"
    path.write_bytes(content if type(content := make()) is bytes else content.encode())
    code, said = await capped(command, "inspect", path)
    assert (code, bool(re.search(refusal or "rows", said))) == (2 if refusal else 0, True), said


async def test_amounts_that_overflow_only_together_are_not_imported(open_site):
    site = await open_site(CONNECTIONS)
    for content in (largest_amounts(), largest_entries()):
        code, said = await capped(
            command, "--config", site.config, "import", site.file("f", content)
        )
        assert (code, "add up to more" in said) == (2, True), said
    assert await site.balances() == {}


async def test_an_entity_reads_no_other_file(tmp_path):
    (private := tmp_path / "private").write_text("private words")
    declared = f'<!DOCTYPE Document [<!ENTITY e SYSTEM "{private.as_uri()}">]>'
    (path := tmp_path / "file").write_text(declared + STATUS.replace("AC01", "&e;"))
    code, said = await capped(command, "inspect", path)
    assert (code, "DOCTYPE" in said, "private words" in said) == (2, True, False)


@pytest.mark.parametrize(
    "text",
    [
        "a." * 30_000 + "a = 1",
        "'.' . " * 10_000 + "a = 1",
        "a = " + "[" * 5000,
        "a = " + "9" * 5000,
        "#" * 2**21,
        f'[policy]\ngrace = "{10**40}"',
        connection("us", STRIPE, webhook_secrets="[" * 5000),
        f'[requests]\ninquire_after = "{"[" * 5000}"',
    ],
    ids=lambda text: text[:12],
)
async def test_outsized_toml_is_refused_as_settings_and_as_a_mapping(tmp_path, text):
    (path := tmp_path / "file.toml").write_text(text)
    assert (await capped(read_settings, path))[0] == 2
    assert (await capped(command, "inspect", path, "--mapping", path))[0] == 2


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
def test_a_mapping_may_have_a_byte_order_mark_and_any_line_ends(tmp_path, line_end):
    (path := tmp_path / "mapping.toml").write_text(MAPPING, "utf-8-sig", newline=line_end)
    assert read_mapping(path).columns["amount"] == "Sum"


@pytest.mark.parametrize("far", ["0001-01-01", "9999-12-31"])
async def test_a_statement_of_a_far_day_stops_no_run(open_site, far):
    processor, site = await Processor.open(open_site, worker=False)
    await processor.settles(row("payout", "", -100, movement_id="po_1"))
    paid = entry(100, far, detail(100, reference="po_1"))
    statements = (statement(far, 0, paid), statement(far, 7, name="next"), statement(DAY, 0, ENTRY))
    result = await site.run("import", site.file("far.xml", camt(*statements)))
    assert result.exit_code in (0, 2)
    await compare_everything(site.config)


async def test_a_list_with_a_far_day_is_refused(open_site):
    site = await open_site()
    for name in ("merchants", "rates"):
        path = site.file("list.csv", LISTS[name].replace(DAY, "0001-01-01"))
        result = await site.run(name, "import", path)
        assert (result.exit_code, "between 1990 and 2200" in result.output) == (2, True)
