"""Every setting, with its default. docs/settings.md explains them."""

import re
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    PlainValidator,
    PrivateAttr,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from domain.access.master_key import MasterKey
from domain.access.oidc import is_private_channel
from domain.access.roles import Role
from domain.accounting.chart import CLEARING, AccountType, Chart, ChartAccount, default_account
from domain.alerts import Channel
from domain.bank.messages import BankAccount
from domain.cells import MAIN, MOST_CELLS
from domain.errors import BadInputError
from domain.evidence.files import checked_encoding
from domain.fees import Price, by_precedence
from domain.findings.kinds import FindingKind, Grading, Severity
from domain.ledger.journals import HOUSE
from domain.money import MAX_AMOUNT, exponent
from domain.orders.records import OrderStatus
from domain.payment.requests import Timers
from domain.text.duration import parse_duration
from domain.text.lists import as_list


def _duration(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return timedelta(seconds=int(value)) if value.isdecimal() else parse_duration(value)
    except BadInputError as error:
        raise ValueError(str(error)) from None
    except OverflowError:
        raise ValueError("is too long a duration") from None


def _currency_code(code: str) -> str:
    try:
        exponent(code.upper())
    except BadInputError as error:
        raise ValueError(str(error)) from None
    return code.upper()


def _zone_name(name: str) -> str:
    if name != "UTC" and (name == "localtime" or name not in available_timezones()):
        raise ValueError("give an IANA time zone, such as America/Los_Angeles")
    return name


def _encoding(name: str) -> str:
    try:
        return checked_encoding(name)
    except BadInputError as error:
        raise ValueError(str(error)) from None


def _https(url: str) -> str:
    if not is_private_channel(url):
        raise ValueError("give an https:// address")
    return url


def _full_path(folder: Path) -> Path:
    if not folder.is_absolute():
        raise ValueError("give the folder's full path, since processes start in many places")
    return folder


Folder = Annotated[Path, AfterValidator(_full_path)]
Duration = Annotated[timedelta, BeforeValidator(_duration), Field(ge=timedelta(0))]
Currency = Annotated[str, AfterValidator(_currency_code)]
# A length inside a pattern with \w takes 15 ms to compile, at every command's start.
_AccountKey = Annotated[str, StringConstraints(pattern=r"^[\w-]+$", max_length=60)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,47}$")]
Prefix = Annotated[str, StringConstraints(min_length=1)]
Networks = Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=0)]
_Key = Annotated[MasterKey, PlainValidator(lambda given: MasterKey.read(str(given)))]
_Words = Annotated[list[Prefix], NoDecode, BeforeValidator(as_list)]
_Fee = Annotated[int, Field(ge=0, le=MAX_AMOUNT)]
_Balance = Annotated[int, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
_Positive = Annotated[Duration, Field(gt=timedelta(0), le=timedelta(days=3650))]

LONGEST_STOP_GRACE = timedelta(minutes=1)
_INQUIRIES = [timedelta(seconds=seconds) for seconds in (30, 120, 600, 3600)]
_BUCKET_AND_PREFIX = re.compile(r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[\w.-]+)*/?", re.ASCII)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class FeeLimit(Section):
    fixed: _Fee = 0
    basis_points: Decimal = Field(default=Decimal(0), ge=0, le=10_000, decimal_places=4)


class FeeLine(FeeLimit):
    method: Annotated[str, StringConstraints(to_lower=True, pattern=r"^[\w .-]+$")] | None = None
    currency: Currency | None = None
    paid_in: Currency | None = None
    valid_from: date | None = Field(default=None, alias="from")
    minimum: _Fee = 0
    maximum: _Fee | None = None

    @model_validator(mode="after")
    def _has_room_between_its_bounds(self) -> "FeeLine":
        if self.maximum is not None and self.maximum < self.minimum:
            raise ValueError("maximum is below minimum")
        return self


class Connection(Section):
    """Keys beyond these belong to the provider, whose adapter checks them."""

    model_config = ConfigDict(extra="allow")

    provider: str
    livemode: bool
    cell: str | None = None
    default_merchant: str = HOUSE
    books_from: date | None = None
    # Minor units by currency, or by "account/currency" where the provider has several accounts.
    opening_balance: dict[str, _Balance] = {}
    ignore_events: Annotated[list[Prefix], NoDecode, BeforeValidator(as_list)] = []
    allow_from: Networks = Field(default=[], min_length=1)  # so that [] is not taken for "nobody"
    heal: bool = False
    fee_schedule: list[FeeLine] = Field(default=[], max_length=1000)
    max_fee: FeeLimit | None = None  # for the captures that no line of the schedule fits
    reports_overdue_after: Duration = timedelta(days=4)
    lookback: Duration = timedelta(days=7)
    quiet_sellers_per_run: int = Field(default=20, ge=0)
    poll_every: Duration = timedelta(minutes=1)

    @property
    def opening_balances(self) -> dict[tuple[str, str], int]:
        named = ((key.rpartition("/"), amount) for key, amount in self.opening_balance.items())
        return {(account, _currency_code(code)): amount for (account, _, code), amount in named}

    @property
    def prices(self) -> tuple[Price, ...]:
        lines = [*self.fee_schedule, *([FeeLine(**dict(self.max_fee))] if self.max_fee else [])]
        return by_precedence(Price(**dict(line)) for line in lines)

    @field_validator("fee_schedule")
    @classmethod
    def _has_one_price_for_each_case(cls, lines: list[FeeLine]) -> list[FeeLine]:
        if len({(e.method, e.currency, e.paid_in, e.valid_from) for e in lines}) < len(lines):
            raise ValueError("two lines have the same method, currency, paid_in and from")
        return lines

    @model_validator(mode="after")
    def _opens_on_a_day(self) -> "Connection":
        if self.opening_balances and self.books_from is None:
            raise ValueError("opening_balance needs books_from")
        return self


class Cell(Section):
    database_url: SecretStr | None = None


class Temporal(Section):
    address: str | None = None
    namespace: str | None = None
    task_queue: str = "tallygate"
    ui_url: HttpUrl | None = None  # for the links in the console
    stop_grace: Annotated[Duration, Field(le=LONGEST_STOP_GRACE)] = timedelta(seconds=20)
    embedded_address: str | None = None  # filled in from a running stack


class Deliveries(Section):
    workflow_per_delivery: Literal["always", "exceptions"] = "always"
    catch_up: bool = True
    max_attempts: int = Field(default=8, gt=0)
    first_retry: Duration = timedelta(seconds=1)
    longest_retry: Duration = timedelta(minutes=5)
    retries_per_second: float = Field(default=10, gt=0)
    lease: Duration = timedelta(seconds=30)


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
    dispute_warning: _Positive = timedelta(days=3)  # before a dispute's deadline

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


class Requests(Section):
    timeout: Duration = timedelta(seconds=8)
    inquire_after: Annotated[
        list[Duration], NoDecode, BeforeValidator(as_list), Field(min_length=1)
    ] = _INQUIRIES
    reverse_after: Duration = timedelta(hours=6)
    quiet_period: Duration = timedelta(hours=1)
    default_expiry: Duration = timedelta(hours=24)
    key_lifetime: Duration | None = None  # only ever shortens the provider's own
    calls_per_second: float = Field(default=20, gt=0)  # for each connection, over all workers
    calls_at_once: int = Field(default=32, gt=0, le=64)
    breaker_window: Duration = timedelta(seconds=30)
    breaker_failure_share: float = Field(default=0.2, gt=0, le=1)
    breaker_least_calls: int = Field(default=5, gt=0)
    breaker_pause: Duration = timedelta(seconds=10)
    stuck_after: Duration = timedelta(days=3)
    negative_for: Duration = timedelta(days=1)

    @property
    def timers(self) -> Timers:
        return Timers(sorted(self.inquire_after), self.reverse_after, self.quiet_period)


class Outgoing(Section):
    allow_networks: Networks = []
    timeout: _Positive = timedelta(seconds=15)
    first_retry: _Positive = timedelta(seconds=5)
    longest_retry: _Positive = timedelta(hours=1)
    dead_after: _Positive = timedelta(hours=24)
    keep_delivered: _Positive = timedelta(days=7)
    keep_dead: _Positive = timedelta(days=30)


class Settlement(Section):
    # Minor units by currency. A merchant who owes us more than this is reported.
    alert_above_debt: dict[Currency, Count] = {}
    alert_after_waiting: Duration = timedelta(days=1)


class AccountDetails(Section):
    holder: str
    iban: str | None = None
    number: str | None = None
    clearing_system: str | None = None
    clearing_code: str | None = None
    bic: str | None = None
    town: str | None = None
    country: str | None = None

    @model_validator(mode="after")
    def _is_one_that_banks_accept(self) -> "AccountDetails":
        from domain.bank.accounts import checked_account  # its registries are slow to load

        try:
            checked_account(BankAccount(**self.model_dump()))
        except BadInputError as error:
            raise ValueError(str(error)) from None
        return self


class Bank(Section):
    outgoing: Folder
    incoming: Folder
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None  # of the incoming files
    accounts: dict[Currency, AccountDetails] = {}  # that payouts in each currency are made from

    def debtor(self, currency: str) -> BankAccount | None:
        own = self.accounts.get(currency)
        return BankAccount(**own.model_dump()) if own else None


class Splits(Section):
    awaiting_after: Duration = timedelta(minutes=15)  # a split that lacks legs is then listed
    overdue_after: Duration = timedelta(hours=24)  # and after this it is a finding
    requests_per_second: float = Field(default=10, gt=0)
    # What a balance account held before the first transfer that we have, by currency.
    opening_balances: dict[str, dict[Currency, _Balance]] = {}


class Orders(Section):
    database_url: SecretStr | None = None  # your own Postgres, on which `query` is run
    query: str | None = None
    statuses: dict[str, OrderStatus] = {}  # what the query's own status words mean
    timezone: Annotated[str, AfterValidator(_zone_name)] = "UTC"  # of its times that have none
    query_timeout: _Positive = timedelta(minutes=10)
    lookback: Duration = timedelta(hours=1)
    check_from: date | None = None
    include_direct_charges: bool = False  # whether a Connect seller's own sales need an order
    overdue_after: Duration = timedelta(days=4)

    @model_validator(mode="after")
    def _has_a_database_to_query(self) -> "Orders":
        if (self.database_url is None) != (self.query is None):
            raise ValueError("database_url and query go together")
        return self


class Archive(Section):
    store: str | None = None
    schedule: str = "0 3 * * *"
    keep_bodies_for: Duration = timedelta(days=90)
    keep_payments_for: Duration | None = None
    endpoint_url: HttpUrl | None = None
    region: str | None = None
    access_key_id: str | None = None
    secret_access_key: SecretStr | None = None

    @field_validator("store")
    @classmethod
    def _names_one_place(cls, store: str | None) -> str | None:
        if store is None or Path(store).is_absolute() or _BUCKET_AND_PREFIX.fullmatch(store):
            return store
        raise ValueError("give a folder's full path, or s3://BUCKET/PREFIX")

    @field_validator("keep_payments_for")
    @classmethod
    def _outlasts_authorizations(cls, period: timedelta | None) -> timedelta | None:
        if period is not None and period < timedelta(days=60):
            raise ValueError("give at least 60d, which is how far back a run looks for captures")
        return period

    @model_validator(mode="after")
    def _has_a_whole_key(self) -> "Archive":
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ValueError("access_key_id and secret_access_key go together")
        return self


class AccountNames(Section):
    code: Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=40)] | None = None
    # Two spaces would end a name in hledger, and a leading sign makes a spreadsheet's formula.
    name: Annotated[str, StringConstraints(pattern=r"^\w\S*( \S+)*$", max_length=150)] | None = None
    type: AccountType | None = None

    model_config = ConfigDict(coerce_numbers_to_str=True)

    def account(self, key: str) -> ChartAccount:
        given = self.model_dump(exclude_none=True)
        if default := default_account(key):
            return default._replace(**given)
        if len(given) < len(AccountNames.model_fields):
            raise ValueError(
                f"books.accounts.{key} is not in the default chart, so it needs a code, "
                "a name and a type"
            )
        return ChartAccount(key, **given)


class Books(Section):
    timezone: Annotated[str, AfterValidator(_zone_name)] = "UTC"
    timezone_from: date | None = None  # needed to change the zone of books that have begun
    currency: Currency | None = None
    accounts: dict[_AccountKey, AccountNames] = {}
    # Merchants that are the business itself, as the house is: what they take is sales.
    own_merchants: Annotated[list[str], NoDecode, BeforeValidator(as_list)] = []


class Oidc(Section):
    issuer: Annotated[str, AfterValidator(_https), AfterValidator(lambda url: url.rstrip("/"))]
    client_id: Prefix
    client_secret: SecretStr | None = None
    name: str = "single sign-on"
    redirect_uri: Annotated[str, AfterValidator(_https)] | None = None
    scopes: _Words = ["email", "profile"]
    roles_claim: Prefix = "groups"
    admins: _Words = []  # the values of that claim that grant each role
    operators: _Words = []
    viewers: _Words = []

    @property
    def granted_by(self) -> dict[Role, list[str]]:
        return {Role.ADMIN: self.admins, Role.OPERATOR: self.operators, Role.VIEWER: self.viewers}

    @model_validator(mode="after")
    def _grants_a_role(self) -> "Oidc":
        if not any(self.granted_by.values()):
            raise ValueError("give admins, operators or viewers, or nobody can sign in")
        return self


class SignIn(Section):
    allow_passwords: bool = True
    require_totp: bool = False
    step_up_lasts: Annotated[Duration, Field(ge=timedelta(minutes=1), le=timedelta(hours=1))] = (
        timedelta(minutes=10)
    )
    oidc: Oidc | None = None

    def accepts(self, issuer: str | None) -> bool:
        """Whether this provider's people may come in or, with None, those with passwords."""
        return bool(self.oidc and self.oidc.issuer == issuer) if issuer else self.allow_passwords

    @model_validator(mode="after")
    def _has_a_way_in(self) -> "SignIn":
        if not (self.allow_passwords or self.oidc):
            raise ValueError("allow_passwords = false needs [sign_in.oidc]")
        return self


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TALLYGATE_", env_nested_delimiter="__", extra="forbid", frozen=True
    )

    __init__ = BaseModel.__init__  # loading.py reads the sources itself

    database_url: SecretStr | None = None
    encryption_keys: Annotated[list[_Key], NoDecode, BeforeValidator(as_list)] = []
    trusted_proxies: Networks = []
    witness_folder: Folder | None = None
    temporal: Temporal = Temporal()
    connections: dict[Name, Connection] = {}
    cells: dict[Name, Cell] = Field(default={}, max_length=MOST_CELLS - 1)
    deliveries: Deliveries = Deliveries()
    policy: Policy = Policy()
    alerts: Alerts = Alerts()
    requests: Requests = Requests()
    outgoing: Outgoing = Outgoing()
    settlement: Settlement = Settlement()
    bank: Bank | None = None
    splits: Splits = Splits()
    orders: Orders = Orders()
    archive: Archive = Archive()
    books: Books = Books()
    sign_in: SignIn = SignIn()

    # Set by `of_cell`: that cell, and the settings that it is a part of.
    _cell: str | None = PrivateAttr(default=None)
    _whole: "Settings | None" = PrivateAttr(default=None)

    @property
    def cell(self) -> str | None:
        """The cell that these settings are narrowed to."""
        return self._cell

    @property
    def cell_names(self) -> list[str]:
        """The home cell comes first."""
        whole = self._whole or self
        has_main = whole.database_url or MAIN in {*self.cells, *self.placement.values()}
        return list(dict.fromkeys([*([MAIN] if has_main or not self.cells else []), *self.cells]))

    @property
    def placement(self) -> dict[str, str]:
        """The cell of every connection, whichever cell these settings are narrowed to."""
        return {name: each.cell or MAIN for name, each in (self._whole or self).connections.items()}

    def of_cell(self, name: str) -> "Settings":
        """The settings as one cell has them. The home cell's names are those of no cells."""
        url = self.cells.get(name, Cell()).database_url
        own = {key: each for key, each in self.connections.items() if (each.cell or MAIN) == name}
        changes: dict[str, object] = {
            "connections": own,
            "database_url": url or (self.database_url if name == MAIN else None),
        }
        if name != self.cell_names[0]:
            store = self.archive.store and f"{self.archive.store.rstrip('/')}/cell-{name}"
            task_queue = f"{self.temporal.task_queue}-{name}"
            changes["archive"] = self.archive.model_copy(update={"store": store})
            changes["temporal"] = self.temporal.model_copy(update={"task_queue": task_queue})
        narrowed = self.model_copy(update=changes)
        narrowed._cell, narrowed._whole = name, self
        return narrowed

    def in_cell(self, name: str) -> str:
        """The id of a workflow or a schedule that each cell has one of."""
        return name if self.cell in (None, self.cell_names[0]) else f"{name}@{self.cell}"

    @model_validator(mode="after")
    def _keeps_each_merchant_in_one_cell(self) -> "Settings":
        if self.database_url and self.cells.get(MAIN, Cell()).database_url:
            raise ValueError(f"cells.{MAIN} is the top-level database_url, so give only one")
        first: dict[str, str] = {}
        for name, cell in self.placement.items():
            if cell not in (MAIN, *self.cells):
                raise ValueError(f"connections.{name}.cell: there is no [cells.{cell}]")
            merchant = self.connections[name].default_merchant
            other = first.setdefault(merchant, name)
            if merchant != HOUSE and (self.connections[other].cell or MAIN) != cell:
                raise ValueError(
                    f"the merchant {merchant} would be split between cells: it is the "
                    f"default_merchant of {other} and of {name}, so put both in one cell"
                )
        return self

    @property
    def chart(self) -> Chart:
        clearing = {f"{CLEARING}_{name}": AccountNames() for name in self.placement}
        return Chart({k: each.account(k) for k, each in (clearing | self.books.accounts).items()})

    @model_validator(mode="after")
    def _has_a_clear_chart(self) -> "Settings":
        if self.books.accounts and (clash := self.chart.clash()):
            raise ValueError(f"books.accounts: {clash}")
        return self
