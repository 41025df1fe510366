"""The Dashboard's export of one payout's transactions, and its list of payouts."""

import pyarrow as pa
from msgspec.structs import replace

from domain.evidence.reports import MOVEMENT_KINDS, UNNAMED_ROW, Period, RowKind, Source
from providers.files.cells import Cells
from providers.files.columns import Column, any_of, is_one_of, joined, only_where, pc
from providers.files.dates import Times, times
from providers.files.layout import Layout
from providers.files.numbers import currencies, required_amounts
from providers.files.report import Report, Totals
from providers.files.rows import Vocabulary, build_rows
from providers.stripe import categories

_TYPES = Vocabulary({word: (kind, 0) for word, kind in categories.KINDS.items()})
_STATUSES = Vocabulary(
    dict.fromkeys(("paid", "in_transit", "pending"), (RowKind.PAYOUT, -1))
    | dict.fromkeys(("failed", "canceled"), (RowKind.PAYOUT, 1))
)


def _unnamed(movement: Column, at: Column, gross: Column) -> Column:
    """The key of a row whose balance transaction the file does not name."""
    day = at.cast(pa.timestamp("us")).cast(pa.date32()).cast(pa.string())
    return joined(UNNAMED_ROW, pc.coalesce(movement, day), gross.cast(pa.string()))


class _PayoutExport(Report):
    provider = "stripe"
    source = Source.SETTLEMENT
    may_omit_ids = True

    @property
    def unimportable(self) -> str | None:
        if self._zone or self._has("Created (UTC)"):
            return None
        return f"{self._table.name}: 'Created' names no time zone; pass --timezone, such as UTC"

    def _created(self, cells: Cells) -> Times:
        if self._has("Created (UTC)"):
            return times(cells, "Created (UTC)", "UTC")
        return times(cells, "Created", self._zone or "UTC")


class OnePayout(_PayoutExport):
    """It names neither the payout nor the balance transactions, only what caused each."""

    format = "stripe_payout"
    unique_keys = False
    layout = Layout(
        title="Stripe export of one payout",
        marks=("Type", "ID", "Converted Amount", "Fees", "Net"),
        required=("Amount", "Currency", "Converted Currency"),
        optional=("Created", "Created (UTC)", "Description"),
        type_column="Type",
        number_columns=("Amount", "Converted Amount", "Fees", "Net"),
    )

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        types = self._row_types(cells, _TYPES)
        paid_in, settled_in = (currencies(cells, n) for n in ("Currency", "Converted Currency"))
        gross, fee, net = (
            required_amounts(cells, name, settled_in) for name in self.layout.number_columns[1:]
        )
        named = cells.ids("ID")
        is_own_id = pc.starts_with(named, "txn_").fill_null(False)
        source = only_where(pc.invert(pc.or_(is_own_id, types.of_kind(RowKind.FEE))), named)
        is_dispute = pc.or_kleene(
            pc.match_substring_regex(named, f"^({'|'.join(categories.DISPUTE_IDS)})"),
            pc.starts_with(cells.raw("Description"), "Chargeback"),
        ).fill_null(False)
        adjusts = types.where(lambda row: row.label in categories.ADJUSTMENTS)
        kinds = pc.if_else(pc.and_(adjusts, is_dispute), RowKind.DISPUTE.value, types.kinds)
        is_movement = is_one_of(kinds, MOVEMENT_KINDS)
        cells.require("ID", where=is_movement)
        paid = pc.abs(required_amounts(cells, "Amount", paid_in))
        created = self._created(cells)
        self._spans.add_days(pa.nulls(len(cells), pa.string()), created)
        return build_rows(
            key=pc.if_else(is_own_id, named, _unnamed(source, created.at, gross)),
            kind=kinds,
            label=types.labels,
            at=created.at,
            payment_ref=only_where(is_movement, source),
            movement_ref=source,
            currency=only_where(is_movement, paid_in.codes),
            amount=only_where(is_movement, pc.if_else(pc.less(gross, 0), pc.negate(paid), paid)),
            net_currency=settled_in.codes,
            gross=gross,
            fee=fee,
            net=net,
        )

    def _covered_periods(self) -> list[Period]:
        """Other movements of the same days are in other payouts."""
        return [replace(period, complete=False) for period in super()._covered_periods()]


class PayoutList(_PayoutExport):
    """It covers no period, since it says nothing of payments."""

    format = "stripe_payouts"
    corrects = ()  # it only guesses when a payout failed
    layout = Layout(
        title="Stripe list of payouts",
        marks=("id", "Amount", "Status", "Arrival Date (UTC)"),
        required=("Currency",),
        optional=("Created", "Created (UTC)", "Balance Transaction", "Failure Balance Transaction"),
        type_column="Status",
        number_columns=("Amount",),
        aliases={"Arrival Date": "Arrival Date (UTC)", "Created date (UTC)": "Created (UTC)"},
    )

    def _translate(self, cells: Cells) -> pa.RecordBatch:
        statuses = self._row_types(cells, _STATUSES)
        cells.refuse(statuses.of_kind(RowKind.OTHER), "Status", "is no status of a payout")
        cells.require("id")
        payout, currency = cells.ids("id"), currencies(cells, "Currency")
        amount = required_amounts(cells, "Amount", currency)

        def rows(transaction: str, at: Column, net: Column) -> pa.RecordBatch:
            return build_rows(
                key=pc.coalesce(cells.ids(transaction), _unnamed(payout, at, net)),
                kind=statuses.kinds,
                label=pa.repeat("payout", len(cells)),
                at=at,
                movement_ref=payout,
                net_currency=currency.codes,
                gross=net,
                fee=pa.repeat(0, len(cells)),
                net=net,
            )

        created = self._created(cells).at
        sent = rows("Balance Transaction", created, pc.negate(amount))
        if not any_of(came_back := pc.greater(statuses.signs, 0)):
            return sent
        # The list does not say when it failed: the day that it was due is the nearest.
        due = times(cells, "Arrival Date (UTC)", "UTC").at
        due = pc.if_else(pc.less(due, created), created, due)
        returned = rows("Failure Balance Transaction", due, amount).filter(came_back)
        return pa.concat_batches([sent, returned])  # type: ignore[attr-defined, no-any-return]

    def _add_to(self, totals: Totals, cells: Cells, rows: pa.RecordBatch) -> None:
        """Its net is what was paid out, as the Dashboard shows it."""
        totals.add_net(rows["net_currency"], pc.negate(rows["net"]))
        listed = rows[: len(cells)]
        statuses = cells.words("Status", _STATUSES).text(lambda each: each.label)
        totals.add_by_label(statuses, listed["net_currency"], pc.negate(listed["net"]))
