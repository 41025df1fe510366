"""Console sessions: signing in with a password and a code, step-ups, and limits on attempts."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from asyncpg import Record

from db.access import audit, operators, totp
from db.postgres.pool import Db
from domain.access import operators as rules
from domain.access.operators import TooManyAttemptsError, checked_name
from domain.access.passwords import hash_password, is_password
from domain.access.roles import Operator, Role, Session
from domain.access.totp import matching_step
from domain.errors import BadInputError, NotFoundError
from services.access.operators import insert_operator
from services.database import Database, transactional, wall_clock

# One at a time, so that a flood of sign-ins leaves cores and memory for the webhooks.
_HASHER = ThreadPoolExecutor(1, "passwords")
_NO_MATCH = "that name and password do not match, or the code is missing or wrong"
_CREDENTIALS = ("password", "totp_secret")

end_session = transactional(operators.end_session)
set_notice = transactional(operators.set_notice)
_named = transactional(operators.named)


async def resume(database: Database, token: str, *, takes_notice: bool) -> Session | None:
    """None where it has ended, or the settings no longer allow the way in which it began."""
    allowed = database.settings.sign_in
    async with database.pool.acquire() as db:
        row = await operators.session(db, token, allowed.step_up_lasts)
        if row is None or not allowed.accepts(row["issuer"]):
            return None
        if notice := row["notice"] if takes_notice else None:
            await operators.set_notice(db, token, None)
    return Session(
        operators.as_operator(row),
        notice,
        has_totp=row["has_totp"],
        must_enrol=allowed.require_totp and not (row["issuer"] or row["has_totp"]),
        is_stepped_up=row["is_stepped_up"],
        needs_role_check=row["needs_role_check"],
    )


def _check_passwords_allowed(database: Database) -> None:
    if not database.settings.sign_in.allow_passwords:
        raise BadInputError("this installation takes no passwords: sign in at its provider")


async def _valid_link(db: Db, token: str) -> Record:
    if (found := await operators.link(db, token)) is None:
        raise NotFoundError("this link has been used, replaced or has lapsed; ask for a new one")
    return found


async def read_link(database: Database, token: str) -> Record:
    _check_passwords_allowed(database)
    async with database.transaction() as db:
        return await _valid_link(db, token)


async def use_link(database: Database, token: str, name: str, password: str, code: str = "") -> str:
    """Set the password, and return a session token. Only the first admin's link takes a `name`."""
    owner = await read_link(database, token)
    rules.check_new_password(password)
    # A link replaces only the password. It is no way around the second factor.
    if owner["totp_secret"] and not await _try(database, f"link {owner['id']}", owner, None, code):
        raise BadInputError("that is not the code from your app")
    hashed = await asyncio.wrap_future(_HASHER.submit(hash_password, password))
    async with database.transaction() as db:
        await operators.lock_all(db)
        if (found := await _valid_link(db, token))["id"]:
            person = operators.as_operator(found)
        else:
            person = await insert_operator(db, checked_name(name), name, Role.ADMIN)
        await operators.set_password(db, person.id, hashed)
        await operators.set_issuers(db, person.id, found["issued_by"])
        await operators.forgive_attempts(db, f"signing in {person.id}")
        await audit.write(db, person.name, "operator_password_set", {})
        return await operators.begin_session(db, person.id)


async def sign_in(database: Database, name: str, password: str, code: str, address: str) -> str:
    """Returns a session token. Attempts are limited both by address and by name."""
    _check_passwords_allowed(database)
    name, by_address = checked_name(name), f"address {address}"
    async with database.pool.acquire() as db:
        await count_attempt(db, by_address, rules.ATTEMPTS_BY_ADDRESS)
        row = await operators.named(db, name)
    by_name = f"signing in {row['id']}" if row else f"unknown {name.lower()}"
    is_right = await _try(database, by_name, row, password, code)
    async with database.transaction() as db:
        await operators.lock_all(db)
        current = await operators.named(db, name)  # it may have changed while we were hashing
        if not (is_right and row and current and all(current[k] == row[k] for k in _CREDENTIALS)):
            raise BadInputError(_NO_MATCH)
        await operators.forgive_attempts(db, by_address, 1)
        await audit.write(db, row["name"], "operator_signed_in", {"address": address})
        return await operators.begin_session(db, row["id"])


async def authenticate(
    database: Database, name: str, password: str, ask_for_code: Callable[[], str]
) -> Operator:
    """Sign in for one CLI command. Wrong attempts count against the console's sign-in limit."""
    _check_passwords_allowed(database)
    if (row := await _named(database, checked_name(name))) is None:
        raise BadInputError(_NO_MATCH)
    code = ask_for_code() if row["totp_secret"] else ""
    if not await _try(database, f"signing in {row['id']}", row, password, code):
        raise BadInputError(_NO_MATCH)
    if database.settings.sign_in.require_totp and not row["totp_secret"]:
        raise BadInputError(f"{row['name']} must first set up a second factor, in the console")
    return operators.as_operator(row)


async def step_up(
    database: Database, token: str, session: Session, password: str, code: str
) -> None:
    """Counted apart from sign-ins, so that a stranger cannot lock out someone who is signed in.

    No code works twice, so one that is right also covers the forms of the next few minutes.
    """
    person = session.operator
    if person.issuer:
        if session.needs_fresh_sign_in:
            raise BadInputError("that needs a fresh sign-in, so nothing was done")
        return
    row = await _named(database, person.name)
    checked = None if session.is_stepped_up and not code else code
    if session.has_totp and checked == "":
        raise BadInputError("that needs the code from your app too, so nothing was done")
    if not password or not await _try(database, f"confirming {person.id}", row, password, checked):
        wrong = "password and code" if session.has_totp and code else "password"
        raise BadInputError(f"that is not your {wrong}, so nothing was done")
    if session.has_totp and code:
        await operators.note_step_up(database.pool, token, wall_clock())


async def _try(
    database: Database, counter: str, row: Record | None, password: str | None, code: str | None
) -> bool:
    """The attempt is counted first, so that concurrent attempts cannot exceed the limit.

    A password or code of None is not asked for.
    """
    async with database.pool.acquire() as db:
        await count_attempt(db, counter, rules.ATTEMPTS_BY_NAME)
    if password is not None:
        stored = row["password"] if row else None
        if not await asyncio.wrap_future(_HASHER.submit(is_password, password, stored)):
            return False
    if row and row["totp_secret"] and code is not None and not await _use_code(database, row, code):
        return False
    await operators.forgive_attempts(database.pool, counter)
    return True


async def _use_code(database: Database, row: Record, code: str) -> bool:
    async with database.pool.acquire() as db:
        secret = await totp.opened(db, database.keyring, row["id"], row["totp_secret"])
        if (step := matching_step(secret, code, database.now())) is None:
            return False
        if not await totp.use_step(db, row["id"], step):
            raise BadInputError("that code has been used. Wait for the app's next one")
    return True


async def count_attempt(db: Db, counter: str, limit: int) -> None:
    if await operators.count_attempt(db, counter) > limit:
        minutes = rules.ATTEMPTS_COUNT_FOR.seconds // 60
        raise TooManyAttemptsError(f"too many failed attempts; wait up to {minutes} minutes")
