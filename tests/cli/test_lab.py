import csv
import json
import os
import subprocess
from random import Random

import pytest

from selector import Selector
from tests.support import ARMS, SELECTOR

QUICK = ("--seeds", 2, "--rounds", 60)


@pytest.fixture
def table(tmp_path):
    rng = Random(0)
    rows = (f"{rng.choice(['=x', '$y_'])},{rng.randrange(11)},0.5" for _ in range(200))
    (tmp_path / "log.csv").write_text("\n".join(["arm,mark,propensity", *rows]))
    return tmp_path / "log.csv", "--map", "grade=mark", "--scale", 10


@pytest.mark.parametrize(
    "words",
    [
        ("replay", *QUICK, "--method", "rejection", "--delay", "fail=geometric:3", "--loss", "=x=50%"),
        ("grid", *QUICK, "--policy", "ucb1", "--delay", "fixed:5", "--loss", "best=1"),
        ("estimate",),
        ("simulate", *QUICK),
        ("tune", *QUICK, "--decay", "none"),
    ],
    ids=lambda words: words[0],
)
def test_each_command_prints_and_writes_a_table_json_and_a_plot(cli, table, tmp_path, words):
    assert "──" in cli("lab", *words, *table).out
    body = cli("lab", *words, *table, "--json", "--out", tmp_path / "out").json
    assert json.loads((tmp_path / "out/results.json").read_text()) == body
    with (tmp_path / "out/results.csv").open() as text:
        rows = list(csv.reader(text))
    assert len(rows) == len(body["results"]) + 1
    assert not any(cell.startswith("=") for row in rows for cell in row)
    assert (tmp_path / "out/plot.png").stat().st_size > 5000


def test_with_no_file_it_reads_the_bandit_and_its_export_gives_the_same(folder, cli, tmp_path):
    assert "no graded session" in cli("lab", "estimate", status=2).err
    with Selector.open(bandit=os.environ.get("SELECTOR_BANDIT")) as selector:
        for n in range(60):
            selector.reward(selector.select({"category": "ab"[n % 2]}).id, n % 3 / 2)
        selector.observe(ARMS[0], 1)
    before = cli("log", "--json").json
    own = cli("lab", "estimate", "--json").json
    assert (own["sessions"], len(own["results"]), "1 session with no probability" in own["warnings"][0]) == (
        60,
        4,
        True,
    )
    assert cli("lab", "tune", *QUICK, "--json").json["current"] == {"scope": "per-arm", "rate": 0.997}
    assert cli("log", "--json").json == before
    for form in ("csv", "jsonl"):
        (tmp_path / form).write_text(cli("export", "--format", form).out)
        assert cli("lab", "estimate", tmp_path / form, "--json").json == own


def test_a_users_class_runs_in_other_processes(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from selector.lab import Policy\nclass Last(Policy):\n    def choose(self, context): return len(self.arms) - 1"
    )
    words = ["lab", "simulate", "--means", "0.2,0.7", "--policy", f"{tmp_path}/mine.py:Last", "--jobs", "2", "--json"]
    [row] = json.loads(subprocess.run([*SELECTOR, *words], capture_output=True, check=True).stdout)["results"]
    assert (row["regret"], row["best_arm_share"]) == (0, 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--policy", "ucb"), "did you mean 'ucb1'"),
        (("--policy", "pooled:global=2"), "from 0 to 1"),
        (("--policy", "pooled:weekly"), "'weekly' is unknown"),
        (("--policy", "absent.py:X"), "cannot load"),
        (("--policy", "json:JSONDecoder"), "subclass"),
        (("--means", "0.5,70"), "each from 0 to 1"),
        (("--rounds", 0), "out of range"),
        (("--seeds", 0), "seeds"),
        (("--jobs", 0), "out of range"),
        (("--loss", "most"), "not a number"),
        (("--every", "0"), "not a duration"),
    ],
)
def test_bad_options_name_their_cause(cli, words, message):
    assert message in cli("lab", "simulate", *words, status=2).err
