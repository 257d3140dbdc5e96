"""The links that open the page, and their QR codes."""

import io
import ipaddress
import socket
from dataclasses import dataclass

import psutil
import segno

_VIRTUAL_INTERFACES = ("docker", "br-", "veth", "virbr", "l4tbr")


@dataclass(frozen=True)
class Links:
    here: str
    """For a browser on this machine."""
    elsewhere: list[str]
    """For other devices, the likeliest first. There are none on loopback."""

    @classmethod
    def of(cls, address: str, port: int, token: str) -> "Links":
        """`address` is the one that the server is bound to."""
        bound = ipaddress.ip_address(address)

        def link(host: str) -> str:
            return f"http://{f'[{host}]' if ':' in host else host}:{port}/{token}/"

        if not bound.is_unspecified:
            return cls(link(address), [] if bound.is_loopback else [link(address)])
        if bound.version == 6:
            return cls(link("::1"), list(map(link, _addresses(socket.AF_INET6))))
        return cls(link("127.0.0.1"), list(map(link, _addresses(socket.AF_INET))))


def invitation(links: Links) -> str:
    """What the node prints as it starts."""
    opening = f"Open the page at {links.here}"
    if not links.elsewhere:
        return (
            f"{opening}\nOnly this machine can reach it. For a phone, and its QR code, listen on "
            "0.0.0.0: that is the node's host, or web_host in a launch file."
        )
    segno.make_qr(links.elsewhere[0]).terminal(code := io.StringIO(), compact=True, border=2)
    return "\n".join(
        [
            opening,
            f"On a phone, scan this, or open {' or '.join(links.elsewhere)}",
            code.getvalue().rstrip("\n"),
            "Whoever has the link can see the camera, and teach the robot.",
        ]
    )


def qr_picture(link: str) -> str:
    """As an address that an img element can show."""
    return segno.make_qr(link).png_data_uri(scale=6)


def _addresses(family: socket.AddressFamily) -> list[str]:
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    interfaces = sorted(up, key=lambda name: name.startswith(_VIRTUAL_INTERFACES))
    by_interface = psutil.net_if_addrs()
    found = [e.address for n in interfaces for e in by_interface.get(n, ()) if e.family == family]
    addresses = map(ipaddress.ip_address, found)
    return [str(each) for each in addresses if not (each.is_loopback or each.is_link_local)]
