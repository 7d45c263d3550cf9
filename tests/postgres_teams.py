"""PostgreSQL as teams have it: a primary with a synchronous standby, and PgBouncer in front of a server."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.postgres_server import PostgresServer, _free_port, _unprivileged
from tests.waiting import until


def ask(url, sql):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(sql).fetchall()


class Standby(PostgresServer):
    def __init__(self, primary, port):
        super().__init__(fsync=primary._fsync)
        self._primary, self.port = primary, port

    def _initialize(self):
        if self._account:
            os.chown(self._folder, self._account["user"], self._account["group"])
        self._run("pg_basebackup", "--dbname", self._primary.url(), "-R", "--checkpoint=fast", "--no-sync")
        with (self._folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"port = {self.port}\nwal_retrieve_retry_interval = 100ms\n")

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")


class Pair:
    """Two servers behind one address that names both. It has the methods of a server."""

    def __init__(self, *, fsync=False):
        self.primary = PostgresServer(fsync=fsync)
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with self._stack as stack:
            stack.enter_context(self.primary)
            self.add_standby(_free_port())
            # The standby comes first, so that a client which took any server would be found out.
            self._ports = self.standby.port, self.primary.port
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    def add_standby(self, port):
        self.standby = self._stack.enter_context(Standby(self.primary, port))
        self.primary.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.primary.execute("SELECT pg_reload_conf()")
        until(lambda: ask(self.primary.url(), "SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        # Once this has returned, the standby also has what was committed while there was none.
        self.primary.execute("SELECT pg_logical_emit_message(true, 'caught up', '')")

    def new_database(self):
        name = self.primary.new_database().rpartition("/")[2]
        servers = ",".join(f"127.0.0.1:{port}" for port in self._ports)
        return f"postgresql://whyflow:{self.primary.password}@{servers}/{name}"

    def restart(self, mode):
        self.primary.restart(mode)

    def fail_over(self):
        """The primary crashes and the standby is promoted. Returns the port that is free now."""
        self.primary.stop("immediate")
        self.standby.start()
        self.standby.execute("ALTER SYSTEM RESET synchronous_standby_names")
        self.standby.execute("SELECT pg_reload_conf()")
        self.standby.promote()
        port, self.primary = self.primary.port, self.standby
        return port


def find_pgbouncer():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@contextlib.contextmanager
def pgbouncer(server, url, **settings):
    """The address of a database of that server, through a pooler."""
    port, account = _free_port(), _unprivileged()
    with tempfile.TemporaryDirectory(prefix="whyflow-pooler-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"whyflow" "{server.password}"\n')
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "plain", "auth_file": folder / "users"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={server.port}", "[pgbouncer]"]
        (folder / "ini").write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in settings.items()), ""]))
        with subprocess.Popen([find_pgbouncer(), "-q", folder / "ini"], **account) as process:
            try:
                until(lambda: _listens(port))
                yield url.replace(f":{server.port}/", f":{port}/")
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
