"""Fixtures for a real PostgreSQL server, which the tests start themselves."""

from importlib.util import find_spec
from typing import NamedTuple

import pytest

from rigs import postgres
from selector.store.settings_file import render
from tests.support import ARMS


def skip_without_postgres():
    if not postgres.programs():
        pytest.skip("PostgreSQL's server is not installed")
    if not find_spec("psycopg"):
        pytest.skip("psycopg is not installed")


class Database(NamedTuple):
    server: postgres.Server
    schema: str

    def url_at(self, folder):
        return f"{postgres.url_of(folder, 'postgres')}&options=-c%20search_path%3D{self.schema}"

    @property
    def url(self):
        return self.url_at(self.server.folder)

    def execute(self, statement):
        return self.server.execute("postgres", statement.replace("selector_", f"{self.schema}.selector_"))

    def dump(self):
        return str([self.execute(f"SELECT * FROM selector_{table}") for table in ("events", "receipts", "bandits")])


@pytest.fixture(scope="session")
def _postgres():
    skip_without_postgres()
    with postgres.server(durable=False) as server:
        yield server


@pytest.fixture
def database(_postgres, tmp_path):
    """An empty schema, which is many times quicker to make than a database."""
    schema = f"s{abs(hash(tmp_path))}"
    _postgres.execute("postgres", f"CREATE SCHEMA {schema}")
    return Database(_postgres, schema)


@pytest.fixture
def link(database):
    with postgres.relay(database.server) as relay:
        yield relay


@pytest.fixture
def replica(database, home):
    """Makes a state folder with the URL and these settings. With none, it joins the bandit that is there."""

    def make(name, url=None, **settings):
        folder = home.with_name(name)
        folder.mkdir()
        (folder / "selector.toml").write_bytes(render({"ledger": url or database.url} | settings, b""))
        return folder

    return make


@pytest.fixture
def pair(replica, cli):
    """Two folders that share a thompson bandit: the one that made it, and one that has only the URL."""
    one, other = replica("one", arms=ARMS, policy="thompson"), replica("other")
    cli("--state", one, "status")
    return one, other
