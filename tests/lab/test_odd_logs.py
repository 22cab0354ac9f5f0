"""Young bandits, retired arms, lost grades and tables that are not what they claim."""

from random import Random

import pytest

from selector import Refused, Selector
from selector.lab import Feedback, Log, Policy, Runs, estimate, grid, replay, tune

ONCE = Runs(seeds=1)


def table(tmp_path, text):
    (tmp_path / "log.csv").write_text(text)
    return Log.read(tmp_path / "log.csv")


def test_an_arm_that_never_got_a_grade_is_reported_and_not_dropped():
    selector = Selector.in_memory({"arms": ["a", "b", "broken"], "policy": "thompson"}, seed=0)
    for _ in range(40):
        decision = selector.select()
        selector.void(decision.id, "not-run") if decision.arm == "broken" else selector.reward(decision.id, 0.5)
    report = estimate(Log.of(selector))
    assert [report.results[-1][key] for key in ("target", "verdict", "ips")] == ["broken", "cannot tell", None]
    assert "and so all of broken" in report.warnings[0]
    assert "without broken" in report.warnings[-1]


def test_grades_lost_on_one_arm_bring_a_warning_against_ips(tmp_path):
    report = estimate(table(tmp_path, "arm,grade,probability\n" + "a,0.6,0.5\nb,0.6,0.5\na,,0.5\nb,0.6,0.5\n" * 50))
    row = next(row for row in report.results if row["target"] == "b")
    assert (row["ips"], row["dr"]) == pytest.approx((0.8, 0.6), abs=0.01)
    assert "a (50%). IPS" in report.warnings[-1]


def test_a_log_that_never_chose_at_random_supports_no_verdict_and_no_rejection_replay():
    log = Log.from_events([("a", 1, 1), ("b", 0, 1), ("a", 1, 1)] * 60)
    assert {row["verdict"] for row in estimate(log).results} == {"cannot tell"}
    with pytest.raises(Refused, match="cannot all have had a chance"):
        replay(log, "ucb1", method="rejection", runs=ONCE)


def test_uniform_probabilities_are_checked_against_the_picks():
    log = Log.from_events([("a", 1, 0.5), ("b", 0, 0.5), ("a", 1, 0.5), ("a", 1, 0.5)] * 60)
    assert "from 60 to 180 events" in replay(log, "ucb1", method="rejection", runs=ONCE).warnings[0]


def test_a_table_is_read_as_an_import_would_read_it(tmp_path):
    log = table(tmp_path, "id,arm,grade,category\n1,a,0,code\n2,A,0.5,Code\n1,a,1,code\n1,b,0.2,code\n3,b,1,\n3,b,,\n")
    assert (log.arms, log.by_arm) == (["a", "b"], [[0.5, 1], [0.2]])
    assert log.contexts == [{"category": "code"}] * 3
    assert "2 rows replaced" in log.notes[0]


@pytest.mark.parametrize(("arms", "said"), [("aaa", "only one arm"), ("abc", "too little data")])
def test_a_replay_of_a_few_sessions_says_so_and_keeps_its_interval_to_possible_grades(arms, said):
    report = replay(Log.from_events((arm, 0) for arm in arms), "ucb1", runs=Runs(2))
    assert (said in report.warnings[0], report.results[0]["interval"][0]) == (True, 0)


def test_tuning_does_not_go_on_playing_a_retired_arm():
    selector = Selector.in_memory({"arms": ["gone", "b", "c"], "policy": "thompson"}, seed=0)
    for n in range(200):
        selector.observe("gone" if n < 20 else "bc"[n % 2], 0.9 if n < 20 else 0.3)
    selector.retire_arms("gone")
    late = Feedback({"": "fixed:5"})  # so that grades arrive for it after it has left
    report = tune(Log.of(selector), decays=["none"], feedback=late, runs=Runs(2))
    assert report.results[0]["mean_reward"] == pytest.approx(0.1 * 0.9 + 0.9 * 0.3, abs=0.03)
    assert "retired" in replay(Log.of(selector), "ucb1", runs=ONCE).warnings[0]


def test_tuning_calls_nothing_noise_on_one_seed_or_a_few_grades():
    log = Log.from_events([("a", 1), ("b", 0)] * 30)
    assert "One seed cannot tell" in tune(log, "thompson", decays=["none"], runs=ONCE).summary[-1]
    with pytest.raises(Refused, match="too little data"):
        tune(log, rounds=3)


def test_a_queue_replay_does_not_wait_for_ever_on_a_choice_that_is_no_arm():
    class Runaway(Policy):
        arm = 0

        def choose(self, context):
            return self.arm

        def start(self, arm, context):
            self.arm += 1

    with pytest.raises(Refused, match="choose gave 2"):
        replay(Log.from_events([("a", 1), ("b", 0)] * 5), [Runaway], method="queue", max_steps=1000, runs=ONCE)


def test_a_grid_keeps_close_losses_apart_and_takes_one_policy_by_name():
    conditions = [Feedback(losses={"best": loss}) for loss in (0.999, 1)]
    report = grid(Log.from_events([("a", 1), ("b", 0)]), "ucb1", methods=["per-arm"], conditions=conditions, runs=ONCE)
    assert [row["feedback"] for row in report.results] == ["lose 99.9% of best", "lose 100% of best"]


def test_the_usual_grid_heeds_the_time_between_sessions(cli, tmp_path):
    rng = Random(0)
    table(tmp_path, "arm,grade\n" + "".join(f"a,{rng.random() / 2 + 0.5}\nb,{rng.random() / 2}\n" for _ in range(25)))
    words = "lab", "grid", tmp_path / "log.csv", "--method", "per-arm", "--policy", "thompson:time=1h", "--seeds", 1
    quick, slow = (cli(*words, "--every", every, "--json").json["results"][0] for every in ("1s", "1d"))
    assert quick["best_arm_share"] > slow["best_arm_share"] + 0.1


def test_an_error_in_a_users_policy_is_laid_at_its_door(cli, tmp_path):
    (tmp_path / "bad.py").write_text("from selector.lab import Policy\nclass P(Policy):\n  def choose(self, c): 1 / 0")
    table(tmp_path, "arm,grade\na,1\n")
    for words in (["simulate"], ["replay", tmp_path / "log.csv"]):
        assert "in choose, at " in (said := cli("lab", *words, "--policy", f"{tmp_path}/bad.py:P", status=2).err)
        assert "bad.py:3" in said


@pytest.mark.parametrize(
    ("words", "said"), [(("--loss", 0.5, "--loss", 0.9), "given twice"), (("--scale", 10), "name the file")]
)
def test_an_option_that_would_be_passed_over_is_refused(cli, words, said):
    assert said in cli("lab", "simulate", *words, status=2).err
