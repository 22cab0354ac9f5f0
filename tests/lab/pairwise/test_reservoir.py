import json

import numpy as np
import pytest

from selector.base.errors import Refused
from selector.lab.pairwise import Reservoir, Votes, rank

ROWS = [("x", "y", 1), ("z", "y", 0)]


@pytest.mark.parametrize(("won", "lost"), [(True, False), (1, 0), ("1", "0"), (1.0, 0.0), (np.True_, np.int64(0))])
def test_each_way_to_write_y_gives_the_same_reservoir(won, lost):
    assert Reservoir.from_rows([("x", "y", won), ("z", "y", lost)]).rows == (("x", "y", True), ("z", "y", False))


@pytest.mark.parametrize(
    ("row", "said"),
    [
        *((("x", "z", y), "Y is") for y in (2, -1, 0.5, "yes", "true", " 1", float("nan"), [1])),
        (("x", "z", None), "Y is missing"),
        (("x", "y", 1), "repeats the pair of row 1"),
        (("y", "x", 0), "reverses the pair of row 1"),
        (("x", "x", 1), "itself"),
        ((" ", "x", 1), "blank"),
        (("x", None, 1), "missing"),
        (("x", 3, 1), "not text"),
        (("x", "z"), "not three values"),
    ],
)
def test_a_bad_row_is_refused_by_its_number(row, said):
    with pytest.raises(Refused, match=f"^row 3: .*{said}"):
        Reservoir.from_rows([*ROWS, row])


@pytest.mark.parametrize(
    ("rows", "panel", "said"),
    [
        ([], None, "from two"),
        ([], ["x"], "from two"),
        (ROWS, ["x", "y", "z", "x"], "entry 4 of the panel repeats 'x'"),
        (ROWS, ["x", "", "z"], "entry 2 .*blank"),
        (ROWS, ["x", "y"], "row 2: 'z' is not in the panel"),
        (ROWS, ["x", "y", "z", "w"], "do not connect.*'w'"),
        ([*ROWS, ("p", "q", 1)], None, "do not connect.*'p', 'q'"),
    ],
)
def test_a_bad_panel_is_refused(rows, panel, said):
    with pytest.raises(Refused, match=said):
        Reservoir.from_rows(rows, panel)


def test_colons_in_ids_make_no_two_pairs_one():
    rows = [("a:b", "c", 1), ("a", "b:c", 0), ("a", "c", 1)]
    assert len(Reservoir.from_rows(rows)) == 3


def test_identity_ignores_order_extra_columns_and_format(write, tmp_path):
    identity = Reservoir.from_rows(ROWS).identity
    assert Reservoir.from_rows(ROWS[::-1], ["z", "y", "x"]).identity == identity
    assert (
        Reservoir.read(write([("FALSE", "n", "y", "z"), ("1E+00", "m", "y", "x")], "Y,note,B,A")).identity == identity
    )
    (tmp_path / "p.jsonl").write_text("\n".join(json.dumps({"A_id": a, "B_id": b, "Y": bool(y)}) for a, b, y in ROWS))
    assert Reservoir.read(tmp_path / "p.jsonl").identity == identity


def test_identity_covers_panel_pairs_presentation_and_outcomes():
    changed = [("z", "y", 0), ("w", "y", 0), ("z", "x", 0), ("y", "z", 1), ("z", "y", 1)]
    assert len({Reservoir.from_rows([ROWS[0], row]).identity for row in changed}) == len(changed)


def test_a_file_is_refused_by_its_line(write):
    with pytest.raises(Refused, match=r"pairs.csv, line 4: .* reverses the pair of line 2.*--votes"):
        Reservoir.read(write([*ROWS, ("y", "x", 1)]))


def test_a_name_in_another_case_is_the_same_arm_and_the_report_says_so(write):
    report = rank(Reservoir.read(write([*ROWS, ("w", "Y", 1)])))
    assert (len(report.results), report.warnings) == (4, ["took 'Y' for 'y'."])


def test_a_majority_takes_each_pair_as_most_often_shown_and_leaves_out_level_ones():
    rows = [("y", "x", "a"), ("y", "x", "tie"), ("x", "y", "y"), ("x", "y", "x"), ("y", "x", 1)]
    rows += [("z", "y", "left"), ("y", "z", "tie"), ("x", "z", "a"), ("z", "x", "a"), ("x", "x", "a"), ("x", "y", None)]
    reservoir = Votes.from_rows(rows).majority()
    assert reservoir.rows == (("y", "x", True), ("y", "z", False))
    assert reservoir.identity == Votes.from_rows(rows[::-1]).majority().identity
    assert [note.split(" left out")[0] for note in reservoir.notes] == [
        "1 row of an arm against itself",
        "1 row with no vote",
        "1 tied pair",
    ]


def test_a_tie_is_half_a_win_and_connects_only_until_it_is_reduced():
    votes = Votes.from_rows([("x", "y", "a"), ("y", "z", "tie")])
    assert {row["arm"]: row["wins"] for row in rank(votes).results} == {"x": 1, "y": 0.5, "z": 0.5}
    with pytest.raises(Refused, match=r"1 tied pair left out.*do not connect"):
        votes.majority()


@pytest.mark.parametrize(("row", "said"), [(("x", "y", 1), "--map y="), (("b", "a", "a"), "a side or an arm")])
def test_a_winner_that_could_be_either_side_is_refused(write, row, said):
    with pytest.raises(Refused, match=f"line 2: .*{said}"):
        Votes.read(write([row], "a,b,winner"))
