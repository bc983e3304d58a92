"""Throw-away PostgreSQL and MariaDB servers from Debian's packages, on loopback.

The fixtures `postgres` and `mariadb` give the URL of a new, empty database. Each server starts
when it is first needed and stops with the test session.
"""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import require

PASSWORD = "s3cret-Pa55"
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Server:
    dialect: str
    port: int
    first_database: str

    def url(self, database=None, user="relnb", password=PASSWORD):
        database = database or self.first_database
        return f"{self.dialect}://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"db{next(_numbers)}"
        execute(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)


def execute(url, *statements):
    """Run and commit each statement; return the rows of the last."""
    from relnb.sources.databases.engines import open_engine

    with open_engine(url).connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT", no_parameters=True)
        for statement in statements:
            result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def postgres_server(*settings):
    """`settings` are such as `fsync=off`; without any, the server has its defaults."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = require(found, "PostgreSQL")[-1].parent
    server = Server("postgresql", free_port(), "postgres")
    with _folder("postgres") as (folder, account):
        (folder / "password").write_text(PASSWORD)
        options = "-D data -U relnb --pwfile password -A password -E UTF8 --no-locale --no-sync"
        _run([programs / "initdb", *options.split()], folder, account)
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-k", folder]
        command += [f"--{setting}" for setting in (f"port={server.port}", *settings)]
        with _serving(server, command, folder, account, signal.SIGQUIT):
            yield server


@contextmanager
def mariadb_server():
    program = require(shutil.which("mariadbd", path=f"{os.defpath}:/usr/sbin"), "MariaDB")
    server = Server("mysql", free_port(), "mysql")
    with _folder("mysql") as (folder, account):
        options = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=32M"]
        _run(["mariadb-install-db", *options, "--skip-test-db"], folder, account)
        (folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO relnb@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        )
        options += [f"--port={server.port}", f"--socket={folder}/socket"]
        options += ["--bind-address=127.0.0.1", "--skip-name-resolve"]
        options += ["--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"]
        command = [program, *options, f"--init-file={folder}/init.sql"]
        with _serving(server, command, folder, account, signal.SIGKILL):
            yield server


@contextmanager
def _folder(user):
    """Neither server runs as root, so root hands the folder to the package's own account."""
    with tempfile.TemporaryDirectory(prefix=f"relnb-{user}-") as folder:
        account = {}
        if os.geteuid() == 0:
            entry = pwd.getpwnam(user)
            account = {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}
            os.chown(folder, entry.pw_uid, entry.pw_gid)
        yield Path(folder), account


def _run(command, folder, account):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, **account)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _serving(server, command, folder, account, stop_signal):
    from sqlalchemy.exc import OperationalError

    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, **account)
    try:
        deadline = time.monotonic() + 120
        while True:
            try:
                execute(server.url(), "SELECT 1")
                break
            except OperationalError:
                starting = process.poll() is None and time.monotonic() < deadline
                assert starting, (folder / "log").read_text()
                time.sleep(0.1)
        yield
    finally:
        process.send_signal(stop_signal)
        process.wait()


@pytest.fixture(scope="session")
def running_postgres():
    with postgres_server("fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def running_mariadb():
    with mariadb_server() as server:
        yield server


@pytest.fixture
def postgres(running_postgres):
    return running_postgres.new_database()


@pytest.fixture
def mariadb(running_mariadb):
    return running_mariadb.new_database()
