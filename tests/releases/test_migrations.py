"""Numbered SQL, applied once however many processes start together."""

import asyncio
import json
import uuid
from pathlib import Path

import pytest

import db
from benchmarks.harness.released import LISTED_ROWS_EACH, make_released
from db.postgres import migrate
from db.postgres.migrate import scripts
from db.postgres.pool import UNAVAILABLE, session
from tests.support.scenes import run
from tests.support.site import eventually

NUMBERS = sorted(int(f.name[:3]) for f in Path(db.__file__).parent.glob("migrations/*.sql"))


@pytest.fixture
async def empty(postgres, tmp_path):
    """Settings that name a database with nothing in it."""
    name = f"empty_{uuid.uuid4().hex[:12]}"
    url = f"/{name}".join(postgres.rsplit("/tallygate", 1))
    async with session(url.replace(name, "postgres")) as admin:
        await admin.execute(f"CREATE DATABASE {name}")
        config = tmp_path / "tallygate.toml"
        config.write_text(
            f'database_url = "{url}"\n[connections.shop]\nprovider = "stripe"\nlivemode = false'
        )
        yield config, url
        await admin.execute(f"DROP DATABASE {name} (FORCE)")


async def tallygate(config, *words):
    where = ("--config", config, "--data", config.parent)
    return await asyncio.to_thread(run, *where, *words, "--json")


def test_no_two_migrations_share_a_number():
    assert len(set(NUMBERS)) == len(NUMBERS)


async def test_two_processes_that_migrate_together_apply_each_once(empty):
    config, url = empty
    async with session(url) as gate:
        await gate.execute("BEGIN; CREATE TABLE migrations ()")  # both wait until this is undone
        both = asyncio.gather(tallygate(config, "migrate"), tallygate(config, "migrate"))
        waiting = "SELECT count(*) = 2 FROM pg_locks WHERE NOT granted"
        await eventually(lambda: gate.fetchval(waiting), 60)
    results = await both

    assert [each.returncode for each in results] == [0, 0], results
    assert sorted(json.loads(each.stdout)["applied"] for each in results) == [[], NUMBERS]


async def test_a_command_on_an_empty_database_says_to_migrate(empty):
    result = await tallygate(empty[0], "payments", "list")
    assert result.returncode == 2
    assert "tallygate migrate" in result.stderr


async def test_a_database_from_a_later_version_is_refused(open_site):
    site = await open_site()
    await site.pool.execute("INSERT INTO migrations VALUES (999)")
    result = await site.run("migrate")
    assert result.exit_code == 2
    assert "later version" in result.stderr


async def test_a_database_from_before_the_first_release_is_refused_and_left_as_it_is(empty):
    config, url = empty
    async with session(url) as owner:
        await owner.execute("".join(scripts()[number] for number in range(1, 11)))
        await owner.execute("CREATE TABLE migrations AS SELECT generate_series(1, 10) AS number")
        result = await tallygate(config, "migrate")
        assert result.returncode == 2
        assert "schema 10, which is too old" in result.stderr
        assert await owner.fetchval("SELECT max(number) FROM migrations") == 10


async def test_a_refused_role_leaves_the_database_empty_and_an_admitted_one_is_named(empty):
    config, url = empty
    async with session(url) as owner:
        for refused in ("nobody_here", await owner.fetchval("SELECT current_user")):
            assert (await tallygate(config, "migrate", "--service-role", refused)).returncode == 2
            assert await owner.fetchval("SELECT to_regclass('migrations')") is None
        await owner.execute(f"CREATE ROLE {(role := f'plain_{uuid.uuid4().hex}')}")
    said = json.loads((await tallygate(config, "migrate", "--service-role", role)).stdout)
    assert said == {"applied": NUMBERS, "service_role": role}


@pytest.mark.parametrize("schema", [13, pytest.param(58, marks=pytest.mark.slow)])
async def test_a_migration_that_is_killed_keeps_its_work(empty, monkeypatch, schema):
    url, known = empty[1], scripts()
    a_page_at_a_time = known[60].replace("5000 AS size", "1 AS size")
    die = "SELECT pg_terminate_backend(pg_backend_pid())"
    in_a_batch = f"{die} FROM pages_to_move WHERE first = 2; UPDATE pages_to_move"
    async with session(url) as owner:
        await make_released(owner, 50, schema)

        async def killed(number, script):
            with monkeypatch.context() as patch:
                patch.setattr(migrate, "scripts", (known | {number: script}).copy)
                with pytest.raises(UNAVAILABLE):
                    await migrate_at(url)
            return await owner.fetchval("SELECT max(number) FROM migrations")

        assert await killed(60, a_page_at_a_time.replace("UPDATE pages_to_move", in_a_batch)) == 58
        assert 0 < await owner.fetchval("SELECT count(*) FROM listed_rows") < 100
        await owner.execute("VACUUM FULL report_rows")  # which moves rows to pages that are done
        assert await killed(71, f"{known[71]}; {die}") == 70
        assert await migrate_at(url) == NUMBERS[NUMBERS.index(71) :]
        rows = "SELECT count(*) FROM payments, rows_of_payment(connection, ref)"
        assert await owner.fetchval(rows) == 50 * (LISTED_ROWS_EACH + 1)


async def migrate_at(url):
    async with session(url) as owner:
        return await migrate.migrate(owner)


@pytest.mark.slow
async def test_a_refused_role_leaves_a_released_database_as_it_is(empty):
    config, url = empty
    async with session(url) as owner:
        await make_released(owner, 1)
        role = await owner.fetchval("SELECT current_user")
        result = await tallygate(config, "migrate", "--service-role", role)
        assert (result.returncode, "could alter the ledger" in result.stderr) == (2, True)
        assert await owner.fetchval("SELECT max(number) FROM migrations") == 13
