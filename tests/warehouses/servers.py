"""Postgres and MySQL, each in a scratch folder of its own and on loopback alone.

`make servers` installs them in `.venv/servers`, or in the folder that `TARELIFT_SERVERS` names.
"""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

PREFIX = Path(os.environ.get("TARELIFT_SERVERS", Path(__file__).parents[2] / ".venv/servers"))
HOST = "127.0.0.1"
# Every user's. The middle is the same however the rest is escaped, so a search for it finds any leak.
SECRET = "s3cr3tWord"
PASSWORD = f"p@/+ {SECRET}?#%"
DRIVERS = {"postgres": "psycopg", "mysql": "MySQLdb"}


@dataclass(frozen=True)
class Server:
    kind: str
    port: int

    def url(self, user="admin", password=PASSWORD):
        database = {"postgres": "postgres", "mysql": ""}[self.kind]
        return f"{self.kind}://{user}:{quote(password, safe='')}@{HOST}:{self.port}/{database}"

    def connect(self, user="admin"):
        database = {"dbname": "postgres"} if self.kind == "postgres" else {}
        return import_module(DRIVERS[self.kind]).connect(
            host=HOST, port=self.port, user=user, password=PASSWORD, autocommit=True, **database
        )

    def run(self, *statements, user="admin"):
        """The rows of the last."""
        with closing(self.connect(user)) as con, con.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def insert(self, table, rows):
        with closing(self.connect()) as con, con.cursor() as cursor:
            cursor.executemany(f"insert into {table} values ({', '.join(['%s'] * len(rows[0]))})", rows)

    def add_user(self, name):
        word = {"postgres": "password", "mysql": "identified by"}[self.kind]
        self.run(f"create user {name} {word} '{PASSWORD}'")


@contextmanager
def postgres():
    with TemporaryDirectory(prefix="tarelift-postgres-") as scratch:
        folder, programs, account = Path(scratch), PREFIX / "bin", {}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            # Postgres refuses to run as root, and root's own folders may be closed to everyone else.
            account = {"user": "nobody", "extra_groups": []}
            shutil.chown(folder, "nobody")
            shutil.chown(folder / "password", "nobody")
            is_open = subprocess.run(["test", "-x", programs / "postgres"], **account).returncode == 0
            assert is_open, f"{PREFIX} is closed to `nobody`. Set TARELIFT_SERVERS to a folder that is open."
        users = ["--username=admin", "--pwfile=password", "--auth=scram-sha-256"]
        setup = [programs / "initdb", "data", *users, "--encoding=UTF8", "--locale=C", "--no-sync"]
        server = Server("postgres", _free_port())
        start = [programs / "postgres", "-D", "data", "-h", HOST, "-p", str(server.port), "-k", ""]
        yield from _serve(server, setup, start, signal.SIGQUIT, cwd=folder, **account)


@contextmanager
def mysql():
    with TemporaryDirectory(prefix="tarelift-mysql-") as folder:
        users = Path(folder, "users.sql")
        users.write_text(
            f"create user admin identified by '{PASSWORD}';\ngrant all on *.* to admin with grant option;\n"
            "drop user root@localhost;\n"
        )
        program = [PREFIX / "bin/mysqld", "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"]
        program += ["--performance-schema=off", *["--user=root"] * (os.geteuid() == 0)]
        server = Server("mysql", _free_port())
        places = [f"--bind-address={HOST}", f"--port={server.port}", "--socket=socket", "--mysqlx=off"]
        start = [*program, *places, f"--init-file={users}"]
        yield from _serve(server, [*program, "--initialize-insecure"], start, signal.SIGKILL, cwd=folder)


def _free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def _serve(server, setup, start, stop, **options):
    log = Path(options["cwd"], "server.log")
    with log.open("w") as output:
        options |= {"stdout": output, "stderr": output}
        assert subprocess.run(setup, **options).returncode == 0, log.read_text()
        process = subprocess.Popen(start, **options)
    try:
        deadline = time.monotonic() + 120
        while not _answers(server):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield server
    finally:
        process.send_signal(stop)
        process.wait()


def _answers(server):
    try:
        return bool(server.run("select 1"))
    except import_module(DRIVERS[server.kind]).OperationalError:
        return False
