import re
from contextlib import closing

import pytest

from linklens.store import tokens
from linklens.store.database import Database
from tests.service import service_client


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    """A client without a token, of a service that needs one."""
    path = str(tmp_path_factory.mktemp("console") / "linklens.db")
    with closing(Database(path)) as database:
        tokens.add(database, tokens.Grant("someone", "admin"), tokens.new_secret())
    with service_client(path) as client:
        yield client


@pytest.mark.parametrize("path", ["/", "/console/index.html"])
def test_the_page_needs_no_token_and_has_a_strict_policy(stranger, path):
    response = stranger.get(path)
    policy = response.headers["content-security-policy"].split("; ")
    assert response.headers["content-type"].startswith("text/html")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy)
    assert not any("unsafe" in rule for rule in policy)
    assert stranger.get("/v1/networks/net/charts/timeline").status_code == 401


def test_modules_are_revalidated(stranger):
    first = stranger.get("/console/main.js")
    assert first.headers["cache-control"] == "no-cache"
    assert (
        stranger.get("/console/main.js", headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    )


def test_plotly_is_compressed_and_cached_under_its_version(stranger):
    version = re.search(r'"plotlyVersion": "(.+?)"', stranger.get("/console/facts.js").text)[1]
    zipped = stranger.get(f"/console/plotly-{version}.js")
    plain = stranger.get(f"/console/plotly-{version}.js", headers={"Accept-Encoding": "identity"})
    assert "plotly.js" in plain.text[:100]
    assert zipped.content == plain.content
    assert zipped.num_bytes_downloaded < plain.num_bytes_downloaded / 2
    assert "immutable" in zipped.headers["cache-control"]
    assert stranger.get("/console/plotly-0.1.js").status_code == 404


@pytest.mark.parametrize("path", ["nothing.js", "pages", "%2e%2e/app.py", "..%2fapp.py", "%00", "x" * 5000])
def test_nothing_but_its_files_is_served(stranger, path):
    assert stranger.get(f"/console/{path}").status_code == 404
