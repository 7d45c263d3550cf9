"""A real, throwaway PostgreSQL server on a loopback port, as a context manager and as fixtures."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def find_binaries():
    """The folder with initdb and pg_ctl, or None."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in found), key=lambda path: float(path.parent.name), default=None)


def _unprivileged():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    """Tests leave fsync off, since no machine loses power in them. Benchmarks must turn it on."""

    password = "correct-horse-battery"

    def __init__(self, *, fsync=False):
        self._binaries = find_binaries()
        if self._binaries is None:
            raise FileNotFoundError("PostgreSQL's initdb is neither on PATH nor under /usr/lib/postgresql")
        self._fsync = fsync
        self._account = _unprivileged()
        self._numbers = itertools.count(1)
        self.running = False

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="whyflow-postgres-"))
        try:
            self._initialize()
            self.start()
        except BaseException:
            shutil.rmtree(self._folder)
            raise
        return self

    def __exit__(self, *error):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def _initialize(self):
        (self._folder / "password").write_text(self.password)
        if self._account:
            for path in (self._folder, self._folder / "password"):
                os.chown(path, self._account["user"], self._account["group"])
        self._run(
            "initdb",
            "-U",
            "whyflow",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        self.port = _free_port()
        with (self._folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\n"
                f"fsync = {'on' if self._fsync else 'off'}\nmax_connections = 200\n"
            )

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._account)
        if done.returncode:
            raise RuntimeError(f"{program} failed:\n{done.stdout}{done.stderr}{self.log()}")

    def log(self):
        path = self._folder / "log"
        return path.read_text() if path.exists() else ""

    def start(self):
        if not self.running:
            self._run("pg_ctl", "start", "--wait", "--log", "log")
            self.running = True

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash."""
        if self.running:
            self._run("pg_ctl", "stop", "--wait", "--mode", mode)
            self.running = False

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://whyflow:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql)

    def new_database(self, options=""):
        """The address of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)


@pytest.fixture(scope="session")
def postgres_server():
    if find_binaries() is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("PostgreSQL's server programs are not installed")
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database. The server is started again if an earlier test left it stopped."""
    postgres_server.start()
    url = postgres_server.new_database()
    yield url
    if postgres_server.running:
        postgres_server.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
