"""Requests made from the OpenAPI document. FUZZ_EXAMPLES=200 gives a long run."""

import asyncio
import os
from contextlib import ExitStack, closing

import numpy as np
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks
from sqlalchemy import select

from linklens.api import app
from linklens.store import reader, tables
from linklens.store.database import Database
from tests.forked_service import ForkedService
from tests.service import create, ok, post, service_client, traffic
from tests.workload import START, eventful

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
schemathesis.serializer.alias("application/x-protobuf", "application/octet-stream")


def without_housekeeping():
    """Then only requests change the database."""
    app.keep_house = lambda *_: asyncio.Event().wait()


@pytest.fixture
def services(sqlite_url, postgres):
    """On each database, a service with a trained network, and a way to see whether anything was written."""
    with ExitStack() as stack:
        found = []
        for url in (sqlite_url, postgres.new_database()):
            service = stack.enter_context(ForkedService(url, prepare=without_housekeeping))
            create(service.http)
            post(service.http, eventful(400, np.random.default_rng(0)))
            found.append((service, stack.enter_context(closing(Database(url)))))
        yield found


def revisions(database):
    return sorted(reader.fetch(database, select(tables.networks.c.name, tables.networks.c.revision)))


def operations(schema):
    """Deletions come last, so that the others find data."""
    found = [result.ok() for result in schema.get_all_operations()]
    return sorted(found, key=lambda operation: (operation.method == "delete", -len(operation.path)))


def test_no_request_gets_a_500_hangs_or_is_refused_after_a_change(services):
    checks.load_all_checks()
    conformance = checks.CHECKS.get_by_names(["not_a_server_error", "response_schema_conformance"])
    schema = schemathesis.openapi.from_dict(ok(services[0][0].http.get("/openapi.json")))
    statuses = set()

    with requests.Session() as session:
        session.trust_env = False
        for operation in operations(schema):
            cases = st.one_of(operation.as_strategy(mode) for mode in GenerationMode)

            @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
            @given(cases, st.integers(0, 3))
            def send(case, aim):
                # Left to chance, nearly every path would name something that does not exist.
                existing = {"name": "net", "time": START + 300 * 3600}
                for parameter in (case.path_parameters or {}) if aim < 3 else ():
                    case.path_parameters[parameter] = existing.get(parameter, 1 + aim)
                for service, database in services:
                    before = revisions(database)
                    response = case.call(service.url, session=session, timeout=60, allow_redirects=False)
                    assert "Traceback" not in service.log, service.log[-3000:]
                    case.validate_response(response, checks=conformance)
                    assert response.status_code < 400 or revisions(database) == before, response.text
                    statuses.add(response.status_code)

            send()

    assert {200, 204, 404, 422} <= statuses


def examples_of(operation):
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        named = [example["value"] for example in content.get("examples", {}).values()]
        for example in [
            *named,
            *content["schema"].get("examples", []),
            *filter(None, [content.get("example")]),
        ]:
            yield {"json": example} if media_type == "application/json" else {"content": example}


def test_the_documents_examples_work(sqlite_url):
    """Each on a network of its own, whose history ends before their times and has an incident."""
    history = traffic(2, ("CHINng:NYCMng", "CHINng:IPLSng", "c", "d", "e", "f"), 600, 1_088_640_000)
    history.values[280, 2] *= 3
    tried = 0
    with service_client(sqlite_url) as client:
        for path, methods in ok(client.get("/openapi.json"))["paths"].items():
            for method, operation in methods.items():
                for body in examples_of(operation):
                    tried += 1
                    create(client, f"net{tried}", window_seconds=600)
                    post(client, history, name=f"net{tried}")
                    url = path.format(name=f"net{tried}", incident=1, family=1)
                    assert client.request(method, url, **body).is_success, (method, path, body)

    assert tried >= 8
