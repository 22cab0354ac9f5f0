from random import Random

import pytest

from benchmarks.drive import drive, report
from benchmarks.world import read_world
from selector import Refused


def table(tmp_path, *rows):
    path = tmp_path / "outcomes.csv"
    path.write_text("\n".join(["task,harness,model,reward", *rows]) + "\n")
    return path


def test_pass_rates_weigh_each_task_alike_however_many_trials_it_has(tmp_path):
    world = read_world(table(tmp_path, "easy,h,m,1", "easy,h,m,1", "easy,h,m,1", "hard,h,m,0"))
    assert world.pass_rates() == {"h:m": 0.5}


def test_a_bad_row_is_refused_by_its_line(tmp_path):
    with pytest.raises(Refused, match=r"3.*reward from 0 to 1"):
        read_world(table(tmp_path, "t,h,m,1", "t,h,m,85"))


def test_the_daemon_learns_the_better_arm(tmp_path, capsys):
    world = read_world(table(tmp_path, "t,h,good,1", "t,h,bad,0"))
    picks, status = drive(world, 60, Random(0))
    report(world.pass_rates(), picks, status)
    assert status.sessions == 60
    assert "Picked most: h:good, which is truly number 1 of 2." in capsys.readouterr().out
