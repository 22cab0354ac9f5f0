"""The loop behind `run --ladder`: attempt a task from a clean start until it is solved or the bandit gives up."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from selector.base import validation
from selector.base.errors import Refused, StorageFailed, TaskSettled, TryLater
from selector.base.wording import counted, listed
from selector.client.outbox import Posted
from selector.config.ladder import check_rungs
from selector.runner.attempts import OUTAGES, WORTH_ANOTHER_ARM, report_of, runnable_arms, saver, without_arm
from selector.runner.caller import Body, Caller
from selector.runner.claims import claimed, launcher_name
from selector.runner.commands import Commands
from selector.runner.feedback import keep_failure, with_feedback
from selector.runner.git.keeper import KeptWork
from selector.runner.job import JobTools, RunJob
from selector.runner.journal import OpenAttempt
from selector.runner.processes import WORKING, Sink, deferred_signals
from selector.runner.resume import find_task, has_won, recover
from selector.runner.session import Result, Runner
from selector.runner.strays import end_strays, new_mark
from selector.runner.task_results import AttemptResult, TaskEnd, TaskResult
from selector.runner.workplaces import Workplace, workplace_for

MAX_OUTAGES = 5
_FROM_REPORT = ("id", "grade", "passed", "reason", "why", "cost", "estimated", "metrics", "exit_code", "timed_out")


def new_task_id() -> str:
    return f"task-{os.urandom(4).hex()}"


@dataclass(frozen=True)
class LadderOptions:
    task: str
    rungs: int | None = None
    worktree: bool = False
    in_place: bool = False
    feedback: bool = False
    max_outages: int = MAX_OUTAGES


class _Stop(Exception):
    def __init__(self, status: TaskEnd, why: str) -> None:
        self.status, self.why = status, why


class Climb:
    """One run of a task. `pick` has the fields of each select. `signals` has any stop signals, after the run."""

    def __init__(self, caller: Caller, job: RunJob, options: LadderOptions, pick: Body) -> None:
        validation.check_text("the task id", options.task)
        if options.rungs is not None:
            check_rungs(options.rungs)
        if not job.checks and job.grader is None:
            raise Refused("a ladder must know whether an attempt solved the task; give it a --check or a --grader")
        if options.feedback and not (job.checks and (job.text is not None or job.prompt_file is not None)):
            raise Refused("--feedback adds the output of a failed check to the prompt; give it a --check and a prompt")
        self._caller, self._job, self._options = caller, job, options
        self._pick: Body = pick | {"task": options.task, "rungs": options.rungs, "launcher": launcher_name(caller.root)}
        self._place: Workplace = workplace_for(caller, options.task, options.worktree, options.in_place)
        self._excluded = pick["exclude"]
        self._attempts: list[AttemptResult] = []
        self._story: Body = {}
        self._mark, self._home = new_mark(), Path.cwd()
        self.signals: list[int] = []

    def preview(self, show: Callable[[Commands, Body], None]) -> None:
        """Pass `show` the decision that would come next, and change nothing."""
        with self._job.validated() as tools:
            commands = self._commands(tools, self._caller.read("status"))
            show(commands, self._caller.change("select", preview=True, **self._pick))

    def run(
        self, shown: tuple[Sink, Sink], on_start: Callable[[], None], on_attempt: Callable[[AttemptResult], None]
    ) -> TaskResult:
        caller, place, task = self._caller, self._place, self._options.task
        status = caller.read("status")
        with ExitStack() as stack:
            stack.enter_context(claimed(caller.root, caller.name, task, "task"))
            stack.enter_context(place.journal.locked())
            # This comes first, because the killed attempt may have changed the prompt file or the check's script.
            rescued = recover(caller, place)
            _reenter(self._home)
            self._story = find_task(caller, task)
            tools = stack.enter_context(self._job.validated())
            commands = self._commands(tools, status)
            try:
                self._select(preview=True)  # so that nothing is saved or made for a task that is over
                stack.enter_context(place.prepared(commands.settings.keep_transcripts))
                self.signals = stack.enter_context(deferred_signals())
                runner = self._job.runner(caller, tools, commands, shown, self.signals)
                on_start()
                self._warn_of_false_winner()
                while True:
                    self._attempts.append(attempt := self._attempt(runner))
                    on_attempt(attempt)
                    self._stop_if_over(attempt)
            except _Stop as stop:
                return self._result(stop, rescued)

    def _commands(self, tools: JobTools, status: Body) -> Commands:
        commands, pick = self._job.commands(self._caller, tools, status), self._pick
        pick["only"] = runnable_arms(self._caller, status, commands, pick["only"], pick["exclude"], "id")
        return commands

    def _warn_of_false_winner(self) -> None:
        graded = [each for each in self._story["attempts"] if each["grade"] is not None]
        if graded and graded[-1].get("taken_back"):
            self._caller.warn(
                f"the pass of session {graded[-1]['id']} was taken back. If its change is still in this folder, the"
                " next arm is graded on top of it: stop with Ctrl-C, and undo it first"
            )

    def _select(self, preview: bool = False) -> Body:
        if self.signals:
            raise _Stop("interrupted", "the run was stopped")
        try:
            return self._caller.change("select", preview=preview, **self._pick)
        except TaskSettled as end:
            if self._is_open_to_voided_arms():
                raise self._after_voids(", and no other arm may try") from None
            raise _Stop(cast("TaskEnd", end.reason), str(end)) from None
        except TryLater as error:
            raise _Stop("outage", str(error)) from None

    def _is_open_to_voided_arms(self) -> bool:
        """Return whether the task is over only because this run has left out the arms that it voided."""
        if self._pick["exclude"] == self._excluded:
            return False
        try:
            self._caller.change("select", preview=True, **self._pick | {"exclude": self._excluded})
        except (TaskSettled, TryLater) as error:
            return isinstance(error, TryLater)
        return True

    def _attempt(self, runner: Runner) -> AttemptResult:
        """Pick, run and grade one attempt, and then deliver or undo its work."""
        runner = replace(runner, commands=self._told(runner), folder=self._place.folder)
        runner.variables = {self._mark: WORKING}
        decision, result, posted = self._run_and_post(runner)
        keep_failure(result)
        solved = self._verdict(decision["id"], result, posted)
        kept = self._settle(decision, result, solved)
        report = report_of(decision["id"], result, posted)
        self._pick = self._pick | {"force_explore": False}
        return AttemptResult(
            **{name: report[name] for name in _FROM_REPORT},
            arm=decision["arm"],
            rung=decision["rung"],
            plan=decision["plan"]["text"],
            solved=bool(solved),
            transcript=report["transcript"],
            ref=kept.ref,
            warnings=[*report["warnings"], *kept.notes],
        )

    def _told(self, runner: Runner) -> Commands:
        """Return the commands, with the last failure added to their prompt if that was asked for."""
        graded = [each["id"] for each in self._story["attempts"] if each["grade"] is not None]
        if not (self._options.feedback and graded and (prompt := runner.commands.prompt)):
            return runner.commands
        told = with_feedback(prompt, runner.transcripts, graded[-1], was_undone=not self._options.in_place)
        if told is None:
            self._caller.warn(f"there is no feedback from session {graded[-1]}, as no failed check of it is kept here")
        return replace(runner.commands, prompt=told or prompt)

    def _run_and_post(self, runner: Runner) -> tuple[Body, Result, Posted]:
        caller, before = self._caller, runner.snapshot_folder()
        decision = self._select()
        session_id, picked = decision["id"], {"picked": decision["arm"]}
        self._place.journal.write(entry := self._place.new_attempt(session_id, self._mark))
        caller.say(f"selector: plan: {decision['plan']['text']}")
        caller.say(f"selector: rung {decision['rung']}: session {session_id} runs {decision['arm']}")
        with caller.holding() as held:
            result = runner.run(decision, before, saver(held, decision))
            _void_if_ungraded(result, bool(self.signals))
            self._note_ending(entry, request := result.ending.request(session_id) | picked)
            return decision, result, caller.post(request, held=held)

    def _note_ending(self, entry: OpenAttempt, request: Body) -> None:
        entry.ending = request
        with suppress(StorageFailed):  # a full disk must not keep the grade from the bandit
            self._place.journal.write(entry)

    def _verdict(self, session_id: str, result: Result, posted: Posted) -> bool | None:
        """Return whether the session solved the task, or None if only the bandit knows and it does not answer."""
        if posted.receipt or posted.refused:
            with suppress(TryLater, StorageFailed):
                self._story = find_task(self._caller, self._options.task)
                return has_won(self._story, session_id)
        self._story["spent"] += result.ending.cost or 0.0
        return None if result.ending.grade or any(result.ending.signals.values()) else False

    def _settle(self, decision: Body, result: Result, solved: bool | None) -> KeptWork:
        place = self._place
        if solved is None:
            return KeptWork()
        subject = f"Rung {decision['rung']} of task {place.task}, by {decision['arm']}\n\n"
        subject += f"Session {decision['id']}: {result.ending.why}"
        if not solved or self._options.worktree:
            end_strays(self._mark)
        try:
            kept = place.deliver(subject, decision["rung"]) if solved else place.undo(subject, number=decision["rung"])
        except (Refused, StorageFailed) as error:
            raise StorageFailed(
                f"the work of session {decision['id']} is still in {place.folder}: {str(error).rstrip('.')}."
                f" Once that is fixed, resume task {place.task!r}"
            ) from None
        place.journal.clear()
        _reenter(self._home)
        return kept

    def _stop_if_over(self, attempt: AttemptResult) -> None:
        if attempt.solved:
            raise _Stop("solved", f"{attempt.arm} solved it on rung {attempt.rung}")
        if self._place.journal.path.exists():
            why = "the bandit did not answer, so the last attempt's work stays where it is until the task is resumed"
            raise _Stop("outage", why)
        if self.signals or attempt.reason == "cancelled":
            raise _Stop("interrupted", "the run was stopped")
        if attempt.reason in WORTH_ANOTHER_ARM:
            self._pick = without_arm(self._pick, attempt.arm, attempt.reason)
            if set(self._pick["only"]) <= set(self._pick["exclude"]):
                raise self._after_voids(", and no arm is left")
            if sum(bool(each.reason) for each in self._attempts) >= self._options.max_outages:
                raise self._after_voids("")
        elif attempt.reason:
            raise _Stop("ungraded", attempt.why)

    def _after_voids(self, more: str) -> _Stop:
        reasons = [each.reason for each in self._attempts if each.reason]
        why = f"{counted(len(reasons), 'attempt')} ended without a grade ({listed(dict.fromkeys(reasons))}){more}"
        return _Stop("outage" if set(reasons) & set(OUTAGES) else "ungraded", why)

    def _result(self, stop: _Stop, rescued: str | None) -> TaskResult:
        winner = next((each for each in self._story["attempts"] if each["solved"]), None)
        if winner and not self._attempts:
            self._place.find_winner(winner["id"])
        return TaskResult(
            task=self._options.task,
            status=stop.status,
            solved=stop.status == "solved",
            why=stop.why,
            arm=winner and winner["arm"],
            spent=self._story["spent"],
            attempts=self._attempts,
            start=self._place.start_ref,
            rescued=rescued,
            branch=self._place.branch,
        )


def _void_if_ungraded(result: Result, interrupted: bool) -> None:
    """A pending attempt would block its task, and its work is about to be undone, so nobody could grade it later."""
    ending = result.ending
    if ending.grade is None and not (ending.signals or ending.reason):
        ending.void("cancelled" if interrupted else "bad-grade", result.problem or ending.why)


def _reenter(folder: Path) -> None:
    """Go into the current folder again, if an attempt deleted it and it was made anew."""
    with suppress(OSError):
        if not folder.samefile("."):
            os.chdir(folder)
