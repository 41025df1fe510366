"""A delivery's identity, its retries, and the errors that end it."""

from hashlib import sha256

from domain.delivery import DeliveryError, Reason, backoff_seconds, identity_of
from domain.errors import BadInputError
from tests.domain.given import cases


def hashed(data):
    return f"sha256-{sha256(data).hexdigest()}"


@cases(
    {
        "a plain name": ("evt_1.a:b-c", "evt_1.a:b-c"),
        "the longest": ("n" * 170, "n" * 170),
        "a longer one": ("n" * 171, hashed(b"n" * 171)),
        "one with half a character": ("a \ud800", hashed(b"a ?")),
        "none": (None, hashed(b"body")),
    }
)
def test_an_identity_fits_a_workflow_id(name, identity):
    assert identity_of(name, b"body") == identity


def test_the_wait_is_a_share_of_a_ceiling_that_doubles_up_to_a_cap():
    waits = [backoff_seconds(attempt, 6, 60, 0.5) for attempt in (1, 2, 3, 4, 5, 10**6)]
    assert waits == [3, 6, 12, 24, 30, 30]


def test_errors_keep_what_a_person_and_a_program_need():
    dead = DeliveryError(Reason.UNREADABLE, "not JSON", "charge.updated")
    assert (str(dead), dead.detail, dead.reason) == ("not JSON", "not JSON", "unreadable")
    assert (dead.event_type, dead.payment_ref) == ("charge.updated", None)
    bad = BadInputError("too much", field="amount", code="overdrawn")
    assert (str(bad), bad.field, bad.code) == ("too much", "amount", "overdrawn")
