"""Rebuild positions, transfers and verdicts from the stored bytes, and say where ours differ.

Deliveries are read in the order in which they are stored, here and in the archive. What each says
is spilled under its payment's or transfer's id, and so is each stored payment and transfer. Then
each bucket of the spill is rebuilt and compared by itself. Verdicts are judged last, from the
payments and transfers that have just been proved.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asyncpg import Record
from msgspec import Struct, structs, to_builtins

from db import merchant
from db.access.keyring import Keyring
from db.archive import bodies, retired, totals
from db.delivery import connections, inbox
from db.ledger import replaying as replaying_db
from db.postgres.pool import Db, session
from domain.access.master_key import MasterKey
from domain.delivery.inbox import DeliveryError
from domain.ledger.position import Position
from domain.ledger.replaying import DeliveredUpdate, StoredPayment, agrees, gathered, position_from
from domain.splits.replaying import DeliveredLeg, StoredTransfer, merged, transfer_agrees
from providers.base import adapter_class
from services.archive.bodies import ArchivedBodies
from services.archive.retired import show, show_all
from services.database import Database
from services.delivery.apply import interpret
from services.ledger.parallel import Job, open_readers, process_count, ranges
from services.ledger.spill import Folder, Spill
from services.merchant.terms import for_provider
from services.splits import replaying as verdicts
from settings.model import Archive

_REPLAYED = ("payments", "aliases", *retired.DELIVERIES, *retired.SPLITS)
_PAGE = 1000
_IDS_IN_A_JOB = 40_000
_ROWS_IN_A_BUCKET = 10_000
_DIFFERENCES_SHOWN = 100
_by_delivery = attrgetter("delivery")


@dataclass
class Replayed:
    deliveries: int = 0
    different: int = 0
    differences: list[dict[str, Any]] = field(default_factory=list)  # the first of them

    def add(self, difference: dict[str, Any]) -> None:
        self.include(Replayed(0, 1, [difference]))

    def include(self, part: "Replayed") -> None:
        self.deliveries += part.deliveries
        self.different += part.different
        self.differences += part.differences[: _DIFFERENCES_SHOWN - len(self.differences)]


class _Alias(Struct, array_like=True, gc=False):
    connection: str
    name: str


async def replay(
    database: Database, on_deliveries: Callable[[int], None] = lambda count: None
) -> Replayed:
    """Each delivery is read under the settings that were in force when it was applied."""
    result, settings = Replayed(), database.settings
    async with (
        session(database.url) as db,
        db.transaction(isolation="repeatable_read"),
    ):
        await bodies.keep_partitions(db)
        with_splits = await totals.files_with(db, totals.Total.SPLITS)
        await show(db, settings.archive, with_splits, retired.EVIDENCE)  # they have the rates
        await show_all(db, settings.archive, _REPLAYED)
        deliveries = await replaying_db.extent(db, "deliveries")
        payments = await replaying_db.extent(db, "payments")
        rows = deliveries.rows + payments.rows + await replaying_db.transfer_count(db)
        with TemporaryDirectory(prefix="tallygate-replay-") as path:
            folder, shares = Folder(Path(path), rows // _ROWS_IN_A_BUCKET + 1), process_count()
            now = int(database.now().timestamp())
            read = partial(
                _read_deliveries, folder, settings.encryption_keys, settings.archive, now
            )
            spilling: list[Job[Replayed]] = [
                partial(_read_transfers, folder),
                *(partial(read, *ids) for ids in ranges(*deliveries[1:], _IDS_IN_A_JOB)),
                *(
                    partial(_read_payments, folder, *i)
                    for i in ranges(*payments[1:], _IDS_IN_A_JOB)
                ),
            ]
            comparing: list[Job[Replayed]] = [
                partial(_compare, folder, bucket) for bucket in range(folder.buckets)
            ]
            judging: list[Job[Replayed]] = [
                partial(_judge, name, share, shares)
                for name in await connections.providers(db)
                for share in range(shares)
            ]
            async with open_readers(db, database.url, rows) as readers:
                for jobs in (spilling, comparing, judging):
                    async for part in readers.run(jobs):
                        result.include(part)
                        on_deliveries(part.deliveries)
    return result


async def _read_deliveries(
    folder: Folder,
    keys: Sequence[MasterKey],
    archive: Archive,
    now: int,
    first_id: int,
    last_id: int,
    db: Db,
) -> Replayed:
    reader = _DeliveryReader(folder, Keyring(keys), now)
    for rules_id, rules in (await connections.all_rules(db)).items():
        reader.rules[rules_id] = (adapter_class(rules.provider).translator(rules), rules.books_from)
    async with ArchivedBodies(archive) as archived:
        async for page in inbox.taken_effect(db, _PAGE, first_id, last_id):
            fetched = await archived.read(db, [row["id"] for row in page if row["body"] is None])
            await reader.read(db, page, fetched)
    for spill in (reader.updates, reader.aliases, reader.legs):
        spill.flush()
    return reader.result


class _DeliveryReader:
    def __init__(self, folder: Folder, keyring: Keyring, now: int) -> None:
        self._keyring, self._now = keyring, now
        self.rules: dict[int, tuple[Any, int | None]] = {}
        self.updates = Spill(folder, DeliveredUpdate)
        self.aliases = Spill(folder, _Alias)
        self.legs = Spill(folder, DeliveredLeg)
        self.result = Replayed()

    async def read(self, db: Db, page: list[Record], fetched: dict[int, bytes]) -> None:
        updates = []
        for stored in page:
            id_, connection = stored["id"], stored["connection"]
            whole = {**stored, "body": fetched[id_]} if id_ in fetched else stored
            body = await inbox.open_body(db, self._keyring, whole)
            try:
                event = interpret(stored, body, *self.rules[stored["rules_id"]])
            except DeliveryError as error:
                self.result.add({"delivery": id_, "fault": error.detail})
                continue
            if update := event.update:
                for fact in update.facts:
                    fact.delivery = id_
                fields = (update.ref, update.facts, update.is_final_ref, update.aliases)
                updates.append(DeliveredUpdate(connection, update.ref, id_, *fields))
            if leg := event.leg:
                received = min(stored["received"], self._now)
                self.legs.add(leg.id, DeliveredLeg(connection, id_, received, leg))
        # The stored aliases only say where to look. A wrong one makes a payment that we lack.
        unsure = [(u.delivery, u.connection, u.ref) for u in updates if not u.is_final_ref]
        meant = await replaying_db.payments_meant(db, unsure) if unsure else {}
        for each in updates:
            each.payment = meant.get(each.delivery, each.ref)
            self.updates.add(each.payment, each)
            for name in each.aliases:
                if name != each.payment:
                    self.aliases.add(name, _Alias(each.connection, name))
        self.result.deliveries += len(page)


async def _read_payments(folder: Folder, first_id: int, last_id: int, db: Db) -> Replayed:
    spill = Spill(folder, StoredPayment)
    async for page in replaying_db.stored_payments(db, first_id, last_id):
        for row in page:
            spill.add(row[1], StoredPayment(row[0], row[1], row[2], row[3], row[4:]))
    spill.flush()
    return Replayed()


async def _read_transfers(folder: Folder, db: Db) -> Replayed:
    spill = Spill(folder, StoredTransfer)
    async for page in replaying_db.stored_transfers(db):
        for row in page:
            spill.add(row[1], StoredTransfer(*row))
    spill.flush()
    return Replayed()


async def _compare(folder: Folder, bucket: int, db: Db) -> Replayed:
    result = Replayed()
    await _compare_payments(db, folder, bucket, result)
    stored = {(t.connection, t.id): t for t in Spill(folder, StoredTransfer).read(bucket)}
    legs: defaultdict[tuple[str, str], list[DeliveredLeg]] = defaultdict(list)
    for each in sorted(Spill(folder, DeliveredLeg).read(bucket), key=_by_delivery):
        legs[each.connection, each.leg.id].append(each)
    for key in sorted(stored.keys() | legs.keys()):
        ours = stored.get(key)
        if not (ours and legs[key] and transfer_agrees(ours, legs[key])):
            sides = {"stored": ours and ours.decoded(), "replayed": merged(legs[key])}
            shown = {side: t and to_builtins(structs.asdict(t)) for side, t in sides.items()}
            result.add({"connection": key[0], "provider_ref": key[1], "of": "transfer", **shown})
    return result


async def _compare_payments(db: Db, folder: Folder, bucket: int, result: Replayed) -> None:
    stored = {(p.connection, p.ref): p for p in Spill(folder, StoredPayment).read(bucket)}
    aliases = {(each.connection, each.name) for each in Spill(folder, _Alias).read(bucket)}
    groups: defaultdict[tuple[str, str], list[DeliveredUpdate]] = defaultdict(list)
    for each in sorted(Spill(folder, DeliveredUpdate).read(bucket), key=_by_delivery):
        groups[each.connection, each.payment].append(each)
    providers = await connections.providers(db)
    dated = await merchant.terms_by_id(db, {each.terms_id for each in stored.values()})
    for key, updates in groups.items():
        connection, expected = key
        for ref, facts in gathered(updates, is_alias=key in aliases).items():
            ours, terms = stored.pop(key, None) if ref == expected else None, None
            if ours and ours.terms_id:
                terms = for_provider(providers[connection], dated.get(ours.terms_id))
            position = position_from(facts, terms.terms if terms else None)
            if not (ours and agrees(ours, facts, position)):
                result.add(_unlike(connection, ref, ours, position))
    for key, ours in stored.items():
        result.add(_unlike(*key, ours, None))


def _unlike(
    connection: str, ref: str, ours: StoredPayment | None, position: Position | None
) -> dict[str, Any]:
    return {
        "connection": connection,
        "provider_ref": ref,
        "of": "position",
        "stored": ours and dict(zip(Position.__struct_fields__, ours.position, strict=True)),
        "replayed": to_builtins(position),
    }


async def _judge(connection: str, share: int, shares: int, db: Db) -> Replayed:
    result = Replayed()
    async for difference in verdicts.differences(db, connection, share, shares):
        result.add(difference)
    return result
