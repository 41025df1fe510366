"""An Adyen connection."""

import hmac
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import AnyUrl, Field, HttpUrl, SecretStr, field_validator

from domain.delivery.inbox import ParsingRules, Received, identity_of
from domain.errors import RefusedError, SignatureError
from domain.evidence.reports import Row
from domain.splits.pairing import SECOND
from providers import base
from providers.adyen import events, signature
from providers.adyen.calls import AdyenCalls
from providers.adyen.capture import METHOD_DEFAULTS
from providers.adyen.client import AdyenClient
from providers.adyen.platform import PlatformClient
from providers.wire import Names, Options, Secrets

_TEST_CHECKOUT = "https://checkout-test.adyen.com"
CaptureMode = Literal["automatic", "manual"]


class BasicAuth(Options):
    username: str = Field(min_length=1)
    password: SecretStr = Field(min_length=1)

    def header(self) -> str:
        pair = f"{self.username}:{self.password.get_secret_value()}"
        return "Basic " + b64encode(pair.encode()).decode()


class AdyenOptions(Options):
    hmac_keys: Secrets = Field(default=[])
    basic_auth: BasicAuth | None = None  # what Adyen must send us
    capture: CaptureMode
    capture_by_account: dict[str, CaptureMode] = Field(default={})
    capture_by_method: dict[str, CaptureMode] = Field(default={})  # "method" or "account/method"
    merchant_accounts: Names = Field(default=[])  # where given, all others are ignored
    api_key: SecretStr | None = None
    report_api_key: SecretStr | None = None  # of a report user, where api_key may not download
    platform_api_key: SecretStr | None = None  # for the balance platform, which has its own
    api_base: HttpUrl | None = None  # a stand-in for all of Adyen's hosts
    checkout_base: HttpUrl | None = None  # https://PREFIX-checkout-live.adyenpayments.com/checkout
    return_url: AnyUrl | None = None  # for a payment that gives none
    report_origins: list[HttpUrl] | None = None  # where the API key may be sent for a report

    @field_validator("hmac_keys")
    @classmethod
    def _are_hex(cls, keys: list[SecretStr]) -> list[SecretStr]:
        try:
            for key in keys:
                bytes.fromhex(key.get_secret_value())
        except ValueError:
            raise ValueError("each key is hexadecimal, as the Customer Area shows it") from None
        return keys


def _revealed(key: SecretStr | None) -> str:
    return key.get_secret_value().strip() if key else ""


class Adyen(base.Adapter):
    splits_payments = True

    def __init__(self, options: Mapping[str, Any], *, livemode: bool) -> None:
        self.options = given = AdyenOptions.model_validate(options)
        self._livemode = livemode
        self._keys = [bytes.fromhex(key.get_secret_value()) for key in given.hmac_keys]
        self._authorization = given.basic_auth.header().encode() if given.basic_auth else None
        self.receives_webhooks = bool(self._keys)
        self._client: AdyenClient | None = None
        key = _revealed(given.api_key)
        if report_key := _revealed(given.report_api_key) or key:
            own = f"https://ca-{'live' if livemode else 'test'}.adyen.com"
            origins = given.report_origins or [given.api_base or HttpUrl(own)]
            self._client = AdyenClient(report_key, [str(origin) for origin in origins])
            self.has_credentials = True
        if key:
            # Each company has a live address of its own, so that one has no default.
            checkout = (
                given.checkout_base or given.api_base or (None if livemode else _TEST_CHECKOUT)
            )
            if checkout:
                account = next(iter(given.merchant_accounts), None)
                mode = given.capture_by_account.get(account or "", given.capture)
                return_url = str(given.return_url) if given.return_url else None
                self.calls = AdyenCalls(key, str(checkout), account, mode, return_url)

    def authenticate(self, headers: Mapping[str, str], body: bytes, now: float) -> list[Received]:
        if self._authorization is not None:
            offered = headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(self._authorization, offered):
                raise SignatureError("bad_basic_auth", 401)
        if whole_body := headers.get("HmacSignature"):
            signature.verify(body, whole_body, self._keys)
            return [Received(identity_of(None, body), body)]
        return signature.verified_items(body, self._keys)

    def translation_options(self) -> dict[str, object]:
        given = self.options.model_dump(
            include={"capture", "capture_by_account", "capture_by_method", "merchant_accounts"}
        )
        return given | {"method_defaults": METHOD_DEFAULTS, "revision": events.REVISION}

    stated_money = staticmethod(events.stated_money)

    @staticmethod
    def translator(rules: ParsingRules) -> base.Translator:
        return events.Translator(rules)

    @staticmethod
    def fact_key(row: Row) -> str:
        second = SECOND if row.label.lower() == "secondchargeback" else ""
        return (row.movement_ref or row.key) + second

    def owns(self, account: str) -> bool:
        return not self.options.merchant_accounts or account in self.options.merchant_accounts

    def balance_platform(self, requests_per_second: float) -> PlatformClient | None:
        key = _revealed(self.options.platform_api_key)
        own = f"https://balanceplatform-api-{'live' if self._livemode else 'test'}.adyen.com"
        address = str(self.options.api_base or own)
        return PlatformClient(key, address, requests_per_second) if key else None

    async def download_report(self, address: str, into: Path) -> None:
        if self._client is None:
            raise RefusedError("downloading a report needs the connection's report_api_key")
        await self._client.download_report(address, into)

    async def close(self) -> None:
        await super().close()
        if self._client:
            await self._client.close()


ADAPTER = Adyen
