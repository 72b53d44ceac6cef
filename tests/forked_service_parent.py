"""What the parent of every `ForkedService` loads, once."""

import gc
import importlib

from linklens.api.warm_up import warm_up

for module in (
    "alembic.command",
    "linklens.api.server",
    "linklens.cli.main",
    "sqlalchemy.dialects.postgresql.psycopg",
    "psycopg",
    "tests.crashes",
):
    importlib.import_module(module)
warm_up()
# A collection in a fork would copy every page that it walks.
gc.freeze()
