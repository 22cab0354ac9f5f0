import json

import pytest


@pytest.fixture
def take(cli, tmp_path):
    """Write a file and import it, and return the report or the refusal."""

    def call(content, *options, name="past.csv", status=0):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
        return cli("import", tmp_path / name, "--json", *options, status=status).json

    return call


@pytest.fixture
def sessions(cli):
    return lambda *where: [json.loads(line) for line in cli(*where, "export", "--format", "jsonl").out.splitlines()]
