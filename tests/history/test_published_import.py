"""`selector import --published`, and `Selector.set_published`."""

import time
import tomllib

import pytest

from selector import Denied, Refused, Selector
from tests.support import ARMS, shared

A, B, C = ARMS
BOARD = "Agent,Model,Accuracy,Avg cost\nClaude Code,Claude Opus 4.7,82.0,$1.50\ncodex,gpt-5.4,74.4,\n"


@pytest.fixture
def load(cli, tmp_path):
    def run(text, *options, status=0):
        (tmp_path / "board.csv").write_text(text)
        return cli("import", tmp_path / "board.csv", "--published", "b", *options, status=status)

    return run


def table(folder, name="b"):
    return tomllib.loads((folder / "selector.toml").read_text())["published"][name]


def test_a_leaderboard_is_written_and_reported(load, state):
    report = load(BOARD, "--json").json
    assert table(state) == {"Claude Code:Claude Opus 4.7": {"score": 0.82, "cost": 1.5}, B: 0.744}
    assert report | {"assumptions": []} == {
        "name": "b",
        "applied": True,
        "rows": 2,
        "left_out": 0,
        "entries": 2,
        "columns": {"harness": "Agent", "model": "Model", "grade": "Accuracy", "cost": "Avg cost"},
        "matches": {
            A: {"score": 0.82, "cost": 1.5, "names": ["Claude Code:Claude Opus 4.7"], "closeness": "arm"},
            B: {"score": 0.744, "cost": None, "names": [B], "closeness": "arm"},
            C: {"score": 0.744, "cost": None, "names": [B], "closeness": "sibling"},
        },
        "unscored": [],
        "near_misses": {},
        "changes": ["added published.b, with 2 scores"],
        "arms": {},
        "assumptions": [],
        "warnings": [],
    }
    assert "read 'Accuracy' as percentages" in report["assumptions"][0]


def test_it_changes_no_evidence_and_repeating_it_changes_nothing(load, cli, state):
    load(BOARD + "aider,glm-5,50,\n")
    status, content, log = cli("status", "--json").json, (state / "selector.toml").read_bytes(), cli("log").out
    assert {arm: (view["alpha"], view["beta"]) for arm, view in status["arms"].items()} == dict.fromkeys(ARMS, (1, 1))
    assert status["sessions"] == 0
    assert "nothing changed" in load(BOARD + "aider,glm-5,50,\n").out
    assert ((state / "selector.toml").read_bytes(), cli("log").out) == (content, log)


def test_it_replaces_one_table_whole_and_keeps_the_comments(load, state):
    path, other = state / "selector.toml", '# Ours\n[published.other]\n"gpt-5.4" = 0.5  # in May\n'
    path.write_text(f'{path.read_text()}\n# Theirs\n[published.b]\nold = 0.1\n"{B}" = 0.2  # ours too\n\n{other}')
    load(BOARD)
    assert set(table(state)) == {"Claude Code:Claude Opus 4.7", B}
    assert other in path.read_text()
    assert f'# Theirs\n[published.b]\n"{B}" = 0.744  # ours too\n' in path.read_text()


@pytest.mark.parametrize(
    "written",
    [
        "published = { b = { old = 0.1 } }  # mine",
        "# mine\npublished.b.old = 0.1",
        "[published]  # mine\nb = { old = 0.1 }",
        "[published.b.old]  # mine\nscore = 0.1\n[published.c]  # mine",
        "[published.b]  # mine\nold.score = 0.1\nold.cost = 1",
        "[ published . 'b' ]  # mine\r\n'a#b' = 0.1",
    ],
)
def test_a_table_is_replaced_however_it_was_spelled(load, state, written):
    path = state / "selector.toml"
    path.write_text(f"{path.read_text()}\n{written}")
    load(BOARD)
    assert set(table(state)) == {"Claude Code:Claude Opus 4.7", B}
    assert "# mine" in path.read_text()


def test_thousands_of_scores_are_written_quickly(load, state):
    began = time.process_time()
    for family in ("one", "other"):
        load("model,score,cost\n" + "".join(f"{family}-{n},0.5,1\n" for n in range(4000)))
    assert time.process_time() - began < 6
    assert len(table(state)) == 4000


def test_a_dry_run_changes_nothing(load, cli, state):
    assert "would have added published.b" in load(BOARD, "--dry-run").out
    assert "published" not in (state / "selector.toml").read_text() + cli("log").out


@pytest.mark.parametrize(
    ("text", "options", "expected", "said"),
    [
        ("model,score\nm,0.5\nn,\n", (), {"m": 0.5}, "1 left out"),
        ("model,resolved rate\nm,74.4%\n", (), {"m": 0.744}, "grade='resolved rate'"),
        ("model,% Resolved\nm,7.5\n", (), {"m": 0.075}, "as percentages"),
        ("model,pct\nm,0.5\n", (), {"m": 0.5}, "as shares"),
        ("model,pct\nm,0.5\nn,50\n", (), {"m": 0.005, "n": 0.5}, "line 2: read 0.5 as 0.5%"),
        ("model;score\nm;74,4\n", (), {"m": 0.744}, "as percentages"),
        ("model,trials,resolved\nm,400,80\n", (), {"m": 0.2}, "a count out of 'trials'"),
        ("model,trials,resolved\nm,400,80.5\n", (), {"m": 0.805}, "as percentages"),
        ("Name,Mark\nm,7\n", ("--map", "model=Name,score=Mark", "--scale", "10"), {"m": 0.7}, "grade='Mark'"),
        ("arm,Name,score\na,m,1\n", ("--map", "model=Name"), {"m": 1}, "model='Name'"),
        ("model,effort,score\nm,High,1\nm,,0\n", (), {"m@high": 1, "m": 0}, "effort='effort'"),
        ("model,score\nm,0.5\nm,1\n", (), {"m": 0.75}, "averaged the rows"),
        ("model,score,total_cost_usd\nm,0.5,900\n", (), {"m": 0.5}, "the cost of a whole run"),
        ("arm,grade,failure_reason\na,1,\na,0,rate_limit\n", (), {"a": 1}, "1 left out"),
        ("task,arm,reward\nt,a,1\nu,a,0\nt,b,1\n", (), {"a": 0.5, "b": 1}, "--map benchmark=task"),
        ('{"Model": "m", "resolved": true}\n{"Model": "m", "resolved": false}\n', (), {"m": 0.5}, "model='Model'"),
        (
            "task,arm,reward,cost\nt,a,pass,1\nt,a,1,3\nt,a,1,\nu,a,0,4\n",
            (),
            {"a": {"score": 0.5, "cost": 3}},
            "each task first",
        ),
        (
            "model,benchmark,pct,cost\nm,easy,80,1\nm,hard,40,3\nn,easy,70,2\n",
            (),
            {"m": {"score": 0.6, "cost": 2}, "n": {"score": 0.5, "cost": 4}},
            "net of each one's ease",
        ),
        ("model,benchmark,pct\nm,easy,80\nn,hard,40\n", (), {"m": 0.6, "n": 0.6}, "no name in common"),
    ],
)
def test_each_reading_of_a_file_is_said(load, state, text, options, expected, said):
    ran = load(text, *options)
    assert table(state) == expected
    assert said in ran.out + ran.err


def test_a_near_miss_is_suggested_and_names_can_fix_it(load, state, tmp_path):
    board = "model,score\nclaude-opsu-4-7,0.8\nunwanted,0.1\n"
    report = load(board, "--json").json
    assert (report["near_misses"], report["unscored"]) == ({A: "claude-opsu-4-7"}, ARMS)
    (tmp_path / "names.toml").write_text(f'claude-opsu-4-7 = "{A}"\nunwanted = ""\nabsent = "x"\n')
    assert "--names has 'absent'" in load(board, "--names", tmp_path / "names.toml").err
    assert table(state) == {A: 0.8}


@pytest.mark.parametrize(
    ("text", "options", "fix"),
    [
        (BOARD, ("--as-prior", "5"), "--as-prior does not go with --published"),
        (BOARD, ("--as-prior", "0"), "--as-prior does not go with --published"),
        (BOARD, ("--add-arms",), "--add-arms does not go with --published"),
        (BOARD, ("--map", "modle=Model"), "did you mean 'model'"),
        (BOARD, ("--map", "grade=Mark"), "no column named 'Mark'"),
        (BOARD, ("--scale", "10"), "line 2: the score 82 is outside 0 to 10"),
        (BOARD, ("--scale", "0"), "out of range"),
        (BOARD, ("--published", ""), "name is empty"),
        ("model,elo\nm,1200\n", (), "--map grade=COLUMN"),
        ("who,score\nm,1\n", (), "--map model=COLUMN"),
        ("model,score\n", (), "no rows"),
        ("model,score\nm,\n", (), "no row with a score"),
        ("model,score\nm,1200\n", (), "--scale"),
        ("model,score\nm,7\n", (), "--scale 10"),
        ("model,score\nm,0.7\nn,0.8\no,75\n", (), "line 4: the score 75 is over 1"),
        ("model,score\nm,120%\n", (), "outside 0% to 100%"),
        ("model,score\nm,-1\n", (), "negative"),
        ("model,score\nm,good\n", (), "not a number"),
        ("model,score\n,0.5\n", (), "names no arm or model"),
        ("model,score,cost\nm,0.5,-1\n", (), "dollars per task"),
        ("model,score,benchmark\nm,0.5,\n", (), "names no benchmark"),
        ("model,score,n\nm,7,5\n", ("--map", "total=n"), "not a whole count"),
        ('{"arms": {}, "total_sessions": 0}', (), "is a gptme state file"),
    ],
)
def test_bad_input_is_refused_with_its_fix(load, state, text, options, fix):
    before = (state / "selector.toml").read_bytes()
    assert fix in load(text, *options, status=2).err
    assert (state / "selector.toml").read_bytes() == before


def test_it_works_through_a_daemon_and_needs_the_admin_token(load, served):
    load(BOARD)
    assert table(served.folder)[B] == 0.744

    def remote(kind):
        return Selector.connect(served.daemon.url, token=served.token(kind), bandit=served.name)

    assert remote("admin").set_published("b", {"GPT 5.4": {"score": 0.5, "cost": None}}).unscored == [A]
    assert table(served.folder) == {"GPT 5.4": 0.5}
    with pytest.raises(Denied):
        remote("agent").set_published("b", {})


def test_python_gets_the_same_checks_as_the_file():
    selector = Selector.in_memory({"arms": ARMS})
    for scores, fix in (({B: 82}, "write 0.82"), ({f"{n:0250}": 1 for n in range(9000)}, "too large")):
        with pytest.raises(Refused, match=fix):
            selector.set_published("b", scores)


def test_public_results_agree_with_their_leaderboard(cli, state):
    for name in ("outcomes.csv.gz", "runs.csv"):
        cli("import", shared(f"data/terminal-bench-2/{name}"), "--published", name)
    results, board = table(state, "outcomes.csv.gz"), table(state, "runs.csv")
    scores = {name: entry["score"] if isinstance(entry, dict) else entry for name, entry in results.items()}
    assert scores == pytest.approx(board, abs=1e-4)
