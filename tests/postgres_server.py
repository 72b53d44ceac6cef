"""A real PostgreSQL on loopback, for the length of a test session."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support import free_port, program

# Debian keeps the server's programs off the PATH.
_SEARCH_PATH = os.pathsep.join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]])
# PostgreSQL refuses to run as root.
_USER = "postgres" if os.geteuid() == 0 else None


class Postgres:
    """Without `fsync` it is far quicker, and loses data only if the machine fails. Time nothing that way."""

    def __init__(self, fsync=False):
        self._fsync = fsync

    def __enter__(self):
        self._control = program("pg_ctl", _SEARCH_PATH)
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="linklens-postgres-"))
        if _USER:
            shutil.chown(self.folder, _USER)
        self._run("initdb", "--options=--username=test --auth=trust --encoding=UTF8 --no-sync")
        self.start()
        self.execute("CREATE DATABASE reused")
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("start", f"--options={options} -c fsync={self._fsync}", f"--log={self.folder / 'log'}")

    def stop(self):
        """Like a crash: the next start recovers from the write-ahead log."""
        self._run("stop", "--mode=immediate")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def emptied_database(self):
        """The same one each time, as making and deleting the files of a database takes long."""
        self.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'reused'")
        self.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public", "reused")
        return self._url("reused")

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self._url(database), autocommit=True) as connection:
            connection.execute(statement)

    def _url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def _run(self, *arguments):
        command = [self._control, *arguments, "--silent", f"--pgdata={self.folder / 'data'}"]
        subprocess.run(command, check=True, user=_USER, cwd=self.folder, stdout=subprocess.DEVNULL)
