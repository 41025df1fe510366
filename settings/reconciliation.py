"""What a run compares, and how it judges the differences."""

from datetime import date, timedelta
from typing import Annotated

from pydantic import (
    Field,
    SecretStr,
    model_validator,
)

from domain.findings.kinds import FindingKind, Grading, Severity
from domain.orders.records import OrderStatus
from settings.fields import (
    Balance,
    Count,
    Currency,
    Duration,
    PositiveDuration,
    Section,
    Zone,
)


class Policy(Section):
    schedule: str = "0 2 * * *"
    grace: Duration = timedelta(hours=24)
    settlement_days: Annotated[int, Field(ge=0, le=365)] = 5
    settlement_days_by_method: dict[str, Annotated[int, Field(ge=0, le=365)]] = {}
    severities: dict[FindingKind, Severity] = {}
    materiality: dict[Currency, Count] = {}
    stop_payouts_above: Count | None = None
    proof_valid_for: Duration = timedelta(hours=36)
    longest_override: Duration = timedelta(hours=24)
    authorization_lifetime: Duration = timedelta(days=7)
    lapse_warning: Duration = timedelta(days=2)

    @property
    def grading(self) -> Grading:
        return Grading(self.severities, self.materiality)


class Splits(Section):
    awaiting_after: Duration = timedelta(minutes=15)  # a split that lacks legs is then listed
    overdue_after: Duration = timedelta(hours=24)  # and after this it is a finding
    requests_per_second: float = Field(default=10, gt=0)
    # What a balance account held before the first transfer that we have, by currency.
    opening_balances: dict[str, dict[Currency, Balance]] = {}


class Orders(Section):
    database_url: SecretStr | None = None  # your own Postgres, on which `query` is run
    query: str | None = None
    statuses: dict[str, OrderStatus] = {}  # what the query's own status words mean
    timezone: Zone = "UTC"  # of its times that have none
    query_timeout: PositiveDuration = timedelta(minutes=10)
    lookback: Duration = timedelta(hours=1)
    check_from: date | None = None
    include_direct_charges: bool = False  # whether a Connect seller's own sales need an order
    overdue_after: Duration = timedelta(days=4)

    @model_validator(mode="after")
    def _has_a_database_to_query(self) -> "Orders":
        if (self.database_url is None) != (self.query is None):
            raise ValueError("database_url and query go together")
        return self
