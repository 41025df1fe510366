"""Which address a request came from."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from aiohttp import web

Networks = Sequence[IPv4Network | IPv6Network]
_WITH_PORT = re.compile(r"([0-9.]+):[0-9]+|\[(.+)\](?::[0-9]+)?")  # as some proxies write it


def client_address(request: web.BaseRequest, proxies: Networks) -> IPv4Address | IPv6Address | None:
    """Each proxy adds its own client to X-Forwarded-For, and earlier entries may be forged.

    So this walks back from the socket's peer, and stops at the first hop that is no trusted proxy.
    """
    address = _parsed(request.remote or "")
    headers = request.headers.getall("X-Forwarded-For", ())
    hops = [hop for header in headers for hop in header.split(",")]
    while hops and is_within(address, proxies):
        address = _parsed(hops.pop().strip())
    return address


def is_within(address: IPv4Address | IPv6Address | None, networks: Networks) -> bool:
    return address is not None and any(address in network for network in networks)


def _parsed(text: str) -> IPv4Address | IPv6Address | None:
    with_port = _WITH_PORT.fullmatch(text)
    try:
        address = ip_address(with_port[1] or with_port[2] if with_port else text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
