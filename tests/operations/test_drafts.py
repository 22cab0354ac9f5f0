"""A change that was drafted ahead must write what it would have written with no draft, whatever came in between."""

from copy import copy
from random import Random

import pytest

from selector.base.errors import SelectorError
from selector.model.events import Retimed
from selector.operations.amend import Amend
from selector.operations.arms import AliasArm, ResetArms
from selector.operations.decay import SetDecay
from selector.operations.drafts import attach
from selector.operations.grades import Observe, Reward, Void
from selector.operations.imports import ActivateHistory, PastSession, StageHistory
from selector.operations.rebuild import Rebuild
from selector.operations.select import Select
from selector.operations.settings import configure
from selector.operations.table import OPERATION_OF
from selector.service.bandit import Bandit, unwrap
from selector.store.memory import MemoryLedger
from tests.bandits import A, B, C
from tests.support import ARMS, Clock

CHANGES = {
    "regrade": Amend(arms=[A], grade=0.5, apply=True),
    "retract": Amend(arms=[A], retract=True, apply=True),
    "by id": Amend(grades={"a0": None, "a1": 0.9, "a2": 0.5, "both": 1.0, "open": 0.7, "void": 0.2}, apply=True),
    "rebuild": Rebuild(apply=True),
    "rebuild by a rule": Rebuild(scope="global", apply=True),
}
ORDINARY = {
    "nothing": [],
    "grades": [Observe(0.1, [A], id="new"), Observe(0.2, [B], id="other"), Select(id="later")],
    "an ending": [Reward("open", 0.3, ran=[A])],
    "corrections": [Reward("a0", 0.5, amend=True), Void("a1", "bad-grade", amend=True), Reward("a2", 0.1, amend=True)],
    "a grade given back": [Reward("void", 0.8, amend=True)],
    "a reset": [ResetArms([A])],
}
RARE = {"a merge": [AliasArm(B, A)], "another rate": [SetDecay(rate=0.5)], "an import": [ActivateHistory("f", 2)]}


def played(last_grade=0.4, clock=None):
    bandit = Bandit(MemoryLedger(), Random(0), clock or Clock())
    with bandit.transaction() as tx:
        configure(
            tx, {"arms": ARMS, "kind": "many-of", "policy": "thompson", "decay": {"scope": "per-arm", "rate": 0.9}}
        )
    run(bandit, StageHistory([PastSession("past", {A: 1.0})], "f"), Select(id="open"))
    run(bandit, *(Observe(n / 4, [A], id=f"a{n}", cost=1.0) for n in range(4)), Observe({A: 0.2, C: 0.6}, id="both"))
    run(bandit, Observe(1, [A], id="void"), Void("void", "bad-grade", amend=True), Observe(last_grade, [B], id="b"))
    return bandit


def run(bandit, *requests):
    return [unwrap(bandit.run([request])[0]) for request in requests]


def with_draft(request, tx):
    attach(request := copy(request), OPERATION_OF[type(request)].draft(tx, request))
    return request


def assert_same_as_undrafted(bandit, twin, drafted, request):
    assert run(bandit, drafted) == run(twin, request)
    assert list(bandit.ledger.events()) == list(twin.ledger.events())


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("meanwhile", ORDINARY | RARE)
def test_a_draft_changes_no_result(change, meanwhile):
    bandit, twin, request = played(), played(), CHANGES[change]
    early = bandit.view().dry_run()  # the ledger grows under a reader's state
    for each in (bandit, twin):
        run(each, *(ORDINARY | RARE)[meanwhile])
    assert_same_as_undrafted(bandit, twin, with_draft(request, early), request)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("meanwhile", ORDINARY)
def test_the_writer_reads_only_what_came_after_the_draft(change, meanwhile, monkeypatch):
    bandit = played()
    request, seq = with_draft(CHANGES[change], bandit.view()), bandit.view().state.seq
    run(bandit, *ORDINARY[meanwhile])
    starts, sessions, events, session = [], [], bandit.ledger.events, bandit.ledger.session
    monkeypatch.setattr(bandit.ledger, "events", lambda after=0: starts.append(after) or events(after))
    monkeypatch.setattr(bandit.ledger, "session", lambda name: sessions.append(name) or session(name))
    assert run(bandit, request)[0].applied
    assert min(starts) == seq
    assert not {"a3", "b"} & set(sessions)


@pytest.mark.parametrize("request_", [Amend(arms=[B], grade=0.4, apply=True), Rebuild(apply=True)])
@pytest.mark.parametrize("how", ["another", "restored", "retimed"])
def test_a_draft_of_events_that_have_changed_is_not_used(request_, how):
    tx = played(last_grade=0.4).view()
    tx.state.ledger += "x" * (how == "another")
    drafted, clock = with_draft(request_, tx), Clock()
    clock.now += how == "restored"
    bandit, twin = played(0.9, clock), played(0.9, clock)
    for each in (bandit, twin) if how == "retimed" else ():
        with each.transaction() as tx:
            tx.emit(Retimed(events=1, latest=0.0, moment=0.0))
    assert_same_as_undrafted(bandit, twin, drafted, request_)


@pytest.mark.parametrize("request_", [Amend(arms=[A], grade=0.5), Rebuild(scope="global")])
def test_a_preview_shows_the_ledger_as_its_state_has_it(request_):
    bandit, handler = played(), OPERATION_OF[type(request_)].handler
    early, expected = bandit.view().dry_run(), run(bandit, request_)
    run(bandit, *ORDINARY["grades"], *ORDINARY["corrections"])
    assert [handler(early, request_)] == expected


def test_a_client_cannot_send_a_draft():
    with pytest.raises(SelectorError, match="has no field 'draft'"):
        OPERATION_OF[Rebuild].decode(b'{"apply": true, "draft": {}}')
