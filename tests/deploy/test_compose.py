"""What can be checked of the containers without Docker: the compose file, and the steps that it runs."""

import json
import os
import re
import shlex
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from linklens.store import tokens
from linklens.store.database import Database
from tests.deploy.stack import DEPLOY
from tests.service import LINKLENS
from tests.support import ROOT, program, run

BASE = {"setup", "linklens", "prometheus", "alertmanager", "grafana"}
PROFILES = {
    "demo": {"demo", "demo-history"},
    "postgres": {"postgres-password", "postgres", "postgres-move", "replica-2", "replica-3"},
}


def services(*profiles):
    compose = program(
        "docker-compose", os.pathsep.join([str(ROOT / ".venv-compose/bin"), os.environ["PATH"]])
    )
    options = [f"--profile={profile}" for profile in profiles]
    return json.loads(run(compose, *options, "config", "--format=json", cwd=ROOT))["services"]


@pytest.mark.parametrize("profiles", [(), ("demo",), ("postgres",), ("demo", "postgres")])
def test_every_profile_is_valid(profiles):
    assert services(*profiles).keys() == BASE.union(*(PROFILES[profile] for profile in profiles))


def test_images_are_pinned_ports_are_on_loopback_and_no_password_is_written_down():
    for name, service in services(*PROFILES).items():
        assert "build" in service or re.search(r":v?\d+\.\d+", service["image"]), name
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}, name
        secrets = [key for key in service.get("environment", {}) if re.search("PASS|TOKEN|SECRET", key)]
        assert all(key.endswith("FILE") for key in secrets), name
        for mount in service["volumes"]:
            assert mount["type"] == "volume" or (mount["read_only"] and Path(mount["source"]).exists()), name


def test_each_secret_is_mounted_only_by_its_maker_and_its_reader():
    users = {}
    for name, service in services(*PROFILES).items():
        for mount in service["volumes"]:
            users.setdefault(mount["source"], {})[name] = "read" if mount.get("read_only") else "write"
    assert users["grafana-secrets"] == {"setup": "write", "grafana": "read"}
    assert users["prometheus-secrets"] == {"setup": "write", "prometheus": "read"}
    assert users["postgres-secrets"] == {"postgres-password": "write", "postgres": "read"}
    assert (
        users["data"].keys().isdisjoint({"prometheus", "alertmanager", "grafana", "postgres", "demo-history"})
    )


@pytest.fixture
def step(tmp_path):
    """Runs the image's scripts, with the image's folders beneath `tmp_path`."""
    for folder in ("bin", "data", "secrets/grafana", "secrets/postgres", "secrets/prometheus"):
        (tmp_path / folder).mkdir(parents=True)

    def moved(text):
        return re.sub(r"/(data|secrets)/", lambda folder: f"{tmp_path}{folder[0]}", text)

    for script in (DEPLOY / "docker").iterdir():
        copy = tmp_path / "bin" / script.name
        copy.write_text(moved(script.read_text()).replace("/opt/linklens/bin/linklens", shlex.join(LINKLENS)))
        copy.chmod(0o755)
    environment = os.environ | dict(
        re.findall(r"(LINKLENS_\w+)=(\S+)", moved((ROOT / "Dockerfile").read_text()))
    )
    environment |= {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "PGPASSFILE": moved("/data/pgpass")}
    return lambda *arguments: subprocess.run(
        ["linklens-step", *arguments], env=environment, capture_output=True, text=True, check=False
    )


def test_secrets_are_made_once_and_survive_the_move_to_postgresql(step, tmp_path, postgres):
    modes = {
        "data/admin-token": 0o600,
        "data/pgpass": 0o600,
        "secrets/grafana/password": 0o640,
        "secrets/postgres/password": 0o640,
        "secrets/prometheus/token": 0o640,
    }
    assert [step("setup").stderr, step("postgres-password").stderr] == ["", ""]
    secrets = {name: (tmp_path / name).read_text() for name in modes}
    assert {name: stat.S_IMODE((tmp_path / name).stat().st_mode) for name in modes} == modes
    assert len(set(secrets.values())) == len(secrets)
    assert min(map(len, secrets.values())) >= 32

    url = postgres.new_database()
    with closing(Database(str(tmp_path / "data/linklens.db"))):
        refused = step("postgres-move", url)
    assert refused.returncode == 1
    assert "stays on SQLite" in refused.stderr

    for arguments in (["postgres-password"], ["postgres-move", url], ["postgres-move", url]):
        assert step(*arguments).returncode == 0
    # From here on, a command that still used SQLite would find no tokens and fail.
    (tmp_path / "data/linklens.db").unlink()
    assert step("setup").returncode == 0
    assert {name: (tmp_path / name).read_text() for name in modes} == secrets
    with closing(Database(url)) as database:
        scopes = {digest: grant.scope for digest, grant in tokens.grants_by_digest(database).items()}
    assert scopes == {
        tokens.digest(secrets["data/admin-token"]): "admin",
        tokens.digest(secrets["secrets/prometheus/token"]): "read",
    }
