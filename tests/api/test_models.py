import numpy as np

from tests.service import create, listed, ok, post, service_client, traffic

MODELS = "/v1/networks/net/models"


def test_versions_are_listed_with_what_changed(client):
    table = traffic(22)
    table.values[170:, 2] *= 1.5
    table.values[:300, 5] = np.nan
    create(client)
    verdicts = post(client, table)

    models = listed(client, "models", limit=4)

    assert [model["version"] for model in models] == list(range(1, verdicts[-1]["model_version"] + 1))
    assert [model["active"] for model in models] == [False] * (len(models) - 1) + [True]
    assert (models[0]["trained_at"], models[0]["changes"]) == ("2024-01-02T00:00:00Z", None)
    changes = [model["changes"] for model in models[1:]]
    assert ["f"] in [each["links_added"] for each in changes]
    shifts = [
        shift for each in changes for shift in each["level_shifts"] if shift["after"] > 1.15 * shift["before"]
    ]
    assert {shift["link"] for shift in shifts} == {"c"}


def test_retrain_now_makes_a_version_and_keeps_the_schedule(client):
    table = traffic(15)
    create(client)
    assert client.post(f"{MODELS}/retrain").status_code == 409
    before = post(client, table, slice(200))[-1]["model_version"]

    model = ok(client.post(f"{MODELS}/retrain"))

    assert (model["version"], model["active"]) == (before + 1, True)
    versions = [verdict["model_version"] for verdict in post(client, table, slice(200, None))]
    assert versions == [before + 1] * 136 + [before + 2] * 24


def test_a_rollback_pins_its_model_across_restarts_until_released(database_url):
    table = traffic(30)
    with service_client(database_url) as client:
        create(client)
        newest = post(client, table, slice(350))[-1]["model_version"]
        assert client.post(f"{MODELS}/99/rollback").status_code == 404
        assert ok(client.post(f"{MODELS}/{newest - 1}/rollback"))["pinned"]

    with service_client(database_url) as client:
        assert {each["model_version"] for each in post(client, table, slice(350, 600))} == {newest - 1}
        assert client.post(f"{MODELS}/retrain").status_code == 409
        ok(client.post(f"{MODELS}/release"))
        assert post(client, table, [600])[0]["model_version"] == newest + 1
