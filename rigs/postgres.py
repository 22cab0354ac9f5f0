"""A throw-away PostgreSQL server, and a relay that cuts connections to it. Both are on Unix sockets."""

import os
import pwd
import select
import shutil
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rigs.processes import scratch, wait_until

PASSWORD = "pass/w0rd@rig"  # with letters that a URL must encode
_SOCKET = ".s.PGSQL.5432"


def programs() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return Path(found[0]).resolve().parent if found[0] else None


def url_of(folder: Path, database: str) -> str:
    return f"postgresql://rig:{quote(PASSWORD, safe='')}@/{database}?host={folder}&port=5432"


class Server:
    def __init__(self, folder: Path, durable: bool) -> None:
        if (found := programs()) is None:
            raise SystemExit("error: PostgreSQL is not installed; on Debian: apt-get install postgresql")
        self.folder, self._programs, self._durable, self._numbers = folder, found, durable, count()
        self._as: dict[str, Any] = {"cwd": folder}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        flags = ["-D", "data", "-U", "rig", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale"]
        subprocess.run([found / "initdb", *flags, "--no-sync"], check=True, stdout=subprocess.DEVNULL, **self._as)
        self.start()

    def start(self) -> None:
        flags = ["-D", "data", "-k", str(self.folder), "-p", "5432", "-h", "", *([] if self._durable else ["-F"])]
        log = self.folder / "log"
        with log.open("wb") as stream:
            self._process = subprocess.Popen([self._programs / "postgres", *flags], stderr=stream, **self._as)
        wait_until(lambda: self._is_ready() or self._process.poll() is not None, "PostgreSQL is ready")
        if self._process.returncode is not None:
            raise SystemExit(f"error: PostgreSQL did not start:\n{log.read_text()}")

    def stop(self, crash: bool = False) -> None:
        """A crash skips the checkpoint, so the next start must recover from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait(timeout=60)

    def execute(self, database: str, statement: str) -> list[Any]:
        import psycopg

        with psycopg.connect(url_of(self.folder, database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def new_database(self) -> str:
        name = f"db{next(self._numbers)}"
        self.execute("postgres", f"CREATE DATABASE {name}")
        return name

    def _is_ready(self) -> bool:
        with suppress(OSError):
            return (self.folder / "data/postmaster.pid").read_text().split()[-1:] == ["ready"]
        return False


@contextmanager
def server(durable: bool = True) -> Iterator[Server]:
    with scratch() as folder:
        running = Server(folder, durable)
        try:
            yield running
        finally:
            running.stop(crash=True)


class Relay:
    """Stands between its callers and the server, so that a connection can be lost at a chosen moment."""

    def __init__(self, folder: Path, target: Path) -> None:
        self.folder, self._target = folder, target
        self.refusing = False
        self.answers_to_lose = self.answers_lost = 0  # to commits of transactions that hold `marker`
        self.marker = b""
        self._open: set[socket.socket] = set()
        self._listener = socket.create_server(str(folder / _SOCKET), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        for each in list(self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def lose_answer(self, marker: bytes = b'"type":') -> None:
        """Let the next transaction that writes such an event commit, and hang up before its caller hears so."""
        self.marker = marker
        self.answers_to_lose += 1

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(self._listener.accept()[0],), daemon=True).start()

    def _carry(self, caller: socket.socket) -> None:
        self._open.add(caller)
        with suppress(OSError), caller, socket.socket(socket.AF_UNIX) as database:
            database.connect(str(self._target / _SOCKET))
            marked = False
            while not self.refusing:
                source = select.select([caller, database], [], [])[0][0]
                if not (data := source.recv(2**16)):
                    break
                (database if source is caller else caller).sendall(data)
                if source is caller and self.answers_to_lose > 0:
                    marked = self.marker in data or (marked and b"BEGIN" not in data)
                    if marked and b"COMMIT\0" in data:
                        database.recv(2**16)
                        self.answers_to_lose, self.answers_lost = self.answers_to_lose - 1, self.answers_lost + 1
                        break
        self._open.discard(caller)


@contextmanager
def relay(target: Server) -> Iterator[Relay]:
    with scratch() as folder:
        running = Relay(folder, target.folder)
        try:
            yield running
        finally:
            running.close()
