"""Which addresses, urls and event types are accepted. Nothing here opens a connection."""

from ipaddress import ip_network

import pytest

from domain.errors import BadInputError
from domain.outgoing import check_event_types, check_url, may_connect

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


@pytest.mark.parametrize(
    "url",
    [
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
        "https://user:word@shop.example",
        "https://shop.example/" + "a" * 2000,
    ],
    ids=lambda url: url[:36],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(BadInputError, match="url"):
        check_url(url)


@pytest.mark.parametrize("name", ["", "*", "payment", "payments.updated", "gate.hold"])
def test_a_bad_event_type_is_refused(name):
    with pytest.raises(BadInputError, match="not an event type"):
        check_event_types(["gate.held", name])
