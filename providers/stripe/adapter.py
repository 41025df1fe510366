"""A Stripe connection."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, json
from pydantic import Field, HttpUrl, SecretStr

from domain.delivery.inbox import ParsingRules, Received, identity_of
from domain.errors import BadInputError
from domain.evidence.reports import Row, RowKind, Source
from providers import base
from providers.stripe import categories, events, facts, objects, signature
from providers.stripe.calls import StripeCalls
from providers.stripe.client import StripeClient
from providers.wire import Options, Secrets


class StripeOptions(Options):
    webhook_secrets: Secrets = Field(default=[])
    replay_window_seconds: int = Field(default=300, gt=0)
    api_key: SecretStr | None = None
    api_base: HttpUrl = HttpUrl("https://api.stripe.com")
    requests_per_second: float = Field(default=20, gt=0)  # Stripe allows 25 in test mode
    poll_events: bool | None = None  # by default, where there is a key and no webhook secret
    account: str | None = None  # our own id, should events name it
    merchant_metadata_key: str | None = categories.MERCHANT_KEY
    reference_metadata_key: str = "order_id"


class _Named(Struct, gc=False):
    id: str | None = None


_NAMED = json.Decoder(_Named)


class Stripe(base.Adapter):
    has_connected_accounts = True
    seller_prefix = objects.ACCOUNT_PREFIX
    seller_labels, collection_label = categories.SELLER_LABELS, categories.COLLECTION
    debit_label = categories.DEBIT
    copy_prefixes = categories.COPY_IDS
    dated_by = Source.SETTLEMENT  # a balance transaction is made together with its movement

    def __init__(self, options: Mapping[str, Any], *, livemode: bool) -> None:
        self._options = given = StripeOptions.model_validate(options)
        self._secrets = [secret.get_secret_value().encode() for secret in given.webhook_secrets]
        self.receives_webhooks = bool(self._secrets)
        if key := given.api_key.get_secret_value().strip() if given.api_key else "":
            if ("_test_" if livemode else "_live_") in key[:10]:
                raise BadInputError(f"api_key does not fit livemode = {str(livemode).lower()}")
            client = StripeClient(key, str(given.api_base), given.requests_per_second)
            self.lists, self.calls = client, StripeCalls(client)
            self.has_credentials = True
            self.polls_events = (
                not self._secrets if given.poll_events is None else given.poll_events
            )

    def authenticate(self, headers: Mapping[str, str], body: bytes, now: float) -> list[Received]:
        header = headers.get("Stripe-Signature", "")
        signature.verify(header, body, self._secrets, now, self._options.replay_window_seconds)
        try:
            name = _NAMED.decode(body).id
        except (ValueError, RecursionError):
            name = None
        return [Received(identity_of(name, body), body)]

    def translation_options(self) -> dict[str, object]:
        wanted = {"account", "merchant_metadata_key", "reference_metadata_key"}
        return {**self._options.model_dump(include=wanted), "revision": facts.REVISION}

    stated_money = staticmethod(events.stated_money)

    @staticmethod
    def translator(rules: ParsingRules) -> base.Translator:
        return events.Translator(rules)

    def follows(self, route: str) -> bool:
        is_default = self._options.merchant_metadata_key == categories.MERCHANT_KEY
        return is_default or not route.startswith("metadata:")

    @staticmethod
    def fact_key(row: Row) -> str:
        by_transaction = row.kind in (RowKind.DISPUTE, RowKind.CAPTURE)
        return row.key if by_transaction else row.movement_ref or row.key


ADAPTER = Stripe
