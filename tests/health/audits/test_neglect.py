"""The checks for what keeps the policy from the best arm: no trial, a wrong cost, or erased evidence."""

import pytest

from tests.health.benches import Bench, left_after_fix, on_disk

ONE, TWO, THREE = "alpha:one", "beta:two", "gamma:three"


def shut_out(**settings):
    bench = Bench(policy="pooled", **settings).observe(1, [ONE], lambda arm: 0.0).observe(20, [THREE])
    for _ in range(200):
        bench.selector.reward(bench.select(only=[TWO]).id, bench.toss(TWO))
    return bench


@pytest.mark.parametrize(("auto", "cause"), [(True, "--only or --exclude"), (False, "Force-explore is off")])
def test_a_starved_arm_is_named_and_the_fix_gives_it_its_trial(auto, cause, home, cli):
    bench = shut_out(explore={"auto": auto})
    (finding,) = bench.findings()
    assert (finding.check, finding.arm, cause in finding.message) == ("starved-arm", ONE, True)
    bench.selector = on_disk(bench, home)
    cli(*finding.fix.split()[1:])
    assert not bench.play(12).findings("starved-arm")


def test_an_arm_is_not_starved_while_it_rests_or_is_limited_to_other_tasks():
    limited = shut_out(limits={ONE: {"only": {"category": "docs"}}})
    assert [each.check for each in limited.findings()] == ["inert-guard"]  # no session has a category
    bench = shut_out()
    bench.selector.block(ONE, until="2h")
    assert not bench.findings("starved-arm")


def costly(kind="one-of", cost=250.0, **observation):
    bench = Bench(kind=kind, policy="pooled")
    for _ in range(3):
        bench.selector.observe(ONE, 0.5, cost=2.5)
    bench.selector.observe(**{"arms": ONE, "grade": 0.25} | observation, id="in cents", cost=cost)
    return bench


def test_a_cost_far_out_of_line_is_named_and_the_fix_amends_only_the_cost(home, cli):
    selector = on_disk(costly(), home)
    (finding,) = selector.audit().findings
    assert (finding.check, finding.arm, finding.figures) == ("cost-outlier", ONE, {"cost": 250, "usual": 2.5})
    before = selector.status().arms[ONE]
    assert not left_after_fix(cli, selector, "cost-outlier")
    after = selector.status().arms[ONE]
    assert (after.alpha, after.beta, after.spend) == pytest.approx((before.alpha, before.beta, 10))


def test_the_fix_keeps_each_arms_grade_in_a_session_of_several(home, cli):
    selector = on_disk(costly("many-of", arms=[ONE, TWO], grade={ONE: 0.25, TWO: 1.0}), home)
    assert not left_after_fix(cli, selector, "cost-outlier")
    assert selector.status().arms[TWO].lifetime_mean == 1


def test_a_long_session_or_one_of_an_expensive_kind_is_no_outlier():
    assert not costly(cost=30.0).findings()
    bench = costly(context={"size": "huge"}).observe(300, [ONE])
    for cost in [2.5] * 100 + [200.0]:
        bench.selector.observe(ONE, bench.toss(ONE), cost=cost, context={"size": "huge" if cost > 10 else "small"})
    assert not bench.findings("cost-outlier")


@pytest.mark.parametrize("decay", [{"scope": "per-arm", "rate": 0.99}, {"half_life": "6h"}])
def test_a_context_that_decay_erased_is_named_and_the_fix_brings_it_back(decay, home, cli):
    bench = Bench({ONE: 0.7, TWO: 0.5}, policy="pooled", decay=decay).observe(16, context={"category": "first"})
    assert not bench.findings("erased-context")
    (finding,) = bench.observe(200, context={"category": "later"}).findings("erased-context")
    assert "category=first keeps" in finding.message
    assert "category=later" not in finding.message
    words = finding.fix.split()
    option = {"rate": float(words[-2]), "scope": "per-arm"} if "--rate" in words else {"half_life": words[-2]}
    on_disk(bench, home)
    cli(*words[1:])
    bench.selector.rebuild(**option, apply=True)
    assert not bench.findings("erased-context")


def test_an_import_that_erases_a_context_for_a_few_arms_says_so(home, cli, tmp_path):
    cli("init", "--arm", "a:0", "--decay", "per-arm")
    rows = [
        f"a:{arm},{n % 2},{category},2026-01-0{day if arm else 3 - day}"
        for arm in range(4)
        for category, day, count in (("big", 1, 200), ("small", 2, 16))
        for n in range(count * (1 if arm else 1 + 2 * (category == "big")))
    ]
    (tmp_path / "rows.csv").write_text("\n".join(["arm,grade,category,date", *rows]))
    [finding] = cli("import", tmp_path / "rows.csv", "--add-arms", "--json").json["findings"]
    assert "of the 16 grades of 1 arm." in finding["message"]
    cli(*finding["fix"].split()[1:])
    assert "erased-context" not in cli("audit").out


def test_a_context_that_is_no_longer_seen_is_left_to_decay():
    bench = Bench({ONE: 0.7}, policy="pooled", decay={"rate": 0.9}).observe(16, context={"category": "first"})
    assert not bench.observe(2500, context={"category": "later"}).findings("erased-context")


@pytest.mark.parametrize(
    ("usual", "wrong"),
    [([1.0] * 60, [100.0] * 2), ([1.0] * 300, [200.0] * 5), ([0.0] * 30, [500.0]), ([], [300.0]), ([], [300.0] * 2)],
    ids=["two", "five", "on a free arm", "the only cost", "the only two"],
)
def test_outliers_do_not_hide_each_other_or_behind_a_short_record(usual, wrong):
    selector = Bench(policy="pooled").selector
    selector.observe(TWO, 0.5, cost=1.0)
    for number, cost in enumerate(usual + wrong):
        selector.observe(ONE, number % 2, cost=cost)
    (finding,) = [each for each in selector.audit().findings if each.check == "cost-outlier"]
    assert (finding.arm, finding.figures["cost"], finding.figures["usual"] < 1.1) == (ONE, wrong[0], True)


def test_the_fix_for_an_arm_starved_in_one_context_allows_for_the_others():
    bench = Bench({ONE: 0.7, TWO: 0.6}, policy="pooled", explore={"auto": False})
    for _ in range(120):
        bench.observe(2, context={"kind": "x"}).observe(1, [ONE], context={"kind": "y"})
    (finding,) = bench.findings("starved-arm")
    bench.selector.explore(TWO, sessions := int(finding.fix.split()[-1]))
    for number in range(sessions):
        bench.selector.reward(bench.select(context={"kind": "xxxxy"[number % 5]}).id, bench.toss(TWO))
    assert not bench.findings("starved-arm")
