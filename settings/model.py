"""The settings as a whole, and those of the infrastructure. docs/settings.md explains them."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    HttpUrl,
    PlainValidator,
    PrivateAttr,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from domain.access.master_key import MasterKey
from domain.accounting.chart import CLEARING, Chart
from domain.cells import MAIN, MOST_CELLS
from domain.ledger.journals import HOUSE
from domain.text.lists import as_list
from settings.books import AccountNames, Books
from settings.connections import Connection
from settings.fields import (
    Duration,
    Folder,
    Name,
    Networks,
    Section,
)
from settings.notifying import Alerts, Outgoing
from settings.paying import Bank, Requests, Settlement
from settings.reconciliation import Orders, Policy, Splits
from settings.sign_in import SignIn

_Key = Annotated[MasterKey, PlainValidator(lambda given: MasterKey.read(str(given)))]

LONGEST_STOP_GRACE = timedelta(minutes=1)
_BUCKET_AND_PREFIX = re.compile(r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[\w.-]+)*/?", re.ASCII)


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
    def is_home(self) -> bool:
        """True without cells, too."""
        return self.cell in (None, self.cell_names[0])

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
        return name if self.is_home else f"{name}@{self.cell}"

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
