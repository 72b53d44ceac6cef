import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.incident_traffic import still_client
from tests.postgres_server import Postgres
from tests.service import service_client

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# As in the command. At the usual pace, each worker would keep walking all that the tests have imported.
gc.set_threshold(50_000)

# A developer's own service and token must stay out of the tests' reach.
for variable in [name for name in os.environ if name.startswith("LINKLENS_")]:
    del os.environ[variable]


def pytest_collection_modifyitems(items):
    """A worker takes a group at a time. Each file is one, but those of the console share their browsers."""
    with_firefox = {item.path for item in items if "any_page" in item.fixturenames}
    for item in items:
        group = item.nodeid.partition("::")[0]
        if item.path.parent.name == "console":
            group = "firefox" if item.path in with_firefox else "chromium"
        item.add_marker(pytest.mark.xdist_group(group))
    # At the end, a long group would leave one worker running alone.
    items.sort(
        key=lambda item: {"console", "test_docs.py", "test_install.py"}.isdisjoint(item.path.parts[-2:])
    )


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'linklens.db'}"


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, sqlite_url):
    """An empty database of each kind."""
    return sqlite_url if request.param == "sqlite" else request.getfixturevalue("postgres").emptied_database()


@pytest.fixture
def lite(sqlite_url):
    """For what does not depend on the database. Its clock stands still."""
    with still_client(sqlite_url) as opened:
        yield opened


@pytest.fixture
def client(database_url):
    with service_client(database_url) as opened:
        yield opened
