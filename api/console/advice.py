"""What to do next about each kind of finding. Settings are between backticks."""

from domain.findings.kinds import FindingKind as Kind

# What it means, and what to do.
ADVICE = {
    Kind.MISSING_LOCALLY: (
        "Only the provider knows this payment.",
        "Heal it. Then ask whoever runs Tallygate why the provider's webhook did not arrive.",
    ),
    Kind.DUPLICATE_REMOTE: (
        "The customer was charged twice for one intent or request.",
        "Refund the second charge. If it was ours, that is under way.",
    ),
    Kind.CURRENCY_MISMATCH: ("The sides name different currencies.", "Ask the provider."),
    Kind.MISSING_REMOTELY: (
        "Only we know this payment.",
        (
            "Ask whoever runs Tallygate whether key, files and webhooks are all of one account and "
            "mode. If they are, the webhook secret must be rotated."
        ),
    ),
    Kind.DUPLICATE_LOCAL: (
        "We booked it twice, as through two connections.",
        "Correct one booking, and ask whoever runs Tallygate to remove one webhook endpoint.",
    ),
    Kind.AMOUNT_MISMATCH: (
        "What was authorised, captured, refunded or disputed differs.",
        "Heal it if the provider is ahead. Otherwise ask the provider, then correct it.",
    ),
    Kind.STATUS_MISMATCH: (
        "One side lacks the capture or the void.",
        (
            "Heal it if the provider is ahead. On Adyen, ask whoever runs Tallygate to check the "
            "`capture` setting."
        ),
    ),
    Kind.UNSETTLED_PAST_SLA: (
        "It is overdue, and no settlement report has it.",
        "Import the missing report under Money, Files, or ask the provider.",
    ),
    Kind.FEE_GROSS_NET: (
        "Gross is not the capture, or gross less fees is not net.",
        "Ask the provider, and import its corrected report.",
    ),
    Kind.FEE_OVERCHARGE: (
        "The provider took more than `fee_schedule` allows. No payment is held for it.",
        "Download the month's overcharges under Money, Fees, and claim them. Then resolve it.",
    ),
    Kind.PARKED_STALE: (
        "An event still waits for an earlier one.",
        (
            "Heal it. If the payment is older than the books, ask whoever runs Tallygate to set "
            "`books_from`."
        ),
    ),
    Kind.DEAD_LETTERED: (
        "A delivery never took effect.",
        (
            "Ask whoever runs Tallygate to mend the cause, or to add the type to `ignore_events`. "
            "Then redrive it under Deliveries."
        ),
    ),
    Kind.CONSERVATION_BREACH: (
        "Money is in suspense.",
        "If it is the merchant's, correct what was authorised, or what is refundable.",
    ),
    Kind.MISSING_JOURNAL: (
        "The position is not what its entries add up to: someone has changed the database.",
        "Leave it open, and ask whoever runs Tallygate to verify and replay the ledger.",
    ),
    Kind.SPLIT_MISMATCH: (
        "What the provider booked to each party is not what was agreed.",
        "Compare them on the payment's page, put it right at the provider, then resolve this.",
    ),
    Kind.BANK_MISMATCH: (
        "A payout and the bank's record differ.",
        "Under Money, Bank, match the line by hand or mark it as unrelated. Or ask the bank.",
    ),
    Kind.CASH_UNEXPLAINED: (
        "On this day the ledger and the provider's own rows differ, and nothing is on its way.",
        "See Money, Proof of cash. Heal a payment that we lack, or import the report again.",
    ),
    Kind.UNCLASSIFIED_MONEY: (
        "The provider's report has rows of a type that we do not know.",
        "Say what they are under Money, Proof of cash.",
    ),
    Kind.ORDER_UNPAID: (
        "Your order is marked paid, and no money came for it.",
        "Open the order, and confirm a payment that fits. Otherwise collect it, or mend the order.",
    ),
    Kind.ORDER_MISSING: (
        "Money came, and none of your orders is for it.",
        "Match it to its order under Orders. Otherwise add the order, or refund the payment.",
    ),
    Kind.ORDER_PAID_TWICE: (
        "Two payments each paid the whole order.",
        "Refund this one at the provider. To refund it through our API, override its hold first.",
    ),
    Kind.ORDER_MISMATCH: (
        "Your order and its payments differ in amount, currency or status.",
        "Refund or collect the difference, or mend the order and send it again.",
    ),
    Kind.STUCK: (
        "A request or a payout has had no outcome for too long.",
        "See Deliveries, Unknown payments, or Money, Settlements.",
    ),
    Kind.SENDING_STOPPED: (
        "No money is sent: the database was restored, or a worker cannot write its witness.",
        "Resolving this changes nothing. Ask whoever runs Tallygate to see to it.",
    ),
    Kind.BALANCE_MISMATCH: (
        "The provider's balance is not ours.",
        "Mend the other findings first. Then have whoever runs Tallygate check `opening_balance`.",
    ),
    Kind.NEGATIVE_BALANCE: (
        "A merchant is overdrawn, or a refund was refused for that.",
        "Recover it, or raise the limit under Money, Merchants.",
    ),
    Kind.SOURCE_GAP: (
        "A batch or period is missing, or a payout's rows do not add up to it.",
        "Import what is missing, under Money, Files.",
    ),
    Kind.PARTIAL_STATE_DIVERGENCE: (
        "The net is the same, from other captures and refunds.",
        "Usually nothing.",
    ),
    Kind.UNKNOWN_REMOTE_ROW: (
        "A refund or dispute row is of no known payment.",
        "Ask whoever runs Tallygate to set `books_from`, or to load history from an earlier day.",
    ),
    Kind.UNKNOWN_EVENT_TYPE: (
        "The provider sends events of a new type. They name no payment or payout, and are kept.",
        "Resolve this, or ask whoever runs Tallygate to add the type to `ignore_events`.",
    ),
    Kind.MERCHANT_ELSEWHERE: (
        "It names a merchant that lives in another cell, so it was not booked to that merchant.",
        "Send its payments through a connection of its own cell, and put this one right by hand.",
    ),
    Kind.SELLER_UNREADABLE: (
        "Stripe no longer lets us read this seller's account. Other sellers are not affected.",
        "Have it connect again, or give the key access to it. If it has left, resolve this.",
    ),
    Kind.IN_FLIGHT: ("It differs, but is within its grace.", "Nothing."),
}
