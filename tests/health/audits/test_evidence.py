import json
import sqlite3
from contextlib import closing

import pytest

from tests.health.benches import Bench, left_after_fix, on_disk


@pytest.mark.parametrize(
    ("kind", "wrong", "right"), [("one-of", "global", "per-arm"), ("many-of", "per-arm", "global")]
)
def test_a_decay_scope_that_does_not_suit_the_kind_is_a_fault(cli, home, kind, wrong, right):
    assert not Bench(kind=kind, decay=right).findings()
    assert not left_after_fix(cli, on_disk(Bench(kind=kind, decay=wrong), home), "decay-scope")


@pytest.mark.parametrize("decay", ["per-arm", "none", {"rate": 0.8}, {"half_life": "6h"}])
def test_what_the_user_chose_to_forget_is_no_fault(decay):
    bench = Bench(decay=decay).observe(40).play(100)
    assert not bench.faults()
    bench.selector.apply_decay(all=True, rate=0.5)
    bench.selector.reset_arms("beta:two")
    assert not bench.play(20).faults()
    bench.selector.rebuild("per-arm", rate=0.95, apply=True)
    assert not bench.play(20).faults()


def test_a_posterior_that_drops_its_updates_is_frozen():
    bench = Bench().observe(30)
    arm = bench.selector._backend.bandit.view().state.arms["alpha:one"]
    held = arm.evidence.at(arm.clock)
    bench.observe(3)
    arm.evidence = held
    assert [(each.check, each.arm) for each in bench.faults()] == [("frozen-posterior", "alpha:one")]
    bench.selector.rebuild(apply=True)
    assert not bench.faults()


def test_a_posterior_too_heavy_to_follow_its_grades_is_frozen(cli, home):
    bench = Bench(decay="none").observe(1000, ["alpha:one"])
    assert not bench.findings()
    bench.rates["alpha:one"] = 0.35
    assert not left_after_fix(cli, on_disk(bench.observe(200, ["alpha:one"]), home), "frozen-posterior")


def test_a_file_that_counts_updates_and_stays_at_the_prior_is_frozen(cli, home, tmp_path):
    on_disk(Bench().observe(20), home)
    content = cli("export").json
    content["arms"]["beta:two"] |= {"alpha": 1.0, "beta": 1.0}
    (path := tmp_path / "theirs.json").write_text(json.dumps(content))
    findings = cli("audit", path, "--json", status=1).json["findings"]
    assert [(each["check"], each["arm"]) for each in findings] == [("frozen-posterior", "beta:two")]


def test_an_edited_ledger_does_not_match_what_is_served(cli, home):
    selector = on_disk(Bench().observe(80), home)
    selector.observe("alpha:one", 1)
    assert not selector.audit().findings
    with closing(sqlite3.connect(home / "ledger.db")) as db, db:
        db.execute("UPDATE events SET body = json_set(body, '$.outcome.credits[0][1]', 0.5) WHERE seq = 2")
    assert not left_after_fix(cli, selector, "ledger-mismatch")


def test_a_poor_arm_that_a_chosen_decay_has_faded_is_only_a_note():
    bench = Bench().observe(100, ["gamma:three"], lambda arm: 0.1)
    bench.selector.apply_decay("gamma:three", rate=0.01)
    assert [(each.check, each.severity) for each in bench.findings()] == [("inflated-posterior", "note")]
