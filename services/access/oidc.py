"""Signing in at an OpenID Connect provider, and going back to it for a step-up or a role."""

import secrets
from enum import StrEnum
from itertools import count
from typing import TYPE_CHECKING

from asyncpg import Record
from msgspec import Struct, json

from db.access import audit, oidc, operators
from db.postgres.pool import Db
from domain.access import oidc as rules
from domain.access.oidc import Authorization, Identity
from domain.access.operators import ATTEMPTS_BY_ADDRESS
from domain.access.roles import Operator, Role
from domain.errors import BadInputError, ConflictError, NotFoundError
from services.access import sessions
from services.access.audit import write_and_alert
from services.access.operators import change_role, insert_operator
from services.database import Database, wall_clock
from settings.model import Settings
from settings.sign_in import Oidc

if TYPE_CHECKING:
    from providers.oidc import Client

_PROVIDER = "identity provider"  # the actor of what its claims change


class Purpose(StrEnum):
    SIGN_IN = "sign_in"
    CHECK_ROLE = "check_role"
    STEP_UP = "step_up"
    ATTACH = "attach"  # a local account moves to the provider


class HeldForm(Struct):
    path: str
    fields: dict[str, list[str]]


class Flow(Struct):
    purpose: Purpose
    back: str
    form: HeldForm | None
    request: Authorization


def _configured(settings: Settings) -> Oidc:
    if settings.sign_in.oidc is None:
        raise NotFoundError("this installation has no single sign-on")
    return settings.sign_in.oidc


async def client(given: Oidc) -> "Client":
    from providers.oidc import discover  # few installations need its libraries

    secret = given.client_secret.get_secret_value() if given.client_secret else None
    return await discover(given.issuer, given.client_id, secret)


def new_flow(purpose: Purpose, back: str, form: HeldForm | None, redirect_uri: str) -> Flow:
    nonce, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    return Flow(purpose, back, form, Authorization(redirect_uri, nonce, verifier))


async def begin(database: Database, cookie: str, flow: Flow, address: str) -> str:
    """The provider's address, to which the browser is to be sent."""
    given, state, max_age = _configured(database.settings), secrets.token_urlsafe(32), None
    if flow.purpose is Purpose.SIGN_IN:
        async with database.pool.acquire() as db:
            await sessions.count_attempt(db, f"provider {address}", ATTEMPTS_BY_ADDRESS)
    elif flow.purpose is not Purpose.CHECK_ROLE:
        # Half, so that a sign-in that the provider reuses is still fresh when the form is sent.
        # Not 0, which some providers answer by asking again and again.
        max_age = int(database.settings.sign_in.step_up_lasts.total_seconds()) // 2
    url = (await client(given)).authorization_url(flow.request, state, given.scopes, max_age)
    async with database.transaction() as db:
        await oidc.add_flow(db, database.keyring, state, cookie, json.encode(flow))
    return url


async def take_flow(database: Database, cookie: str, state: str) -> Flow:
    async with database.transaction() as db:
        if (stored := await oidc.take_flow(db, database.keyring, state, cookie)) is None:
            raise NotFoundError("that sign-in has lapsed, or began in another browser. Start again")
    return json.decode(stored, type=Flow)


async def finish(database: Database, cookie: str, flow: Flow, code: str, address: str) -> str:
    """Returns the session's token, which is new only after a sign-in."""
    given = _configured(database.settings)
    claims = await (await client(given)).redeem(flow.request, code, given.roles_claim)
    identity = Identity(
        given.issuer,
        claims["sub"],
        rules.name_in(claims),
        rules.email_in(claims),
        rules.role_in(claims, given.roles_claim, given.granted_by),
        rules.auth_time_in(claims, wall_clock()),
    )
    detail = {"address": address, "issuer": identity.issuer, "subject": identity.subject}
    async with database.transaction() as db:
        await operators.lock_all(db)
        row = await oidc.operator_of(db, identity)
        if flow.purpose is not Purpose.SIGN_IN:
            row = await _of_session(db, database.settings, cookie, flow, identity, row)
        if person := await _admit(db, identity, row):
            if flow.purpose is Purpose.SIGN_IN:
                await operators.forgive_attempts(db, f"provider {address}", 1)
                await audit.write(db, person.name, "operator_signed_in", detail)
                cookie = await operators.begin_session(db, person.id)
            elif flow.purpose is Purpose.STEP_UP:
                rules.check_fresh(identity, wall_clock(), database.settings.sign_in.step_up_lasts)
                await audit.write(db, person.name, "operator_stepped_up", detail)
            await operators.note_step_up(db, cookie, identity.authenticated_at)
            return cookie
        name = row["name"] if row else identity.name
        await audit.write(db, _PROVIDER, "operator_sign_in_refused", {"name": name, **detail})
    # Raised after the commit, which has recorded the loss of a role.
    if row and row["disabled"]:
        raise BadInputError(f"{name} is disabled here. An admin can enable the account")
    raise BadInputError(f"{name} has no role here: {rules.why_no_role(claims, given.roles_claim)}")


async def _of_session(
    db: Db, settings: Settings, cookie: str, flow: Flow, identity: Identity, row: Record | None
) -> Record | None:
    """The signed-in operator's row, provided that it is they who came back from the provider."""
    if (session := await operators.session(db, cookie, settings.sign_in.step_up_lasts)) is None:
        raise BadInputError("your session has ended, so nothing was done. Sign in again")
    if row and row["id"] == session["id"]:
        return row
    if flow.purpose is not Purpose.ATTACH or session["issuer"]:
        raise BadInputError(
            f"the provider signed in {identity.name}, who is not the owner of this session, "
            "so nothing was done"
        )
    if row:
        raise ConflictError(f"that person already signs in here, as {row['name']}")
    if identity.role is None:
        raise BadInputError(f"{identity.name} has no role at the provider, so nothing was changed")
    if identity.authenticated_at:  # an old sign-in may be that of whoever last used this browser
        rules.check_fresh(identity, wall_clock(), settings.sign_in.step_up_lasts)
    await oidc.attach(db, session["id"], identity)
    await operators.end_sessions(db, session["id"], but=cookie)
    detail = {"issuer": identity.issuer, "subject": identity.subject}
    summary = f"now signs in at the provider, as {identity.name}"
    await write_and_alert(db, session["name"], "operator_moved_to_provider", detail, summary)
    return await oidc.operator_of(db, identity)


async def _admit(db: Db, identity: Identity, row: Record | None) -> Operator | None:
    """Bring the operator into line with the provider's claims. None where they may not come in."""
    if row is None:
        return await _add(db, identity, identity.role) if identity.role else None
    if row["disabled"]:
        return None
    person = operators.as_operator(row)
    if identity.role != (person.role if row["role_checked_at"] else None):
        await change_role(db, _PROVIDER, person, identity.role)
    await oidc.note_claims(db, person.id, identity)
    if identity.role is None:
        await operators.end_sessions(db, person.id)
        return None
    return person


async def _add(db: Db, identity: Identity, role: Role) -> Operator:
    """A name that is taken gets a number: it never leads into another person's account."""
    name, numbers = identity.name, count(2)
    while await operators.named(db, name):
        name = f"{identity.name} ({next(numbers)})"
    added = await insert_operator(db, _PROVIDER, name, role)
    await operators.set_issuers(db, added.id, ())  # nobody here has seen their credentials
    await oidc.attach(db, added.id, identity)
    return added
