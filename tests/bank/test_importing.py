"""An entry counts once, however many files list it and in whatever order they come."""

from datetime import timedelta
from itertools import permutations

import pytest

from services.bank import reconciling
from tests.support.bank_files import MAPPING, camt, detail, entry, mt940, notification, statement
from tests.support.site import SAMPLES, needs_samples, section
from tests.support.stopped_clock import stopped
from tests.support.traffic import Processor, neutral_file, row

DAY, NEXT = "2024-03-04", "2024-03-05"
PLAIN = entry(100, DAY)
WHOLE = entry(100, DAY, reference="R1")
DETAILED = entry(100, DAY, detail(30), detail(70), reference="R1")
A, B = (entry(100, DAY, detail(100, reference=name)) for name in "AB")
CASES = {
    "the same statement twice": ([camt(statement(DAY, 0, PLAIN, PLAIN))] * 2, [100, 100]),
    "details come later": ([notification("1", WHOLE), notification("2", DETAILED)], [30, 70]),
    "only the notice has details": (
        [notification("1", DETAILED), camt(statement(DAY, 0, PLAIN))],
        [30, 70],
    ),
    "two notices of one amount": (
        [notification("1", A), notification("2", B), camt(statement(DAY, 0, B, A))],
        [100, 100],
    ),
    "pages": (
        [notification("1", PLAIN)]
        + [camt(statement(DAY, 100 * n, PLAIN, page=n + 1)) for n in range(2)],
        [100, 100],
    ),
    "three statements in a day": (
        [camt(statement(DAY, 100 * n, PLAIN, name=f"s{n}")) for n in range(3)],
        [100, 100, 100],
    ),
    "a day within a longer statement": (
        [
            camt(statement(DAY, 0, PLAIN)),
            camt(statement(DAY, 0, PLAIN, entry(5, NEXT), until=NEXT, name="both")),
        ],
        [5, 100],
    ),
    "one day in three formats": (
        [camt(statement(DAY, 0, WHOLE)), mt940(DAY, 0, 100), f"Day,Sum,Text\n{DAY},1.00,x"],
        [100],
    ),
    "exports that overlap": (
        [f"Day,Sum,Text\n{DAY},1,a\n{DAY},1,a", f"Day,Sum,Text\n{DAY},1,a\n{DAY},1,a\n{DAY},1,b"],
        [100, 100, 100],
    ),
}


async def amounts(site):
    return sorted(line["amount"] for line in await site.json("bank", "lines", "--all"))


@pytest.mark.slow
async def test_each_entry_counts_once_in_every_order(open_site):
    site = await open_site()
    mapping = site.file("mapping.toml", MAPPING)
    for name, (contents, expected) in CASES.items():
        paths = [site.file(f"file-{n}", content) for n, content in enumerate(contents)]
        for order in permutations(paths):
            await site.pool.execute("DELETE FROM bank_lines; DELETE FROM bank_statements")
            await site.json("import", *order, "--mapping", mapping)
            assert await amounts(site) == expected, (name, order)
        again = await site.json("import", *paths, "--mapping", mapping)
        assert {(each["new"], each["restated"]) for each in again} == {(0, 0)}, name


@needs_samples
async def test_every_sample_imports_and_a_notification_repeats_its_statement(open_site):
    site, folder = await open_site(), SAMPLES / "bank"
    pair = await site.json("import", *(folder / f"camt05{n}.02-finnish.xml" for n in (3, 4)))
    assert [each["new"] for each in pair] == [10, 1]
    paths = [*folder.glob("*.xml"), *folder.glob("*.sta")]
    await site.json("import", *paths)
    assert {each["new"] for each in await site.json("import", *paths)} == {0}


@pytest.mark.parametrize("broken", ["bank", "report"])
async def test_a_fault_in_either_kind_of_file_imports_nothing(open_site, broken):
    _, site = await Processor.open(open_site, worker=False)
    contents = {"report": neutral_file([row("fee", "", -100)]), "bank": camt(statement(DAY, 0, A))}
    paths = [site.file(name, content) for name, content in contents.items()]
    site.file(broken, contents[broken].replace("1.00", "1.OO"))
    assert (await site.run("import", *paths)).exit_code == 2
    assert (await amounts(site), await site.balances()) == ([], {})
    site.file(broken, contents[broken])
    assert [each["source"] for each in await site.json("import", *paths)] == ["B", "C"]


async def test_a_gap_is_a_finding_until_it_is_filled(open_site):
    site = await open_site()
    assert (await reconciling.reconcile(site.runtime))[0].status == "not_checked"
    await site.json("import", site.file("1", camt(statement(DAY, 0))))
    (later,) = await site.json("import", site.file("3", camt(statement("2024-03-06", 7))))
    assert "gap" in later["problems"][0]
    assert (await reconciling.reconcile(site.runtime))[0].status == "ok"
    assert [each["kind"] for each in await site.json("findings", "list")] == ["source_gap"]
    await site.json("import", site.file("2", camt(statement(NEXT, 0, entry(7, NEXT)))))
    await site.pool.execute("UPDATE bank_statements SET imported_at = $1", stopped() - timedelta(7))
    assert (await reconciling.reconcile(site.runtime))[0].status == "overdue"
    assert [each["theirs"] for each in await site.json("findings", "list")] == [7]
    assert len(await site.json("bank", "statements")) == 3


async def test_an_unreadable_file_in_the_folder_is_kept_and_stops_no_other(open_site, tmp_path):
    incoming = tmp_path / "in"
    site = await open_site(section("bank", outgoing=str(tmp_path), incoming=str(incoming)))
    assert (await reconciling.reconcile(site.runtime))[0].status == "unreachable"
    incoming.mkdir()
    (incoming / "a.xml").write_text(camt(statement(DAY, 0, A))[:-30])
    (incoming / "b.xml").write_text(camt(statement(DAY, 0)))
    assert await site.json("bank", "fetch") == {"files": 2}
    await reconciling.reconcile(site.runtime)
    (finding,) = await site.json("findings", "list")
    assert str(incoming / "unreadable/a.xml") in finding["detail"]
    assert (incoming / "imported/b.xml").exists()
    assert await amounts(site) == []
