"""What Adyen can be asked for: report files and balances. It has no list of payments."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct, json
from yarl import URL

from domain.errors import UnreachableError
from domain.money import from_provider
from providers.adyen.events import SCALES
from providers.base import RefusedError
from providers.http import Reader

_MAX_REPORT_BYTES = 20 * 2**30


class _Amount(Struct):
    value: int = 0


class _Balances(Struct, rename="camel"):
    available_fund: _Amount | None = None
    pending_balance: _Amount | None = None


class AdyenClient:
    def __init__(
        self, headers: Mapping[str, str], report_origins: Sequence[str], balance_base: str
    ) -> None:
        self._reader = Reader("Adyen", headers, per_second=10)
        self._report_origins = {URL(origin).origin() for origin in report_origins}
        self._balance_base = balance_base.rstrip("/")

    async def close(self) -> None:
        await self._reader.close()

    async def download_report(self, address: str, into: Path) -> None:
        """The address comes unsigned, so our credentials go only where the settings allow."""
        try:
            url = URL(address)
            allowed = url.user is None and url.origin() in self._report_origins
        except ValueError:
            allowed = False
        if not allowed:
            raise RefusedError("the report's address is not under one of `report_origins`")
        async with self._reader.open(str(url)) as response:
            with into.open("wb") as file:
                async for chunk in response.content.iter_chunked(2**20):
                    file.write(chunk)
                    if file.tell() > _MAX_REPORT_BYTES:
                        raise RefusedError(f"the report is over {_MAX_REPORT_BYTES >> 30} GiB")

    async def balance(self, account: str, currency: str) -> int:
        """The reserve and the deposit are left out: the ledger has them in an account apart."""
        path = f"balance-control/api/v2/balanceOverview/merchants/{quote(account, safe='')}/balances"
        body = await self._reader.read(f"{self._balance_base}/{path}", [("currency", currency)])
        try:
            balances = json.decode(body, type=_Balances)
        except msgspec.DecodeError as error:
            raise UnreachableError(f"Adyen's balance cannot be read: {error}") from None
        parts = (balances.available_fund, balances.pending_balance)
        return from_provider(sum(part.value for part in parts if part), currency, SCALES)
