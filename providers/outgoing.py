"""Sending a message to an address that the operator has set."""

from collections.abc import Mapping
from datetime import UTC, datetime

import aiohttp

from domain.errors import UnreachableError
from providers.standard.adapter import signer

_TIMEOUT = aiohttp.ClientTimeout(total=20)


def standard_headers(secret: str, message_id: str, body: bytes) -> dict[str, str]:
    """As Standard Webhooks has it: the id stays the same over retries, and the time does not."""
    now = datetime.now(UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer(secret).sign(message_id, now, body),
    }


async def post_json(url: str, body: bytes, headers: Mapping[str, str]) -> None:
    """The address may be a credential, so no error repeats it."""
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT) as session,
            session.post(
                url,
                data=body,
                headers={"Content-Type": "application/json", **headers},
                allow_redirects=False,
            ) as response,
        ):
            if response.status // 100 != 2:
                raise UnreachableError(f"the receiver answered {response.status}")
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnreachableError(f"the receiver did not answer: {type(error).__name__}") from None
