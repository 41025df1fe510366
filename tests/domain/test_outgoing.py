"""What an endpoint may be, and what a reply means. Nothing here opens a connection."""

import json
from ipaddress import ip_network

from domain.outgoing import Reply, check_event_types, check_url, may_connect, message_body, read_id
from tests.domain.given import MONDAY, cases, refusal, utc

NOT_PUBLIC = """
    127.0.0.1 127.255.0.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.10.10
    100.64.0.1 192.0.0.100 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%lo fc00::1 fd12::1 fec0::1 ff0e::1 2001:db8::1 2001::1 ::10.0.0.1
    ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:a9fe:a0a 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::
"""
PUBLIC = "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808"


def test_only_public_addresses_pass():
    assert [each for each in NOT_PUBLIC.split() if may_connect(each, [])] == []
    assert [each for each in PUBLIC.split() if not may_connect(each, [])] == []


def test_an_allowed_network_opens_only_itself():
    allowed = [ip_network("10.1.0.0/16")]
    passing = [each for each in NOT_PUBLIC.split() if may_connect(each, allowed)]
    assert passing == ["10.1.2.3"]
    assert may_connect("::ffff:10.1.2.3", allowed)


BAD_URLS = [
    "",
    "shop.example/hook",
    "ftp://shop.example",
    "https://",
    "https://shop.example:99999",
    "https://shop.example:0",
    "https://[::1",
    "https://shop..example",
    "https://shop.example/a b",
    "https://shop.example/\0",
    "https://shop.example\\.other.example",
    "https://shop.example/".ljust(2001, "a"),
]


def test_a_bad_url_is_refused():
    expected = "[url] the url must be an http(s) address of at most 2000 ASCII characters"
    assert [url for url in BAD_URLS if refusal(check_url, url) != expected] == []


def test_a_url_may_hold_no_password():
    expected = "[url] the url may not hold a user name or password"
    assert refusal(check_url, "https://user:word@shop.example") == expected


def test_a_sound_url_is_accepted():
    for url in ("http://shop.example:1/a@b?c=D", "https://shop.example/".ljust(2000, "a")):
        assert refusal(check_url, url) is None


def test_a_bad_event_type_is_refused():
    for name in ("", "*", "payment", "payments.updated", "gate.hold", "x" * 51):
        expected = f"{name[:50]!r} is not an event type such as gate.held, or refund.* for all"
        assert refusal(check_event_types, ["gate.held", name]) == f"[events] {expected}"


def test_fifty_event_types_may_be_named():
    types = ["refund.*", "payout.updated"] * 25
    assert refusal(check_event_types, types) is None
    assert refusal(check_event_types, [*types, "gate.*"]) == "[events] name at most 50 event types"


def test_an_id_is_its_prefix_and_a_number():
    assert read_id("whe_41", "whe_", "id") == 41
    for text in ("41", "evt_41", "whe_" + "9" * 19, "x" * 41):
        expected = f"[id] {text[:40]!r} is not an id such as whe_1"
        assert refusal(read_id, text, "whe_", "id") == expected


@cases(
    {
        "taken": ([200, 204, 299], False, False, False),
        "refused": ([199, 301, 400, 500], True, False, False),
        "gone": ([410], True, True, False),
        "the server's fault": ([429, 502, 503, 504], True, False, True),
    }
)
def test_what_an_answer_means(statuses, is_error, gone, unavailable):
    for reply in map(Reply, statuses):
        assert reply.error == (f"the receiver answered {reply.status}" if is_error else None)
        assert (reply.gone, reply.unavailable) == (gone, unavailable)


def test_silence_rests_the_endpoint():
    reply = Reply(None, "timed out")
    assert (reply.error, reply.gone, reply.unavailable) == ("timed out", False, True)


def test_a_message():
    assert json.loads(message_body("evt_41", "gate.held", utc(MONDAY), "shop", '{"id": 7}')) == {
        "id": "evt_41",
        "type": "gate.held",
        "timestamp": "2030-01-07T00:00:00Z",
        "merchant": "shop",
        "data": {"id": 7},
    }
