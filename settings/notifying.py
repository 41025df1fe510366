"""Whom Tallygate tells: alerts for people, and webhooks for their systems."""

import re
from datetime import timedelta

from pydantic import (
    HttpUrl,
    SecretStr,
    field_validator,
    model_validator,
)

from domain.alerts import Channel
from domain.findings.kinds import Severity
from settings.fields import (
    Duration,
    Networks,
    PositiveDuration,
    Section,
)


class Alerts(Section):
    webhook_url: HttpUrl | None = None
    webhook_secret: SecretStr | None = None
    slack_url: SecretStr | None = None  # the address is itself the credential
    email_url: SecretStr | None = None  # these three are written as Apprise has them
    pagerduty_url: SecretStr | None = None
    teams_url: SecretStr | None = None
    console_url: HttpUrl | None = None  # for the links in alerts
    min_severity: Severity = Severity.WARN
    remind_every: Duration = timedelta(days=1)
    dispute_warning: PositiveDuration = timedelta(days=3)  # before a dispute's deadline

    @property
    def channels(self) -> dict[Channel, str]:
        """The address of each that is set."""
        given = {each: getattr(self, f"{each}_url") for each in Channel}
        return {
            each: url.get_secret_value() if isinstance(url, SecretStr) else str(url)
            for each, url in given.items()
            if url
        }

    @field_validator("email_url", "pagerduty_url", "teams_url")
    @classmethod
    def _is_a_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"\w+://\S", url.get_secret_value()):
            raise ValueError("give a URL, such as mailtos://..., pagerduty://... or https://...")
        return url

    @property
    def any_channel(self) -> bool:
        return bool(self.channels)

    @model_validator(mode="after")
    def _signs_its_webhook(self) -> "Alerts":
        secret = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        if self.webhook_url and not re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]{16,}={0,2}", secret):
            raise ValueError("webhook_url needs a webhook_secret: `whsec_` and then base64")
        return self


class Outgoing(Section):
    allow_networks: Networks = []
    timeout: PositiveDuration = timedelta(seconds=15)
    first_retry: PositiveDuration = timedelta(seconds=5)
    longest_retry: PositiveDuration = timedelta(hours=1)
    dead_after: PositiveDuration = timedelta(hours=24)
    keep_delivered: PositiveDuration = timedelta(days=7)
    keep_dead: PositiveDuration = timedelta(days=30)
