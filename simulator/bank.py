"""A bank at the far end of a pair of folders: it takes pain.001, and answers in ISO 20022."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from lxml import etree
from lxml.builder import E

from simulator.adyen.account import AdyenAccount
from simulator.clock import business_days_after, stamp
from simulator.money import exponent, major
from simulator.stripe.account import StripeAccount

IBAN = "DE89370400440532013000"  # the example in the IBAN registry
_LOST = "lost"
_RECEIVED, _SENT, _RETURNED = ("RCDT", "ESCT"), ("ICDT", "ESCT"), ("ICDT", "RRTN")


@dataclass
class Payment:
    """An instruction as the bank understood it."""

    id: str
    message_id: str
    batch_id: str
    currency: str
    amount: int
    payee: str
    payee_account: str
    state: str = "paid"  # or rejected, or returned


@dataclass
class Entry:
    at: int
    currency: str
    amount: int  # a credit is positive
    party: str
    text: str
    reference: str
    code: tuple[str, str]
    bank_reference: str
    return_reason: str = ""


class Bank:
    """One account in any number of currencies. Nothing happens until a method is called."""

    def __init__(
        self,
        outgoing: Path,
        incoming: Path,
        *,
        iban: str = IBAN,
        opening: Mapping[str, int] | None = None,
    ) -> None:
        """The folders are named as the customer sees them."""
        self.outgoing, self.incoming, self.iban = outgoing, incoming, iban
        self.silent = False  # it works on, but its files wait for the first `work` after this ends
        self.drops_references = False  # its entries say neither the id nor the payer's text
        self.detects_duplicates = True  # otherwise it pays a second copy too
        self.payments: list[Payment] = []
        self.entries: list[Entry] = []
        self._stated = Counter(opening)  # the balances on the last statements
        self._unstated: list[Entry] = []
        self._stated_until: int | None = None
        self._sequences: Counter[str] = Counter()
        self._fates: deque[str] = deque()
        self._credited: set[str] = set()
        self._withheld: list[tuple[str, bytes]] = []
        self._messages = 0
        for folder in (outgoing, incoming):
            folder.mkdir(parents=True, exist_ok=True)

    def balance(self, currency: str) -> int:
        return self._stated[currency] + _net(self._unstated, currency)

    def paid_to(self) -> dict[tuple[str, str], int]:
        """What each payee's account has received and kept, by account and currency."""
        totals: Counter[tuple[str, str]] = Counter()
        for payment in self.payments:
            if payment.state == "paid":
                totals[payment.payee_account, payment.currency] += payment.amount
        return dict(totals)

    def reject_next(self, reason: str = "AC01") -> None:
        self._fates.append(reason)

    def reject_next_as_duplicate(self) -> None:
        """As if the transfer client had uploaded the file twice: one copy is paid."""
        self._fates.append("DU01")

    def lose_next(self) -> None:
        """The file leaves the folder and is never heard of again."""
        self._fates.append(_LOST)

    def work(self, *, at: int) -> list[Payment]:
        """Take each waiting instruction, and answer with a pain.002 and, if paid, a camt.054."""
        known = len(self.payments)
        for path in sorted(self.outgoing.glob("[!.]*.xml")):
            payments = list(_read_instruction(path))
            path.unlink()
            for payment in payments:
                self._execute(payment, at)
        self._deliver()
        return self.payments[known:]

    def return_payment(self, payment_id: str, *, at: int, reason: str = "AC04") -> None:
        payment = next(p for p in self.payments if (p.id, p.state) == (payment_id, "paid"))
        payment.state = "returned"
        entry = self.book(
            payment.amount, payment.currency, at=at, party=payment.payee, reference=payment.id
        )
        entry.code, entry.return_reason = _RETURNED, reason
        self._notify(entry)

    def book(
        self,
        amount: int,
        currency: str,
        *,
        at: int,
        party: str = "",
        text: str = "",
        reference: str = "",
    ) -> Entry:
        """Any signed movement. It shows on the next statement."""
        if self.drops_references:
            text = reference = ""
        at = max(at, self._stated_until or at)  # a bank does not book into a stated day
        code = _RECEIVED if amount > 0 else _SENT
        entry = Entry(at, currency, amount, party, text, reference, code, f"E{len(self.entries)}")
        self.entries.append(entry)
        self._unstated.append(entry)
        return entry

    def receive_payouts(self, provider: StripeAccount | AdyenAccount, *, until: int) -> list[Entry]:
        """Credit, once, each of the provider's payouts that has arrived by then."""
        entries = []
        for key, at, amount, currency, party, text in _payouts_of(provider):
            if at <= until and key not in self._credited:
                self._credited.add(key)
                entries.append(self.book(amount, currency, at=at, party=party, text=text))
        return entries

    def write_statement(self, *, at: int, since: int | None = None) -> None:
        """One camt.053, with each currency's entries from the last statement, or `since`, on."""
        due = sorted((e for e in self._unstated if e.at <= at), key=lambda entry: entry.at)
        self._unstated = [entry for entry in self._unstated if entry.at > at]
        start = self._stated_until or since or (due[0].at if due else at)
        currencies = sorted({*self._stated, *(entry.currency for entry in due)})
        statements = [self._statement(currency, due, start, at) for currency in currencies]
        self._stated_until = at
        if statements:
            self._send("camt.053.001.08", "BkToCstmrStmt", at, *statements)

    def _execute(self, payment: Payment, at: int) -> None:
        if self.detects_duplicates and any(p.id == payment.id for p in self.payments):
            self._answer(payment, "DU01", at)
            return
        fate = self._fates.popleft() if self._fates else ""
        if fate == _LOST:
            return
        self.payments.append(payment)
        self._answer(payment, fate, at)
        if fate not in ("", "DU01"):
            payment.state = "rejected"
            return
        self._notify(
            self.book(
                -payment.amount, payment.currency, at=at, party=payment.payee, reference=payment.id
            )
        )

    def _answer(self, payment: Payment, refusal: str, at: int) -> None:
        why = [E.StsRsnInf(E.Rsn(E.Cd(refusal)))] if refusal else []
        group = E.OrgnlGrpInfAndSts(
            E.OrgnlMsgId(payment.message_id), E.OrgnlMsgNmId("pain.001.001.09")
        )
        parts = [group]
        if refusal == "DU01":
            group.extend([E.GrpSts("RJCT"), *why])
        else:
            group.append(E.GrpSts("ACTC"))
            status = E.TxSts("RJCT" if refusal else "ACSP")
            about = E.TxInfAndSts(E.OrgnlEndToEndId(payment.id), status, *why)
            parts.append(E.OrgnlPmtInfAndSts(E.OrgnlPmtInfId(payment.batch_id), about))
        self._send("pain.002.001.10", "CstmrPmtStsRpt", at, *parts)

    def _notify(self, entry: Entry) -> None:
        notice = E.Ntfctn(
            E.Id(f"N-{entry.bank_reference}"), self._account(entry.currency), _entry(entry)
        )
        self._send("camt.054.001.08", "BkToCstmrDbtCdtNtfctn", entry.at, notice)

    def _statement(self, currency: str, due: list[Entry], start: int, end: int) -> etree._Element:
        opening = self._stated[currency]
        self._stated[currency] += _net(due, currency)
        self._sequences[currency] += 1
        return E.Stmt(
            E.Id(f"{currency}-{self._sequences[currency]}"),
            E.ElctrncSeqNb(str(self._sequences[currency])),
            E.FrToDt(E.FrDtTm(_instant(start)), E.ToDtTm(_instant(end))),
            self._account(currency),
            _balance("OPBD", opening, currency, start),
            _balance("CLBD", self._stated[currency], currency, end),
            *(_entry(entry) for entry in due if entry.currency == currency),
        )

    def _account(self, currency: str) -> etree._Element:
        return E.Acct(E.Id(E.IBAN(self.iban)), E.Ccy(currency))

    def _send(self, kind: str, root: str, at: int, *parts: etree._Element) -> None:
        self._messages += 1
        header = E.GrpHdr(E.MsgId(f"M{self._messages}"), E.CreDtTm(_instant(at)))
        document = E.Document(
            E(root, header, *parts), xmlns=f"urn:iso:std:iso:20022:tech:xsd:{kind}"
        )
        content = etree.tostring(
            document, encoding="UTF-8", xml_declaration=True, pretty_print=True
        )
        self._withheld.append((f"{self._messages:06}-{kind[:8]}.xml", content))
        self._deliver()

    def _deliver(self) -> None:
        while self._withheld and not self.silent:
            name, content = self._withheld.pop(0)
            draft = self.incoming / f".{name}"
            draft.write_bytes(content)
            draft.rename(self.incoming / name)


def _entry(entry: Entry) -> etree._Element:
    is_incoming = entry.code == _RECEIVED
    party = E("Dbtr" if is_incoming else "Cdtr", E.Pty(E.Nm(entry.party)))
    details = E.TxDtls(
        E.Refs(E.EndToEndId(entry.reference or "NOTPROVIDED")),
        *_signed(entry.amount, entry.currency),
        *([E.RltdPties(party)] if entry.party else []),
        *([E.RmtInf(E.Ustrd(entry.text))] if entry.text else []),
        *([E.RtrInf(E.Rsn(E.Cd(entry.return_reason)))] if entry.return_reason else []),
    )
    family, subfamily = entry.code
    return E.Ntry(
        *_signed(entry.amount, entry.currency),
        E.Sts(E.Cd("BOOK")),
        E.BookgDt(E.Dt(stamp(entry.at)[:10])),
        E.ValDt(E.Dt(stamp(entry.at)[:10])),
        E.AcctSvcrRef(entry.bank_reference),
        E.BkTxCd(E.Domn(E.Cd("PMNT"), E.Fmly(E.Cd(family), E.SubFmlyCd(subfamily)))),
        E.NtryDtls(details),
    )


def _read_instruction(path: Path) -> Iterator[Payment]:
    document = etree.fromstring(path.read_bytes())

    def text(within: etree._Element, steps: str) -> str:
        return within.findtext(".//{*}" + steps.replace("/", "/{*}")) or ""

    for batch in document.iterfind(".//{*}PmtInf"):
        for payment in batch.iterfind("{*}CdtTrfTxInf"):
            currency = next(payment.iter("{*}InstdAmt")).attrib["Ccy"]
            yield Payment(
                text(payment, "EndToEndId"),
                text(document, "MsgId"),
                text(batch, "PmtInfId"),
                currency,
                int(Decimal(text(payment, "InstdAmt")).scaleb(exponent(currency))),
                text(payment, "Cdtr/Nm"),
                text(payment, "CdtrAcct/Id/IBAN") or text(payment, "CdtrAcct/Id/Othr/Id"),
            )


def _payouts_of(
    provider: StripeAccount | AdyenAccount,
) -> Iterator[tuple[str, int, int, str, str, str]]:
    """Stripe's carry only a descriptor, so that they can be matched by nothing but their amount."""
    if isinstance(provider, StripeAccount):
        for paid in provider.payouts:
            if paid.status != "failed":
                yield paid.id, paid.arrival_date, paid.amount, paid.currency, "Stripe", "STRIPE"
        return
    for batch in provider.batches:
        arrival = business_days_after(batch.at, 1)
        for line in batch.lines:
            if line.type == "MerchantPayout":
                yield line.reference, arrival, -line.net, line.currency, "Adyen", line.reference


def _net(entries: list[Entry], currency: str) -> int:
    return sum(entry.amount for entry in entries if entry.currency == currency)


def _signed(amount: int, currency: str) -> tuple[etree._Element, etree._Element]:
    mark = E.CdtDbtInd("DBIT" if amount < 0 else "CRDT")
    return E.Amt(major(abs(amount), currency), Ccy=currency), mark


def _balance(kind: str, amount: int, currency: str, at: int) -> etree._Element:
    day = E.Dt(E.Dt(stamp(at)[:10]))
    return E.Bal(E.Tp(E.CdOrPrtry(E.Cd(kind))), *_signed(amount, currency), day)


def _instant(at: int) -> str:
    return f"{stamp(at).replace(' ', 'T')}Z"
