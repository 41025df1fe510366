"""Classify a type of settlement row that we do not know, and rebook the rows of that type."""

from db.access import audit
from db.archive.totals import Total
from db.evidence import merging, reports, row_classes
from db.postgres.pool import Db
from domain.errors import BadInputError, ConflictError, NotFoundError
from domain.evidence.reports import MOVEMENT_KINDS, RowKind, Source
from services.archive.retired import recall_with
from services.database import transactional
from services.ledger import balance_rows
from services.runtime import Runtime

CLASSES = (
    *(RowKind.FEE, RowKind.TAX, RowKind.RESERVE, RowKind.PAYOUT, RowKind.TOPUP, RowKind.TRANSFER),
    *(RowKind.APPLICATION_FEE, RowKind.ADJUSTMENT, *MOVEMENT_KINDS),
)


connections_with = transactional(row_classes.connections_with)


async def classify(
    runtime: Runtime, connection: str | None, label: str, kind: str, person: str, note: str
) -> int:
    """Rebooks the type's rows on their own days, and returns how many."""
    async with runtime.transaction() as db:
        names = [connection] if connection else await row_classes.connections_with(db, label)
        if not names:
            raise NotFoundError(f"no connection has rows of an unknown type {label}")
        if len(names) > 1:
            raise BadInputError(f"{' and '.join(names)} have such rows: name one with --connection")
        name = runtime.connection(names[0]).name
        for each in await row_classes.sharing_classes(db, name):
            await recall_with(db, runtime.settings.archive, Total.CLASSIFIED, each, label)
        return await _classify(db, name, label, kind, person, note)


async def _classify(db: Db, connection: str, label: str, kind: str, person: str, note: str) -> int:
    if kind not in CLASSES:
        raise BadInputError(f"{kind!r} is not one of: {', '.join(CLASSES)}")
    if not person.strip() or not note.strip():
        raise BadInputError("classifying needs the name of a person and a note")
    sharing = await row_classes.sharing_classes(db, connection)
    for name in sharing:
        await reports.lock(db, name)
    was = await row_classes.class_of(db, connection, label) or RowKind.OTHER
    if was == kind:
        return 0
    if was == RowKind.PAYOUT:
        raise ConflictError(f"rows of the type {label} are payouts, which the bank's may match")
    names_payments = await row_classes.names_payments(db, connection, label, was)
    if names_payments is None:
        raise NotFoundError(f"{connection} has no rows of an unknown type {label}")
    if kind in MOVEMENT_KINDS and not names_payments:
        raise BadInputError(f"a {kind} is of a payment, and rows of the type {label} name none")
    await row_classes.set_class(db, connection, label, kind)
    detail = {"connection": connection, "type": label, "as": kind, "note": note}
    await audit.write(db, person, "classify", detail)
    classed = 0
    for name in sharing:
        merged = await merging.apply_classes(db, name, was)
        await balance_rows.book(db, name, merged.totals, f"{label} classed as {kind}")
        classed += merged.restated
        if merged.restated and Source.SETTLEMENT in await reports.last_imports(db, name):
            # Like an import, it has the next run look at these rows' payments again.
            import_id = await reports.begin_import(db, name, Source.SETTLEMENT, "class", label)
            await reports.mark_no_news(db, import_id)
    return classed
