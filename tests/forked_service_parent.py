"""What the parent of every `ForkedService` loads, once."""

import gc
import importlib

from linklens.detect import detector
from linklens.ingest.counters import assembler

for module in (
    "alembic.command",
    "linklens.api.server",
    "linklens.cli.main",
    "sqlalchemy.dialects.postgresql.psycopg",
    "psycopg",
    "tests.crashes",
):
    importlib.import_module(module)
detector.warm_up()
assembler.warm_up()
# A collection in a fork would copy every page that it walks.
gc.freeze()
