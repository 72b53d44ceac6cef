"""Access tokens. Only their digests are stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import Literal, get_args

from sqlalchemy import delete, insert, select

from linklens.store.database import Database
from linklens.store.reader import fetch
from linklens.store.tables import tokens

# Services rely on their copy of the tokens for this long, so that a request needs no query.
FRESH_SECONDS = 0.25
# Each scope includes those before it.
Scope = Literal["read", "write", "admin"]
_RANK = {scope: rank for rank, scope in enumerate(get_args(Scope))}


@dataclass(frozen=True, slots=True)
class Grant:
    name: str
    scope: Scope
    # None stands for all networks.
    network: str | None = None

    def includes(self, scope: Scope) -> bool:
        return _RANK[self.scope] >= _RANK[scope]


def new_secret() -> str:
    return f"llk_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    """A fast hash suffices, because 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()


def add(database: Database, grant: Grant, secret: str, replace: bool = False) -> None:
    with database.write() as connection:
        if replace:
            connection.execute(delete(tokens).where(tokens.c.name == grant.name))
        if connection.scalar(select(tokens.c.name).where(tokens.c.name == grant.name)) is not None:
            raise ValueError(f"a token named {grant.name!r} exists; revoke it or choose another name")
        row = {"name": grant.name, "scope": grant.scope, "network": grant.network}
        connection.execute(insert(tokens), row | {"digest": digest(secret), "created_at": int(time.time())})


def revoke(database: Database, name: str) -> None:
    with database.write() as connection:
        if not connection.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
            raise ValueError(f"there is no token named {name!r}")


def grants_by_digest(database: Database) -> dict[str, Grant]:
    rows = fetch(database, select(tokens).order_by(tokens.c.name))
    return {row.digest: Grant(row.name, row.scope, row.network) for row in rows}
