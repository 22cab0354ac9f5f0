import pytest

from selector import SelectorError
from tests.bandits import DAY, A, bandit


def checks(findings):
    return [finding.check for finding in findings]


def changes(selector):
    selector.audit(record=True)
    report = selector.reports().reports[-1]
    return checks(report.raised), checks(report.cleared)


def test_a_finding_is_raised_once_and_cleared_once_and_every_report_is_kept():
    selector = bandit("global")
    assert checks(selector.audit().findings) == ["decay-scope"]
    assert selector.reports().reports == []
    assert [changes(selector), changes(selector)] == [(["decay-scope"], []), ([], [])]
    selector.rebuild("per-arm", apply=True)
    assert [changes(selector), changes(selector)] == [([], ["decay-scope"]), ([], [])]
    assert [len(report.findings) for report in selector.reports().reports] == [1, 1, 0, 0]
    assert selector.reports(limit=3).reports == selector.reports().reports[1:]


def test_a_silence_shows_its_reason_and_ends_on_its_date(clock):
    selector = bandit("global", clock)
    selector.silence("decay-scope", reason="on purpose", until="2d")
    report = selector.audit()
    assert (report.findings, [each.reason for each in report.silenced]) == ([], ["on purpose"])
    assert changes(selector) == ([], [])
    clock.now += 2 * DAY
    assert changes(selector) == (["decay-scope"], [])


def test_silencing_a_raised_finding_neither_clears_it_nor_raises_it_again():
    selector = bandit("global")
    changes(selector)
    selector.silence("decay-scope", reason="known", until="2d")
    assert [changes(selector), changes(selector)] == [([], [])] * 2
    assert selector.silence("decay-scope", clear=True).changes == ["decay-scope is no longer silenced"]
    assert changes(selector) == ([], [])
    assert checks(selector.audit().findings) == ["decay-scope"]


def test_a_silence_on_one_arm_leaves_the_other_findings():
    selector = bandit("global")
    selector.silence("decay-scope", arm=A, reason="known", until="2d")
    assert checks(selector.audit().findings) == ["decay-scope"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"reason": None}, "give a reason and an end"),
        ({"until": None}, "give a reason and an end"),
        ({"clear": True}, "give a reason and an end"),
        ({"until": "2020-01-01"}, "has passed"),
        ({"until": "soon"}, "not a time"),
        ({"arm": "gpt"}, "no arm is called"),
        ({"check": "decay_scope"}, "did you mean 'decay-scope'"),
    ],
)
def test_a_bad_silence_is_refused(fields, cause):
    selector = bandit("global")
    with pytest.raises(SelectorError, match=cause):
        selector.silence(**{"check": "decay-scope", "reason": "known", "until": "2d"} | fields)
    assert len(selector.log().events) == 1
