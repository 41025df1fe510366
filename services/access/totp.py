"""Enrol and remove the second factor of a local account."""

from db.access import audit, operators, totp
from db.postgres.pool import Db
from domain.access import totp as rules
from domain.access.roles import Operator
from domain.errors import BadInputError, ConflictError
from services.access.audit import write_and_alert
from services.access.operators import find
from services.database import Database, transactional


async def offered_secret(database: Database, person: Operator, token: str) -> str:
    """It stays the same for a session, so that a mistyped code needs no second scan."""
    async with database.transaction() as db:
        return await totp.offer(db, database.keyring, person.id, token, rules.new_secret())


async def enrol(database: Database, person: Operator, token: str, code: str) -> None:
    """The operator's other sessions end, since they began without a code."""
    secret = await offered_secret(database, person, token)
    if (step := rules.matching_step(secret, code, database.now())) is None:
        raise BadInputError("that is not the app's code. Check the phone's clock, and try again")
    async with database.transaction() as db:
        await operators.lock_all(db)
        if not await totp.enrol(db, token, step):
            raise ConflictError("this account has a second factor already")
        await operators.end_sessions(db, person.id, but=token)
        await audit.write(db, person.name, "operator_totp_enrolled", {})


@transactional
async def reset(db: Db, actor: str, name: str, kept_session: str = "") -> None:
    """Remove the second factor, and end the sessions that a lost phone may hold."""
    found = await find(db, name)
    if not await totp.remove(db, found.id):
        raise ConflictError(f"{found.name} has no second factor here")
    await operators.end_sessions(db, found.id, but=kept_session)
    summary = f"removed the second factor of {found.name}"
    await write_and_alert(db, actor, "operator_totp_reset", {"name": found.name}, summary)
