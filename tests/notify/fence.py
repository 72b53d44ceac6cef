"""Keeps a process from all but the stand-ins, so that a redirection that breaks rings no real pager."""

import socket

STAND_INS = ("127.0.0.1", b"127.0.0.1")


def enclose(replace=setattr):
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def checked(host):
        if host not in STAND_INS:
            raise PermissionError(f"a test may not reach {host!r}")
        return host

    def checked_connect(self, address):
        if self.family != socket.AF_UNIX:
            checked(address[0])
        connect(self, address)

    replace(socket, "getaddrinfo", lambda host, *rest, **options: look_up(checked(host), *rest, **options))
    replace(socket.socket, "connect", checked_connect)
