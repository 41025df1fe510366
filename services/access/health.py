"""`doctor`'s checks of how people sign in."""

from db.access import operators
from domain.errors import RefusedError
from services.access import oidc
from services.database import Database
from services.operations.doctor import Check, Health


async def check_sign_in(database: Database) -> list[Check]:
    settings, checks = database.settings.sign_in, []
    if given := settings.oidc:
        try:
            await (await oidc.client(given)).keys()
        except RefusedError as error:
            mend = "Correct sign_in.oidc.issuer, or let this machine reach the provider."
            checks.append(Check("sign-in", Health.FAULT, f"No single sign-on: {error}.", mend))
        else:
            detail = f"{given.issuer} publishes its endpoints and keys."
            checks.append(Check("sign-in", Health.OK, detail))
    if settings.require_totp and settings.allow_passwords:
        async with database.transaction() as db:
            names = await operators.without_totp(db)
        if names:
            detail = f"No second factor yet: {', '.join(names)}."
            mend = "Have them sign in. Until then, whoever has the password can set one up."
            checks.append(Check("sign-in", Health.WARN, detail, mend))
    return checks
