"""Bring back the retired payments whose rows an import may repeat, restate or add to."""

import asyncio
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from db.archive import retired
from db.archive.totals import Total
from db.postgres.pool import Db
from domain.evidence.reports import Source
from providers.files.report import Report
from services.archive.retired import days_around, recall, recall_all, recall_with
from services.runtime import ProviderConnection

_ONE_DAY = timedelta(days=1)
_PAID_OUT_WITHIN = timedelta(days=90)


async def recall_for_report(
    db: Db, connection: ProviderConnection, report: Report, stated: tuple[datetime, datetime] | None
) -> None:
    """Call it before loading the report. Once anything has retired, this reads the file too.

    A row need not name its payment as the stored one did, so all of its day comes back.
    """
    name, archive = connection.name, connection.archive
    await retired.keep_in_place(db, name)
    if not (last := await retired.through(db)):
        return
    batches, days = report.batches(), set[date]()
    while (batch := await asyncio.to_thread(next, batches, None)) is not None:
        days.update(filter(None, batch["at"].cast(pa.date32()).unique().to_pylist()))
        refs = pc.coalesce(batch["payment_ref"], batch["movement_ref"]).unique().to_pylist()
        await recall(db, archive, name, list(filter(None, refs)))
    # A payout's rows are added up across files.
    adds_up = report.source is Source.SETTLEMENT and not report.payouts_always_itemized
    before = _PAID_OUT_WITHIN if adds_up else _ONE_DAY
    periods = [(day - before, day + _ONE_DAY) for day in days if day - _ONE_DAY <= last]
    if report.source is Source.PAYMENTS:  # a payment that it covers and lacks is a finding
        spans = [stated] if stated else [(each.start, each.end) for each in report.periods]
        periods += [days_around(*each) for each in spans]
    if report.balances:  # no sum of retired rows may span the moment of one
        periods += [days_around(each.last, each.last) for each in report.balances]
        await recall_with(db, archive, Total.NET_UNKNOWN, name)
    await recall_all(db, archive, connection=name, periods=periods)
