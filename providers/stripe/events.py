"""Which of Stripe's events move money, and whose."""

from contextlib import suppress
from typing import cast

from msgspec import UNSET, Raw, Struct, UnsetType, json

from domain.delivery.inbox import DeliveryError, Fetch, ParsedEvent, ParsingRules, Reason
from domain.money import MoneyError
from providers.stripe import disputes, invoices, objects
from providers.stripe.connect import read_application_fee, read_debit, read_transfer
from providers.stripe.facts import read_charge, read_dispute, read_intent, read_refund
from providers.stripe.objects import Link, id_of
from providers.stripe.reading import KNOWS_CONNECT, Reading
from providers.stripe.rows import balance_row, payout_rows
from providers.wire import MONEY, UNDATED, Id, Seconds, decode

FETCHED = "fetched."  # the type of the envelope that we put around an object from the API
_FIRST_WITHOUT_RELEASE_REFUNDS = "2025-03-31"


def _family(prefix: str, subject: str, names: str) -> dict[str, str]:
    return {f"{prefix}.{name}": subject for name in names.split()}


# Each event that can move money, and the object it carries.
SUBJECTS = {
    **_family("charge", "charge", "captured expired failed pending refunded succeeded updated"),
    **_family(
        "payment_intent",
        "payment_intent",
        "amount_capturable_updated canceled payment_failed processing succeeded",
    ),
    **_family("refund", "refund", "created failed updated"),
    **_family("charge.refund", "refund", "updated"),
    **_family(
        "charge.dispute", "dispute", "closed created funds_reinstated funds_withdrawn updated"
    ),
    **_family("payout", "payout", "canceled created failed paid reconciliation_completed updated"),
    **_family("transfer", "transfer", "created reversed updated"),
    **_family("application_fee", "application_fee", "created refunded"),
    "payment.created": "charge",  # a seller's copy of a transfer
}
PATHS = {
    "charge": "charges",
    "payment_intent": "payment_intents",
    "refund": "refunds",
    "dispute": "disputes",
    "payout": "payouts",
    "balance_transaction": "balance_transactions",
}
CONNECT_PATHS = {"transfer": "transfers", "application_fee": "application_fees"}
_READABLE = {*PATHS, *CONNECT_PATHS}
# Top-ups and reserves do move money, but are booked from the balance's own rows.
_IGNORED = (
    *(
        f"{family}."
        for family in """
        account application_fee apps balance balance_settings billing billing_portal capability
        capital cash_balance checkout climate coupon credit_note customer
        customer_cash_balance_transaction entitlements file financial_connections identity invoice
        invoice_payment invoiceitem mandate order payment_link payment_method person plan price
        product promotion_code quote radar recipient reporting reserve review setup_intent sigma
        sku source subscription_schedule tax tax_rate terminal test_helpers three_d_secure topup
        treasury v2
        """.split()  # noqa: SIM905
    ),
    "issuing_",
    "payment_attempt",
    "payment_intent.created",
    "payment_intent.partially_funded",
    "payment_intent.requires_action",
    "ping",
    *_family("transfer", "", "canceled failed paid"),
)
_ACCESS = ("account.application.authorized", "account.application.deauthorized")
_BILLING = invoices.EVENTS | {FETCHED + subject: subject for subject in invoices.PATHS}
# An unknown type is a dead letter if it is named after one of these, or carries one.
_MONEY_OBJECTS = {*PATHS, "payment", "transfer", "transfer_reversal"}


class _Data(Struct, gc=False):
    object: Raw = Raw(b"null")
    previous_attributes: Raw = Raw(b"{}")


class _Previous(Struct, gc=False):
    balance_transaction: Link | UnsetType = UNSET


class _Related(Struct, gc=False):
    id: Id
    type: str


class _Event(Struct, gc=False):
    type: Id
    object: str = "event"
    created: Seconds | str | None = None
    livemode: bool | None = None
    account: Id | None = None
    context: Id | None = None
    api_version: str | None = None
    data: _Data | None = None
    related_object: _Related | None = None


class _Owner(Struct, gc=False):
    id: Id | None = None
    object: str | None = None
    payment_intent: Link = None
    charge: Link = None
    source_transaction: Link = None
    livemode: bool | None = None


_EVENT, _OWNER, _PREVIOUS = json.Decoder(_Event), json.Decoder(_Owner), json.Decoder(_Previous)
_CHARGE, _INTENT = json.Decoder(objects.Charge), json.Decoder(objects.Intent)
_REFUND, _DISPUTE = json.Decoder(objects.Refund), json.Decoder(objects.Dispute)
_TRANSFER, _FEE = json.Decoder(objects.Transfer), json.Decoder(objects.ApplicationFee)
_PAYOUT, _TRANSACTION = json.Decoder(objects.Payout), json.Decoder(objects.BalanceTransaction)


class Translator:
    def __init__(self, rules: ParsingRules) -> None:
        self._rules = rules
        self._ignored = _IGNORED + rules.ignored_prefixes
        merchant_key = rules.options["merchant_metadata_key"]
        self._merchant_key = str(merchant_key) if merchant_key else None
        self._reference_key = str(rules.options["reference_metadata_key"])
        self._revision = cast("int", rules.options.get("revision", 1))

    def __call__(self, body: bytes) -> ParsedEvent:
        event = decode(_EVENT, body)
        thin = event.object == "v2.core.event"
        name = event.type.removeprefix("v1.") if thin else event.type
        if billed := _BILLING.get(name):
            return self._read_invoice(event, billed)
        if name in _ACCESS and event.livemode == self._rules.livemode:
            parsed = ParsedEvent(event.type, ignored=Reason.MOVES_NO_MONEY, changes_access=True)
            parsed.connected_account = self._account(event)
            return parsed
        subject = SUBJECTS.get(name)
        if name.startswith(FETCHED):
            subject = name.removeprefix(FETCHED)
        elif thin and event.related_object and event.related_object.type in _READABLE:
            subject = event.related_object.type
        # A prefix from the settings cannot hide an event that is known to move money.
        if name not in SUBJECTS and name.startswith(self._ignored):
            return ParsedEvent(event.type, ignored=Reason.MOVES_NO_MONEY)
        try:
            return self._parse(event, subject, thin=thin)
        except MoneyError as error:
            failure = DeliveryError(Reason.INVALID_AMOUNT, str(error))
        except DeliveryError as error:
            failure = error
        failure.event_type = event.type
        if subject != "payout" and failure.reason is not Reason.WRONG_MODE:
            failure.payment_ref = _payment_named(event)
        raise failure

    def _parse(self, event: _Event, subject: str | None, *, thin: bool) -> ParsedEvent:
        livemode = event.livemode
        if livemode is None:
            livemode = _owner(event).livemode
        if livemode is False and self._rules.livemode:
            return ParsedEvent(event.type, ignored=Reason.TEST_MODE)
        if livemode and not self._rules.livemode:
            raise DeliveryError(Reason.WRONG_MODE, "a live event came to a test connection")
        if subject not in _READABLE:
            if not _concerns_money(event):
                return ParsedEvent(event.type, ignored=Reason.UNKNOWN_EVENT_TYPE)
            raise DeliveryError.unknown_type(event.type)
        account = self._account(event)
        parsed = ParsedEvent(event.type, connected_account=account)
        if thin:
            parsed.fetch = self._fetch(event, account)
        elif event.data is None:
            raise DeliveryError(Reason.UNREADABLE, "the event carries no object")
        else:
            self._read(parsed, event, subject, event.data)
        return parsed

    def _account(self, event: _Event) -> str:
        account = event.account or (event.context or "").rpartition("/")[2]
        return "" if account == self._rules.options["account"] else account

    def _read_invoice(self, event: _Event, subject: str) -> ParsedEvent:
        """It moves no money, so one that cannot be read is no dead letter."""
        parsed = ParsedEvent(event.type, ignored=Reason.MOVES_NO_MONEY)
        livemode = _owner(event).livemode if event.livemode is None else event.livemode
        if livemode not in (None, self._rules.livemode):
            return parsed
        target = None
        if event.data:
            at = event.created if isinstance(event.created, int) else None
            with suppress(DeliveryError, MoneyError):
                parsed.invoice = invoices.read(subject, event.data.object, at, self._reference_key)
            target = f"invoice:{parsed.invoice.id}" if parsed.invoice else None
        elif event.related_object:
            target = f"{subject}:{event.related_object.id}"
        if target and self._rules.can_fetch and event.type != FETCHED + "invoice":
            parsed.invoice_fetch = Fetch("object", target, self._account(event))
        return parsed

    def _fetch(self, event: _Event, account: str) -> Fetch:
        related = event.related_object
        if related is None or related.type not in _READABLE:
            raise DeliveryError(Reason.UNREADABLE, "the thin event names no object")
        if not self._rules.can_fetch:
            raise DeliveryError(Reason.FETCH_REFUSED, "a thin event needs the connection's api_key")
        return Fetch("object", f"{related.type}:{related.id}", account)

    def _read(self, parsed: ParsedEvent, event: _Event, subject: str, data: _Data) -> None:
        at = event.created if isinstance(event.created, int) else None
        account, item = parsed.connected_account, data.object
        old = (event.api_version or "9") < _FIRST_WITHOUT_RELEASE_REFUNDS
        reading = Reading(
            event.type, at, account, old, self._merchant_key, self._reference_key, self._revision
        )
        knows_copies = self._revision >= KNOWS_CONNECT
        if subject == "charge":
            charge = decode(_CHARGE, item)
            read = read_debit if charge.source_transfer and knows_copies else read_charge
            parsed.update = read(reading, charge)
        elif subject == "payment_intent":
            parsed.update = read_intent(reading, decode(_INTENT, item))
        elif subject == "refund":
            refund = decode(_REFUND, item)
            if not (refund.source_transfer_reversal and knows_copies):
                just_debited = _had_no_transaction(data)
                parsed.update = read_refund(reading, refund, just_debited=just_debited)
        elif subject == "transfer" and not account:
            parsed.update = read_transfer(reading, decode(_TRANSFER, item))
        elif subject == "application_fee" and not account:
            parsed.update = read_application_fee(reading, decode(_FEE, item))
        elif subject == "dispute":
            parsed.update = read_dispute(reading, decode(_DISPUTE, item))
            parsed.dispute = disputes.notice_of(item, at or UNDATED)
        elif subject == "payout":
            reading.rows = payout_rows(decode(_PAYOUT, item), account, at or UNDATED)
        elif subject == "balance_transaction":
            reading.rows = [balance_row(decode(_TRANSACTION, item), account)]
        if parsed.update is None and subject not in ("payout", "balance_transaction"):
            parsed.ignored = Reason.MOVES_NO_MONEY  # a seller's own balance is booked from its rows
        parsed.rows, parsed.request_update = reading.rows, reading.request_update


def _had_no_transaction(data: _Data) -> bool:
    try:
        return decode(_PREVIOUS, data.previous_attributes).balance_transaction is None
    except DeliveryError:
        return False


def _owner(event: _Event) -> _Owner:
    """What the event says of its object, or nothing where that cannot be read."""
    if event.data is None:
        related = event.related_object
        return _Owner(related.id, related.type) if related else _Owner()
    try:
        return decode(_OWNER, event.data.object)
    except DeliveryError:
        return _Owner()


def _concerns_money(event: _Event) -> bool:
    family, owner = event.type.removeprefix("v1.").partition(".")[0], _owner(event)
    return bool({family, owner.object} & _MONEY_OBJECTS or owner.payment_intent or owner.charge)


def stated_money(body: bytes) -> tuple[str, int]:
    stated = decode(MONEY, (decode(_EVENT, body).data or _Data()).object)
    return stated.currency.upper(), objects.minor(stated.amount, stated.currency)


def _payment_named(event: _Event) -> str | None:
    owner = _owner(event)
    return (
        id_of(owner.payment_intent) or id_of(owner.charge or owner.source_transaction) or owner.id
    )
