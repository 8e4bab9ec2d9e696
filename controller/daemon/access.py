"""Who may use the server: the token, and the names that it answers to."""

import ipaddress
import os
import re
import secrets
import socket
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from controller.files.outputs import home, writing
from firmware_bridge.errors import InputError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_TOKEN = re.compile(rb"[\w-]{32,200}")


@dataclass(frozen=True)
class Access:
    token: str = field(repr=False)
    names: frozenset[str]
    private: bool  # only this machine can connect, so reading needs no token

    def knows(self, host_header: str, own_address: str) -> bool:
        """Without this check any web page could read the instrument, by pointing a name of its own at this address."""
        match = _HOST.fullmatch(host_header.lower())
        return match is not None and (match[1] or match[2]) in {*self.names, own_address}

    def admits(self, authorization: str) -> bool:
        scheme, _, offered = authorization.partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(offered.strip().encode(), self.token.encode())


def access_for(address: str, names: Sequence[str] = ()) -> Access:
    """For a server bound to `address`. Further `names` mean a network or a proxy, and so a token for everything."""
    for name in names:
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise InputError(f"--allow-host {name}: give a bare name such as nmr.lab.example, with no port or wildcard")
    known = {"localhost", "127.0.0.1", "::1", address, *names}
    if not (loopback := ipaddress.ip_address(address).is_loopback):
        known |= {socket.gethostname(), local_name()}
    return Access(load_token(), frozenset(map(str.lower, known)), private=loopback and not names)


def local_name() -> str:
    """What multicast DNS calls this machine."""
    return f"{socket.gethostname().partition('.')[0]}.local"


def load_token() -> str:
    """This user's token, which is made the first time."""
    path = home() / "token"
    with writing(path):
        if not path.exists():
            # Linked into place whole, so that two first starts agree, and a crash leaves no empty token.
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as scratch, suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=scratch, flush=True)
                os.fsync(scratch.fileno())
                os.link(scratch.name, path)
        mode, token = path.stat().st_mode, path.read_bytes().strip()
    if mode & 0o077:
        raise InputError(f"{path}: other users can open it. Delete it to have a new token made, or chmod it to 600")
    if not _TOKEN.fullmatch(token):
        raise InputError(f"{path}: a token is 32 to 200 letters, digits, - and _. Delete it to have a new one made")
    return token.decode()
