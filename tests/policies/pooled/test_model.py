"""What the pooled policy believes."""

from random import Random
from statistics import fmean

import numpy as np
import pytest

from selector.model.calibration import Calibration
from selector.model.snapshots import ArmSnapshot, Cell, Snapshot
from selector.model.state import State
from selector.policies.pooled import effects, priors
from selector.policies.pooled.design import design_of
from tests.bandits import DAY, RULES, A, B, C, every_scope, take_over
from tests.policies.worlds import TRUTH, belief, coins, judge, play, probabilities, teach, usual, width
from tests.support import ARMS

GRID = [f"h{harness}:m{model}" for harness in range(4) for model in range(4)]


def means(selector):
    return {arm: view.belief.mean for arm, view in selector.status().arms.items()}


def newcomers_gap(truth):
    """How much more is expected of a new harness with the first model than with the second."""
    selector = usual(arms=GRID)
    teach(selector, judge(truth), GRID, 10)
    selector.add_arms(["new:m0", "new:m1"])
    return belief(selector, "new:m0").mean - belief(selector, "new:m1").mean


def test_a_newcomer_borrows_from_arms_with_its_model_only_as_far_as_models_matter():
    assert newcomers_gap({arm: 0.8 if arm.endswith("m0") else 0.4 for arm in GRID}) > 0.3
    assert abs(newcomers_gap({arm: 0.8 if (int(arm[1]) + int(arm[-1])) % 2 else 0.4 for arm in GRID})) < 0.05


def test_a_newcomer_borrows_from_arms_with_its_harness():
    selector = usual(arms=GRID)
    teach(selector, judge({arm: 0.8 if arm.startswith("h0") else 0.4 for arm in GRID}), GRID, 10)
    selector.add_arms(["h0:new", "h1:new"])
    assert belief(selector, "h0:new").mean > belief(selector, "h1:new").mean + 0.2


def test_a_newcomer_borrows_from_its_model_at_other_efforts_and_from_its_effort_on_other_models():
    truth = {f"h:m{n}@{effort}": 0.2 + 0.1 * n + gain for n in range(4) for effort, gain in (("low", 0), ("high", 0.3))}
    selector = usual(arms=list(truth))
    teach(selector, judge(truth), truth, 10)
    selector.add_arms(["h:new@low", "h:new@high", "h:m0@max", "h:m3@max"])
    assert belief(selector, "h:new@high").mean > belief(selector, "h:new@low").mean + 0.2
    assert belief(selector, "h:m3@max").mean > belief(selector, "h:m0@max").mean + 0.2


def test_one_zero_under_a_steady_judge_makes_an_arm_doubtful_and_not_bad():
    selector = usual()
    teach(selector, judge({B: 0.7, C: 0.65}, 0.02), [B, C], 50)
    selector.observe(A, 0)
    assert belief(selector, A).interval[1] > 0.7


def test_decay_by_hand_makes_it_less_sure_at_once():
    selector = usual()
    teach(selector, coins(TRUTH), ARMS, 200)
    before = width(selector, A)
    selector.apply_decay(A, rate=0.25)
    assert width(selector, A) == pytest.approx(2 * before, rel=0.15)


def test_an_arms_own_grades_outweigh_what_it_borrowed():
    selector = usual()
    teach(selector, judge({B: 0.9}), [B], 100)
    assert belief(selector, C).mean > 0.8
    teach(selector, judge({C: 0.2}), [C], 30)
    assert belief(selector, C).mean == pytest.approx(0.2, abs=0.07)


def test_steady_grades_make_it_sure_sooner_than_coin_flips():
    steady, noisy = usual(), usual()
    teach(steady, judge(TRUTH), ARMS, 20)
    teach(noisy, coins(TRUTH), ARMS, 20)
    assert 4 * width(steady, B) < width(noisy, B)


def test_an_arm_gets_no_credit_for_meeting_easy_tasks():
    selector, rng = usual(arms=["lucky", "able"]), Random(0)
    for number in range(200):
        arm = "lucky" if number % 2 else "able"
        easy = rng.random() < (0.9 if arm == "lucky" else 0.1)
        grade = rng.gauss(0.3 + 0.4 * easy + 0.1 * (arm == "able"), 0.03)
        selector.observe(arm, grade, context={"category": "easy" if easy else "hard"})
    arms = selector.status().arms
    assert arms["lucky"].mean > arms["able"].mean + 0.15
    assert arms["able"].belief.mean > arms["lucky"].belief.mean + 0.04
    assert "easier than usual" in arms["lucky"].belief.why
    assert "harder than usual" in arms["able"].belief.why


def test_it_finds_the_context_key_that_changes_the_best_arm_and_copes_with_new_values():
    selector, rng = usual(), Random(0)
    for _ in range(600):
        arm, language, repo = rng.choice(ARMS), rng.choice(["go", "c"]), rng.choice("xyz")
        level = {A: 0.7, B: 0.9 if language == "go" else 0.3, C: 0.4}[arm] - 0.1 * (repo == "x")
        selector.observe(arm, min(max(rng.gauss(level, 0.05), 0), 1), context={"language": language, "repo": repo})
    for repo in ("x", "y", "never seen"):
        assert probabilities(selector, {"language": "go", "repo": repo})[B] > 0.9
        assert probabilities(selector, {"language": "c", "repo": repo})[A] > 0.9
    assert probabilities(selector, {"language": "never seen", "a new key": "x"})[A] > 0.9


def test_a_lucky_run_in_one_category_does_not_make_a_specialist():
    selector, grade = usual(), coins(TRUTH)
    for category in "abcdefgh":
        teach(selector, grade, ARMS, 15, context={"category": category})
    teach(selector, lambda arm: 1.0, [C], 3, context={"category": "new"})
    assert probabilities(selector, {"category": "new"})[C] < 0.01


@pytest.mark.parametrize("grades", [coins, judge])
@pytest.mark.long
def test_its_intervals_cover_the_truth_for_the_best_arm_too(grades):
    covered, best = [], []
    for seed in range(40):
        rng, selector = Random(seed), usual(seed, arms=GRID[:8])
        truth = {arm: rng.uniform(0.3, 0.7) for arm in GRID[:8]}
        play(selector, grades(truth, seed=seed + 100), 80)
        intervals = {arm: view.belief.interval for arm, view in selector.status().arms.items()}
        holds = {arm: low <= truth[arm] <= high for arm, (low, high) in intervals.items()}
        covered, best = [*covered, *holds.values()], [*best, holds[max(truth, key=truth.get)]]
    assert 0.85 <= fmean(covered) <= 0.97
    assert fmean(best) >= 0.85


@every_scope
def test_old_grades_count_for_as_little_as_the_decay_rule_says(scope, clock):
    selector = usual(clock=clock, decay=RULES[scope])
    teach(selector, judge({A: 0.2}), [A], 60)
    clock.now += 20 * DAY
    teach(selector, judge({A: 0.8}), [A], 60)
    assert belief(selector, A).mean == pytest.approx(0.5 if scope == "none" else 0.78, abs=0.04)


@every_scope
def test_an_idle_arm_grows_doubtful_only_under_global_or_time_decay(scope, clock):
    selector, grade = usual(clock=clock, decay=RULES[scope], arms=["idle", "busy"]), coins({"idle": 0.5, "busy": 0.5})
    teach(selector, grade, ["busy", "idle"], 100)
    before = width(selector, "idle")
    clock.now += 20 * DAY
    teach(selector, grade, ["busy"], 100)
    assert (width(selector, "idle") > 1.2 * before) == (scope in ("global", "time"))


def test_time_alone_widens_a_belief_under_decay_by_time(clock):
    selector = usual(clock=clock, decay=RULES["time"])
    teach(selector, judge(TRUTH), ARMS, 30)
    before = width(selector, A)
    clock.now += 20 * DAY
    assert width(selector, A) > 3 * before


def taught(scope, also=None, **settings):
    """B and C have a record, and A gets whatever `also` does."""
    selector = usual(decay=RULES[scope], **settings)
    if also:
        also(selector)
    teach(selector, judge(TRUTH), [B, C], 20, context={"category": "code"}, cost=1.0)
    selector.apply_decay(B, rate=1.0)  # changes no evidence, and brings on a refit
    return selector


def spoil(selector, arm=A, grade=0.05):
    return teach(selector, lambda _: grade, [arm], 20, context={"category": "docs"}, cost=9.0)


@every_scope
@pytest.mark.parametrize("undo", [lambda s: s.reset_arms(A), lambda s: s.amend(arms=A, retract=True, apply=True)])
def test_a_reset_or_a_retraction_leaves_no_trace_in_any_belief(scope, undo):
    spoiled, clean = taught(scope, spoil), taught(scope)
    assert means(spoiled) != pytest.approx(means(clean), abs=0.05)
    undo(spoiled)
    assert means(spoiled) == pytest.approx(means(clean), abs=0.003)
    assert width(spoiled, A) == pytest.approx(width(clean, A), abs=0.003)


@every_scope
def test_amended_grades_give_the_beliefs_that_the_right_ones_would_have(scope):
    amended, right = taught(scope, spoil), taught(scope, lambda selector: spoil(selector, grade=0.9))
    amended.amend(arms=A, grade=0.9, apply=True)
    assert means(amended) == pytest.approx(means(right), abs=0.001)


@every_scope
def test_a_merge_gives_the_beliefs_of_one_arm_with_that_record(scope):
    merged = taught(scope, lambda selector: spoil(selector, "typo"), arms=[*ARMS, "typo"])
    merged.alias_arm("typo", A)
    assert means(merged) == pytest.approx(means(taught(scope, spoil)), abs=0.001)


@every_scope
def test_a_rebuild_gives_the_beliefs_of_a_bandit_that_always_had_the_rule(scope):
    rebuilt = taught("none" if scope == "global" else "global", spoil)
    rebuilt.rebuild(**RULES[scope], apply=True)
    always = taught(scope, spoil)
    assert means(rebuilt) == pytest.approx(means(always), abs=0.001)
    assert width(rebuilt, A) == pytest.approx(width(always, A), abs=0.001)


def test_it_works_from_an_imported_snapshot_and_its_contexts():
    def record(code, docs):
        cells = {"category=code": code, "category=docs": docs}
        contexts = {key: Cell(1 + wins, 201 - wins, 200, wins, None) for key, wins in cells.items()}
        return ArmSnapshot(Cell(1 + code + docs, 401 - code - docs, 400, code + docs, None), contexts)

    selector = usual()
    take_over(selector, Snapshot({A: record(180, 80), B: record(80, 160), C: record(40, 40)}, 1200))
    assert means(selector) == pytest.approx({A: 0.65, B: 0.6, C: 0.2}, abs=0.03)
    assert probabilities(selector, {"category": "code"})[A] > 0.9
    assert probabilities(selector, {"category": "docs"})[B] > 0.9


def test_mending_the_fit_for_one_arm_after_another_gives_what_fitting_afresh_does():
    arms, rng = [f"h{n % 3}:m{n // 3}" for n in range(8)], np.random.default_rng(0)
    calibration = Calibration(0.5, 0.2, 0.8, harness=0.002, model=0.02, arm=0.005, effort=0.002)
    design = design_of(State(arms=dict.fromkeys(arms)), calibration, None)
    columns, prior = design.columns, priors.prior_of(design, calibration)
    precisions, levels = np.zeros((2, len(arms)))
    fit = effects.fit(columns, prior, precisions, levels)
    for row in rng.integers(len(arms), size=200):
        was = precisions[row], levels[row]
        precisions[row], levels[row] = rng.choice([0, 5, 1e7]) * rng.random(), rng.random()
        fit = effects.refit(fit, columns, row, was, precisions[row], levels)
    for mended, fresh in zip(fit, effects.fit(columns, prior, precisions, levels), strict=True):
        assert mended == pytest.approx(fresh, abs=1e-10)


def test_one_arms_outlier_in_a_context_leaves_the_other_arms_as_sure_as_they_were():
    selector = usual()
    teach(selector, judge({C: 0.6}, 0.02), [C], 20)
    for kind in "xy" * 5:
        teach(selector, judge({B: 0.7}, 0.02), [B], 20, context={"kind": kind})
    before = width(selector, C)
    selector.observe(A, 0, context={"kind": "x"})
    selector.apply_decay(B, rate=1.0)  # brings on a refit
    assert width(selector, C) < 1.5 * before
