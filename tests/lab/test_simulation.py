from random import Random

import pytest

from selector import Refused, Selector
from selector.lab import Feedback, Log, Policy, Runs, simulate
from selector.lab.comparison import paired, standings, verdict
from selector.lab.policies import BUILT_IN, makers
from tests.support import Clock

ONCE = Runs(seeds=1)


def results(*arguments, **options):
    return {row["policy"]: row for row in simulate(*arguments, **options).results}


@pytest.mark.parametrize("policy", [name for name in BUILT_IN if name not in ("uniform", "top-two")])
@pytest.mark.parametrize("delay", ["none", "geometric:20"])
def test_every_policy_finds_a_clear_best_arm(policy, delay):
    found = results([0.1, 0.9, 0.1], [policy], rounds=1500, feedback=Feedback({"": delay}), runs=ONCE)
    assert found[policy]["best_arm_share"] > 0.7


@pytest.mark.parametrize("policy", ["pooled:global=0.9", "thompson:time=1h", "top-two:none"])
def test_the_labs_policy_gives_the_very_chances_of_a_live_bandit(policy):
    arms, rng, clock = ["h:a", "h:b", "g:a"], Random(0), Clock()
    played = makers([policy], 300)[policy](arms, 100, Random(0))
    live = Selector.in_memory({"arms": arms, **played._settings}, clock=clock)
    for _ in range(100):
        context = {"k": rng.choice("xy")}
        decision = live.select(context)
        assert played.chances(context) == pytest.approx([decision.probabilities[arm] for arm in arms], abs=1e-6)
        played.start(arm := arms.index(decision.arm), context)
        clock.now += 300
        played.learn(arm, grade := rng.random() * (arm + 1) / 3, context)
        live.reward(decision.id, grade)


def test_only_opse_is_not_fooled_when_the_best_arms_passes_come_late():
    late = Feedback({"pass": "fixed:1500"})

    def share(policy):
        played = makers([policy], 1)[policy](["best", "other"], 3000, Random(0))
        rng, due, picks = Random(1), {}, []
        for now in range(3000):
            played.start(arm := played.choose({}), {})
            picks.append(arm)
            grade = float(rng.random() < (0.6, 0.55)[arm])
            due.setdefault(now + 2500 * (grade == 1 - arm), []).append((arm, grade))
            for each in due.pop(now, ()):
                played.learn(*each, {})
        return picks[-200:].count(0) / 200

    assert (share("se"), share("opse")) == (0, 0.5)
    assert results([0.9, 0.1], ["opse"], rounds=8000, feedback=late, runs=ONCE)["opse"]["best_arm_share"] > 0.7


def test_pse_keeps_to_the_arm_whose_grades_are_lost_once_the_others_have_enough():
    found = results([0.5, 0.5], ["se", "pse"], rounds=4000, feedback=Feedback(losses={"arm1": 0.9}), runs=ONCE)
    assert found["se"]["best_arm_share"] == 0.5 < 0.8 < found["pse"]["best_arm_share"]


def test_a_table_is_averaged_by_task_and_gives_its_category_as_context(tmp_path):
    rows = ["t1,x,a,1"] * 9 + ["t2,y,a,0", "t1,x,b,0.6", "t2,y,b,0.6", "t3,z,b,0"]
    (tmp_path / "t.csv").write_text("\n".join(["task,category,arm,reward", *rows]))

    class ByCategory(Policy):
        def choose(self, context):
            return "xy".index(context["category"])

    report = simulate(Log.read(tmp_path / "t.csv"), [ByCategory], runs=ONCE)
    assert (report.details["best_arm"], report.warnings) == ("b", ["1 task that not every arm has tried left out."])
    assert report.results[0]["mean_reward"] == pytest.approx(0.8, abs=0.02)


def test_a_choice_that_is_no_arm_is_refused():
    class Named(Policy):
        def choose(self, context):
            return self.arms[0]

    with pytest.raises(Refused, match=r"Named\.choose gave 'arm1'"):
        simulate([0.5], [Named])


def test_pairing_sees_a_small_steady_lead_and_calls_the_rest_noise():
    luck = [Random(seed).random() for seed in range(10)]
    ahead, jumbled = [each + 0.01 + n / 1e4 for n, each in enumerate(luck)], luck[::-1]
    assert paired(ahead, luck).interval[0] > 0
    assert verdict(standings({"a": ahead, "b": luck, "c": jumbled})) == [
        "a leads, but its lead over c is within noise."
    ]
    assert list(standings({"a": ahead, "b": luck}, lower_is_better=True)) == ["b", "a"]


def test_two_classes_of_one_name_are_not_taken_for_one():
    with pytest.raises(Refused, match="two classes are called 'Own'"):
        simulate([0.2, 0.8], [type("Own", (Policy,), {}) for _ in "ab"], runs=ONCE)
