"""`solve`, which is `selector run --ladder` for Python."""

import math
import os
import signal
from collections.abc import Callable, Iterable, Sequence

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.client.selector import AnyContext, Arms, Selector
from selector.config.launch import split_command
from selector.runner.job import RunJob
from selector.runner.ladder import MAX_OUTAGES, Climb, LadderOptions, new_task_id
from selector.runner.python_caller import PythonCaller
from selector.runner.task_results import AttemptResult, TaskResult


def solve(
    selector: Selector,
    prompt: str,
    *,
    check: str | Iterable[str] = (),
    grader: str | None = None,
    task: str | None = None,
    rungs: int | None = None,
    context: AnyContext | None = None,
    only: Arms = (),
    exclude: Arms = (),
    command: str | Sequence[str] = (),
    worktree: bool = False,
    in_place: bool = False,
    feedback: bool = False,
    timeout: float | None = None,
    grader_timeout: float = 1800.0,
    max_outages: int = MAX_OUTAGES,
    on_attempt: Callable[[AttemptResult], object] | None = None,
) -> TaskResult:
    """Run agents on a task in the current folder, one after another, until it is solved or the bandit gives up.

    This is the loop of `selector run --ladder`. Each failed attempt is kept as a git ref and undone, so only the
    winner's changes remain. The agents' output goes to their transcripts, and progress to the "selector" logger. On the
    main thread, Ctrl-C ends the attempt and puts the folder back before `KeyboardInterrupt` is raised.

    Args:
        selector: The bandit that picks the arms and learns from the grades.
        prompt: The task to give each agent.
        check: One or more lines for `sh`, which all exit with 0 once the task is done.
        grader: A command that prints a grade from 0 to 1. With checks, it grades only the attempts that pass them.
        task: The task's id; by default one is generated. The same id resumes the task, even after a kill.
        rungs: The most graded attempts, from 1 to 20. Defaults to the setting `ladder.rungs`.
        context: Key-value pairs that describe the task, such as `{"category": "code"}`.
        only: Pick only among these arms, harnesses or pools.
        exclude: Do not pick these arms, harnesses or pools.
        command: A command to run in place of each harness's own. It may contain {arm}, {harness}, {model}, {effort},
            {id}, {prompt_file} and {prompt}.
        worktree: Work in a git worktree and leave the winner on a branch, so that several threads or processes can
            solve tasks in one repository.
        in_place: Do not undo failed attempts. Outside git, this is needed.
        feedback: Add the end of a failed check's output to the next attempt's prompt.
        timeout: Stop a harness after this many seconds.
        grader_timeout: The time limit in seconds for the grader and for each check.
        max_outages: Stop once this many attempts have been voided. They use no rung.
        on_attempt: A function to call after each attempt, once its work has been undone or delivered.

    Returns:
        How the task ended, what it cost, and each attempt. An unsolved task is a result, and not an error.

    Raises:
        Refused: An argument is invalid, there is neither a check nor a grader, no arm can run here, or the folder
            cannot be saved.
        Conflict: This task or another is running here, or the folder holds the work of another task's killed run.
        TryLater: The bandit could not be reached at the start.
        StorageFailed: The folder could not be saved or put back. The same `task` resumes.
    """
    if not isinstance(selector, Selector) or not isinstance(prompt, str):
        raise Refused("solve takes a Selector and the prompt's text, as in solve(Selector.open(), path.read_text())")
    for name, limit in {"timeout": timeout, "grader_timeout": grader_timeout, "max_outages": max_outages}.items():
        if not (isinstance(limit, int | float) and 0 < limit < math.inf) and (name, limit) != ("timeout", None):
            raise Refused(f"{name} is {quoted(limit)}; give a number above 0")
    if not isinstance(task, str | None) or not isinstance(rungs, int | None):
        raise Refused(f"the task is {quoted(task)} and the rungs {quoted(rungs)}; give text and a whole number")
    words = split_command(command) if isinstance(command, str) else _texts("command", command)
    grader = None if grader is None else _texts("grader", [grader])[0]
    job = RunJob(prompt, None, _texts("check", check), grader, words, None, timeout, grader_timeout)
    options = LadderOptions(new_task_id() if task is None else task, rungs, worktree, in_place, feedback, max_outages)
    pick = {"context": context, "only": _texts("only", only), "exclude": _texts("exclude", exclude)}
    climb = Climb(caller := PythonCaller(selector), job, options, pick)

    def report(attempt: AttemptResult) -> None:
        for warning in attempt.warnings:
            caller.warn(warning)
        if on_attempt:
            on_attempt(attempt)

    result = climb.run((_drop, _drop), lambda: caller.say(f"task {options.task} begins"), report)
    if climb.signals:
        signal.raise_signal(climb.signals[0])
    return result


def _texts(name: str, given: object) -> list[str]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in items]
    if not all(isinstance(each, str) for each in texts):
        raise Refused(f"{name} is {quoted(given)}; give text")
    return [str(each) for each in texts]


def _drop(output: bytes) -> None:
    pass
