"""A connection to any processor that can send Standard Webhooks."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import Field
from standardwebhooks import Webhook, WebhookVerificationError

from domain.delivery.inbox import ParsingRules, Received, identity_of
from domain.errors import BadInputError, SignatureError
from providers import base
from providers.standard.events import stated_money, translate
from providers.wire import Options, Secrets


class StandardOptions(Options):
    webhook_secrets: Secrets = Field(default=[])


def signer(secret: str) -> Webhook:
    try:
        return Webhook(secret)
    except Exception:  # the library has an error class of its own for each way to be wrong
        raise BadInputError("a Standard Webhooks secret is `whsec_` and then base64") from None


class Standard(base.Adapter):
    def __init__(self, options: Mapping[str, Any], *, livemode: bool) -> None:
        secrets = StandardOptions.model_validate(options).webhook_secrets
        self._verifiers = [signer(secret.get_secret_value()) for secret in secrets]
        self.receives_webhooks = bool(self._verifiers)

    def authenticate(self, headers: Mapping[str, str], body: bytes, now: float) -> list[Received]:
        names = ("webhook-id", "webhook-timestamp", "webhook-signature")
        signed = {name: headers.get(name, "") for name in names}
        if not all(signed.values()):
            raise SignatureError("missing_signature")
        for verifier in self._verifiers:
            try:
                verifier.verify(body, signed, json_parse=False)
            except (WebhookVerificationError, ValueError) as error:
                if "timestamp" in str(error):
                    raise SignatureError("stale_timestamp") from None
            else:
                return [Received(identity_of(signed["webhook-id"], body), body)]
        raise SignatureError("bad_signature")

    def translation_options(self) -> dict[str, object]:
        return {}

    stated_money = staticmethod(stated_money)

    @staticmethod
    def translator(rules: ParsingRules) -> base.Translator:
        return partial(translate, rules)


ADAPTER = Standard
