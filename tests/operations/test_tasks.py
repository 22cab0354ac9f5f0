"""A task's life: its rungs, its endings, and how it looks on every face."""

import pickle

import msgspec
import pytest

from selector import Conflict, NotFound, Refused, Selector, TaskSettled
from selector.lab import Log
from selector.policies import POLICIES
from selector.service.creation import init
from tests.bandits import DAY, A, B, C, bandit, beta_of
from tests.support import ARMS, ask
from tests.tasks import World, fail, ladder_bandit, taught

every_policy = pytest.mark.parametrize("policy", POLICIES)


def settled(selector, task="t", **request):
    with pytest.raises(TaskSettled) as caught:
        selector.select(task=task, **request)
    return caught.value


@every_policy
def test_a_task_ends_when_it_is_solved(policy):
    selector = bandit(policy=policy)
    first, second = fail(selector), selector.select(task="t")
    selector.reward(second.id, 1)
    assert [(each.task, each.rung) for each in (first, second)] == [("t", 1), ("t", 2)]
    assert sum(second.probabilities.values()) == pytest.approx(1)
    end = settled(selector)
    assert (end.reason, second.arm in str(end), second.id in str(end)) == ("solved", True, True)
    assert selector.select(task="another").rung == 1


@every_policy
@pytest.mark.parametrize(("settings", "given", "rungs"), [({}, None, 3), ({"rungs": 2}, None, 2), ({"rungs": 3}, 1, 1)])
def test_a_task_ends_when_it_is_out_of_rungs(policy, settings, given, rungs):
    selector = bandit(policy=policy, ladder=settings)
    decisions = [fail(selector, rungs=None if n else given) for n in range(rungs)]
    assert [len(each.plan.steps) for each in decisions] == list(range(rungs, 0, -1))
    assert (settled(selector).reason, selector.explain("t").task.status) == ("out-of-rungs", "out-of-rungs")


def test_more_rungs_reopen_a_task_and_its_plan_covers_them_all():
    selector = bandit(ladder={"rungs": 1})
    fail(selector)
    decision = selector.select(task="t", rungs=6)
    assert (decision.rung, len(decision.plan.steps)) == (2, 5)


@pytest.mark.parametrize(("solved", "grade", "is_solved"), [(0.5, 0.5, True), (0.5, 0.49, False), (0.9, 0.8, False)])
def test_the_settings_say_which_grade_solves(solved, grade, is_solved):
    selector = bandit(ladder={"solved": solved})
    selector.reward(selector.select(task="t").id, grade)
    assert selector.explain("t").task.status == ("solved" if is_solved else "open")


def test_a_void_and_an_expiry_use_no_rung_and_a_late_pass_still_solves(clock):
    selector = bandit(clock=clock, ladder={"rungs": 1})
    selector.finish(selector.select(task="t").id, reason="cancelled", cost=0.25)
    late = selector.select(task="t")
    clock.now += 2 * DAY
    third = selector.select(task="t")
    assert (late.rung, third.rung) == (1, 1)
    selector.reward(late.id, 1, cost=1)
    task = selector.explain("t").task
    assert (task.status, task.spent) == ("solved", 1.25)
    assert [each.standing for each in task.attempts] == ["voided", "graded", "pending"]


def test_a_select_during_an_attempt_is_a_conflict_unless_it_repeats_that_select():
    selector = bandit()
    decision = selector.select(task="t", id="s")
    with pytest.raises(Conflict, match="selector void s --reason cancelled"):
        selector.select(task="t")
    again = selector.select(task="t", id="s")
    assert (again.arm, again.rung, again.plan, selector.status().pending) == (decision.arm, 1, decision.plan, 1)
    with pytest.raises(Conflict, match="not an attempt at task 'u'"):
        selector.select(task="u", id="s")


def test_a_voided_id_may_go_to_another_task():
    selector = bandit()
    selector.void(selector.select(task="t", id="s").id, "cancelled")
    selector.reward(selector.select(task="u", id="s").id, 1)
    assert (selector.select(task="t").rung, settled(selector, "u").reason) == (1, "solved")


def test_an_amended_grade_reopens_a_task_and_a_retraction_gives_its_rung_back():
    selector = bandit()
    selector.reward((first := selector.select(task="t")).id, 1)
    selector.reward(first.id, 0, amend=True)
    assert fail(selector).rung == 2
    selector.void(first.id, "bad-grade", amend=True)
    assert selector.select(task="t").rung == 2


def test_a_retry_keeps_the_context_of_the_attempt_before():
    selector = bandit()
    fail(selector, context={"category": "code", "repo": "a"})
    assert fail(selector).context == {"category": "code", "repo": "a"}
    assert fail(selector, context={"repo": ""}).context == {"category": "code"}


def test_a_task_outlives_a_merge_of_its_arms():
    selector = bandit(policy="thompson")
    fail(selector, only=A)
    selector.alias_arm(A, B)
    assert fail(selector).arm == C
    assert [each.arm for each in selector.explain("t").task.attempts] == [B, C]


def test_a_retry_is_in_alpha_and_beta_like_any_grade():
    selector = bandit()
    fail(selector, only=A), fail(selector, only=B)
    assert beta_of(selector, A) == beta_of(selector, B) == (1, 2)


def test_a_task_may_have_the_name_of_a_session_or_an_arm():
    selector = bandit()
    selector.reward(selector.select(task="same", id="same").id, 0)
    selector.select(task=A)
    assert selector.explain("same").session
    assert [selector.explain(name, task=True).task.status for name in ("same", A)] == ["open", "pending"]
    with pytest.raises(NotFound, match="no task has the id"):
        selector.explain(B, task=True)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"task": " "}, "task id is empty"),
        ({"task": "a\tb"}, "control character"),
        ({"task": "t" * 5000}, "shorten it"),
        ({"task": "t", "rungs": 0}, "give 1 to 20"),
        ({"rungs": 2}, "give the task's id"),
    ],
)
def test_a_bad_request_records_nothing(request_, message):
    selector = bandit()
    with pytest.raises(Refused, match=message):
        selector.select(**request_)
    assert selector.status().pending == 0


def test_a_many_of_bandit_has_no_tasks():
    with pytest.raises(Refused, match="use a one-of bandit"):
        bandit(kind="many-of").select(task="t")


@pytest.mark.parametrize(
    ("ladder", "message"),
    [
        (3, "ladder = { rungs = ... }"),
        (ARMS, "ladder = { pin = ... }"),
        ({"rungs": 0}, "give 1 to 20"),
        ({"rung": 2}, "rungs"),
        ({"solved": 0}, "above 0"),
        ({"max_cost": -1}, "give dollars"),
        ({"pin": ["codex:gpt-5.5"]}, "no arm is called"),
    ],
)
def test_bad_settings_name_their_fix(ladder, message):
    with pytest.raises(Refused, match=message):
        bandit(ladder=ladder)


def test_the_state_does_not_grow_with_old_tasks():
    selector, world, sizes = ladder_bandit(), World(), []
    for _ in range(2):
        world.run(selector, 200)
        sizes.append(len(msgspec.msgpack.encode(selector._backend.bandit.view().state)))
    assert sizes[1] < 1.1 * sizes[0]


def test_a_plain_select_says_nothing_of_tasks():
    selector = bandit()
    decision = selector.select()
    assert (decision.task, decision.rung, decision.plan, decision.warnings) == (None, None, None, [])
    assert selector.status().ladders == []


def test_a_ladder_that_ignores_cost_says_so_once_for_each_task():
    selector = bandit()
    assert ["worth $20" in "".join(fail(selector).warnings) for _ in range(2)] == [True, False]
    assert not taught().select(task="t").warnings


def test_the_error_survives_a_trip_between_processes():
    copy = pickle.loads(pickle.dumps(TaskSettled("it is over", "solved")))
    assert (str(copy), copy.reason) == ("it is over", "solved")


def test_a_task_on_the_command_line(home, cli):
    assert "a solved task is worth $20" in cli("init", "--arm", A, "--arm", B, "--worth", 20).out
    assert "cost_weight = 0.05" in (home / "selector.toml").read_text()
    assert f"plan first {A} (" in cli("select", "--task", "it's #1", "--id", "s1", "--ladder", 2, "--only", A).out
    cli("select", "--task", "it's #1", status=2)
    cli("reward", "s1", 0, "--cost", 0.5)
    assert "SELECTOR_RUNG='2'" in cli("select", "--task", "it's #1", "--id", "s2", "--shell").out
    cli("reward", "s2", 1)
    assert cli("select", "--task", "it's #1", "--json", status=3).json["reason"] == "solved"
    assert cli("select", "--task", "it's #1", "--shell", status=3).out.endswith("(exit 3)\n")
    story = " ".join(cli("explain", "it's #1").out.split())
    assert "is solved. It has had 2 attempts, for $0.50, not counting 1 with no reported cost" in story
    assert "today's ladders:\n  no context: first " in cli("status").out
    assert "on rung 2 of task" in cli("log").out
    assert cli("export", "--format", "jsonl").out.count('"task":"it\'s #1"') == 2
    assert cli("audit", "--json").json["findings"] == []


@pytest.mark.parametrize("worth", [0, -5, "nan"])
def test_init_refuses_a_task_with_no_worth(home, cli, worth):
    assert "worth" in cli("init", "--arm", A, "--worth", worth, status=2).err
    assert not home.exists()


def test_a_task_through_a_daemon_and_after_it(home, start_daemon):
    daemon = start_daemon(state := init(home, None, {"arms": ARMS, "ladder": {"rungs": 2}}))
    first = ask(state, "POST", "/v1/select", {"task": "t", "key": "k"}).json
    assert ask(state, "POST", "/v1/select", {"task": "t", "key": "k"}).json["id"] == first["id"]
    assert ask(state, "POST", "/v1/select", {"task": "t"}).status == 409
    with Selector.open(state) as selector:
        selector.reward(first["id"], 0)
        fail(selector)
        assert settled(selector).reason == "out-of-rungs"
    answer = ask(state, "POST", "/v1/select", {"task": "t"})
    assert (answer.status, answer.json["type"]) == (410, "urn:selector:task-settled")
    daemon.stop()
    assert settled(Selector.open(state)).reason == "out-of-rungs"


def test_two_replicas_share_a_task(pair):
    one, other = map(Selector.open, pair)
    first = one.select(task="t")
    with pytest.raises(Conflict):
        other.select(task="t")
    other.reward(first.id, 0)
    one.reward((second := other.select(task="t")).id, 1)
    assert (second.rung, settled(one).reason, settled(other).reason) == (2, "solved", "solved")


def test_each_pick_of_one_id_counts_toward_its_task():
    selector = bandit()
    for _ in range(3):
        selector.finish(selector.select(task="t", id="s").id, reason="cancelled", cost=0.5)
    assert selector.explain("t").task.spent == 1.5


def test_a_retry_that_another_arm_ran_counts_as_that_arms():
    beliefs = []
    for picked in ("cheap", "strong"):
        selector = taught()
        selector.void(selector.select().id, "cancelled")  # so that all the arms count as equally new
        for n in range(10):
            fail(selector, f"t{n}", only="middling")
            selector.reward(selector.select(task=f"t{n}", only=picked).id, n % 2, ran="cheap")
        beliefs.append(selector.status().arms["cheap"].belief.mean)
    assert beliefs[0] == pytest.approx(beliefs[1], abs=1e-3)


def test_the_lab_and_a_gptme_file_do_not_hide_retries(state, cli, tmp_path):
    with Selector.open(state) as selector:
        for n in range(12):
            selector.reward(selector.select(task=f"t{n}", only=A).id, n % 2)
            if not n % 2:
                fail(selector, f"t{n}", only=B)
        (table := tmp_path / "log.csv").write_text(cli("export", "--format", "csv").out)
        logs = Log.of(selector), Log.read(table)
    assert [(log.arms, len(log), "6 sessions after a task's first" in log.notes[-1]) for log in logs] == [
        ([A], 12, True)
    ] * 2
    assert f"{B} will look worse" in cli("export").err
    assert "6 rows after a failure" in cli("--bandit", "copy", "import", table, "--add-arms").err
    table.write_text(table.read_text().replace(",rung", ",step"))
    assert "met only hard tasks" in cli("lab", "ladder", table, status=2).err
