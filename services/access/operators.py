"""Add, change and disable operators, and issue the one-time links that set their passwords."""

from datetime import datetime

from db.access import audit, keys, operators, totp
from db.postgres.pool import Db
from domain.access.operators import LINK_PATH, checked_name, checked_role
from domain.access.roles import COMMAND_LINE, OPERATORS, Operator, Role
from domain.errors import ConflictError, NotFoundError
from services.access.audit import write_and_alert
from services.database import Database, streaming, transactional
from services.settlement import approval_ending

list_operators = streaming(operators.listing)


async def first_link(database: Database) -> str | None:
    """The path at which the first admin is made. None once anyone exists, or without passwords."""
    async with database.transaction() as db:
        if not database.settings.sign_in.allow_passwords or await operators.first_added_at(db):
            return None
        return LINK_PATH + await operators.new_link(db, None, {COMMAND_LINE})


async def add(
    database: Database, actor: str, name: str, role: str, admin: Operator | None = None
) -> str:
    """Returns the link at which the new operator sets a password. The CLI passes no `admin`."""
    async with database.transaction() as db:
        added = await insert_operator(db, actor, name, checked_role(role))
        return await _new_link(db, added, admin, database.now())


async def insert_operator(db: Db, actor: str, name: str, role: Role) -> Operator:
    await operators.lock_all(db)
    if (added := await operators.add(db, checked_name(name), role)) is None:
        raise ConflictError(f"an operator is already named {name}")
    detail = {"name": added.name, "role": role}
    await write_and_alert(db, actor, "operator_added", detail, f"added {added.name}, as {role}")
    return added


async def link(database: Database, actor: str, name: str, admin: Operator | None = None) -> str:
    """A link that sets the operator's password. Using it also enables a disabled operator."""
    async with database.transaction() as db:
        if (found := await find(db, name)).issuer:
            raise ConflictError(f"{found.name} signs in at the provider, and so has no password")
        summary = f"made a link that sets the password of {found.name}"
        await write_and_alert(db, actor, "operator_link_made", {"name": found.name}, summary)
        return await _new_link(db, found, admin, database.now())


async def _new_link(db: Db, owner: Operator, admin: Operator | None, now: datetime) -> str:
    """Records who may have seen the link: anyone who could be signed in as this admin."""
    issued_by = admin.possible_users(now) if admin else {COMMAND_LINE}
    return LINK_PATH + await operators.new_link(db, owner.id, issued_by)


async def find(db: Db, name: str) -> Operator:
    await operators.lock_all(db)
    if (row := await operators.named(db, checked_name(name))) is None:
        raise NotFoundError(f"no operator is named {name}")
    return operators.as_operator(row)


@transactional
async def set_role(db: Db, actor: str, name: str, role: str) -> None:
    if (found := await find(db, name)).issuer:
        raise ConflictError(f"the role of {found.name} comes from the provider, so change it there")
    await change_role(db, actor, found, checked_role(role))


async def change_role(db: Db, actor: str, person: Operator, role: Role | None) -> None:
    """Only a provider leaves someone with no role."""
    name = person.name
    await operators.set_role(db, person.id, role or Role.VIEWER)
    summary = f"gave {name} the role {role}" if role else f"gives {name} no role any more"
    await write_and_alert(db, actor, "operator_role_changed", {"name": name, "role": role}, summary)
    if role not in OPERATORS:
        why = f"{name} became a {role}" if role else f"{name} lost their role"
        await approval_ending.void(db, actor, why, operator=name)


@transactional
async def enable(db: Db, actor: str, name: str) -> None:
    if (found := await find(db, name)).issuer is None:
        raise ConflictError(f"{found.name} has a local account, which a new one-time link enables")
    await operators.enable(db, found.id)
    detail = {"name": found.name}
    await write_and_alert(db, actor, "operator_enabled", detail, f"enabled {found.name}")


@transactional
async def disable(db: Db, actor: str, name: str) -> None:
    found = await find(db, name)
    await operators.set_password(db, found.id, None)
    await totp.remove(db, found.id)
    await keys.revoke_all_of(db, found.id)
    await audit.write(db, actor, "operator_disabled", {"name": found.name})
    await approval_ending.void(db, actor, f"{found.name} was disabled", operator=found.name)
