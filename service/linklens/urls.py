"""What holds for every URL that a user gives: how it may be shown, and which proxy leads to it."""

import ipaddress
import re
import urllib.request
from contextlib import suppress

import httpx

# A proxy would look for these on its own machine.
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


def without_secrets(url: str) -> str:
    """Drops the user, password, query and fragment. A password is often pasted with its `@`, `/` or `#`."""
    # An `@` in a parameter's value could end a password too, so neither side of it is safe to show.
    url = re.sub(r"(?<=//)[^?]*\?[^@]*=.*@.*", "…", url, count=1)
    return re.sub(r"[?#].*", "", re.sub(r"(?<=//).*@", "", url, count=1))


def proxy_for(url: httpx.URL) -> str | None:
    """For an httpx transport. A client's own reading of `no_proxy` fails on IPv6, and ignores ranges."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_direct(url.host, url.port or (443 if url.scheme == "https" else 80)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def is_direct(host: str, port: int | None) -> bool:
    """Whether the host is this machine, or in `no_proxy`."""
    listed = re.findall(r"[^,\s]+", urllib.request.getproxies().get("no", "").lower())
    return any(_covers(entry, host.lower().strip("[]"), port) for entry in (*_LOOPBACK, *listed))


def _covers(entry: str, host: str, port: int | None) -> bool:
    entry = entry.rpartition("://")[2]
    with_port = re.fullmatch(r"(\[.*]|[^:]*):(\d+)", entry)
    if with_port and port not in (None, int(with_port[2])):
        return False
    place = re.sub(r"[][]", "", with_port[1] if with_port else entry)
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(place, strict=False)
    return place == "*" or f".{host}".endswith(f".{place.lstrip('*.')}")
