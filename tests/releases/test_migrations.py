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
    async with session(url) as owner:
        await make_released(owner, 20, schema)
        # The session dies as 71 is recorded, and again in the third batch of a further one.
        die = "pg_terminate_backend(pg_backend_pid())"
        further = f"""CREATE TABLE IF NOT EXISTS moved (id bigint);
            SELECT {die} FROM moved HAVING count(*) = 10 AND to_regclass('mended') IS NULL;
            INSERT INTO moved SELECT id FROM payments EXCEPT TABLE moved LIMIT 5;
            -- Repeat the above until its last statement changes no row.
            ALTER TABLE moved ADD PRIMARY KEY (id)"""
        for changed, reached in (({71: f"{known[71]}; SELECT {die}"}, 70), ({}, NUMBERS[-1])):
            monkeypatch.setattr(migrate, "scripts", (known | {999: further} | changed).copy)
            with pytest.raises(UNAVAILABLE):
                await migrate_at(url)
            assert await owner.fetchval("SELECT max(number) FROM migrations") == reached
        assert await owner.fetchval("SELECT count(*) FROM moved") == 10

        await owner.execute("CREATE TABLE mended ()")
        assert await migrate_at(url) == [999]
        assert await owner.fetchval("SELECT count(*) FROM moved") == 20
        rows = "SELECT count(*) FROM payments, rows_of_payment(connection, ref)"
        assert await owner.fetchval(rows) == 20 * (LISTED_ROWS_EACH + 1)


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
