"""The public Python API. Each method sends the same request as the matching CLI command and HTTP route."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Self, TypeVar

from selector.client.backends import Backend, InMemory, OutboxSender, OverTransport, plain
from selector.client.outbox import Outbox
from selector.client.places import split_urls, state_folder
from selector.client.transport import DEFAULT_TIMEOUT, LocalTransport
from selector.config.decay import Scope
from selector.model.events import VoidReason
from selector.operations.amend import Amended
from selector.operations.audit import AuditReport, KeptReport, Reports
from selector.operations.endings import Receipt
from selector.operations.explain import Explanation
from selector.operations.log import EventLog
from selector.operations.messages import Changed, Reply
from selector.operations.plateau import Plateau
from selector.operations.published import Coverage
from selector.operations.rebuild import Replayed
from selector.operations.select import Decision
from selector.operations.status import Status
from selector.operations.summary.records import Summary
from selector.operations.table import OPERATIONS

__all__ = ["Decision", "Selector"]

R = TypeVar("R", bound=Reply)
Arms = str | Iterable[str]
AnyContext = Mapping[str, str | int | float | bool | None]


class Selector:
    """A client for one bandit. Create it with `open`, `connect` or `in_memory`. It is thread-safe.

    An arm is one of the choices, usually "HARNESS:MODEL". A session is one run of an agent, and its grade is a reward
    from 0 to 1. A one-of bandit picks one arm for each session, and a many-of bandit picks several.

    >>> selector = Selector.in_memory({"arms": ["codex:gpt-5.4", "gptme:gpt-5.4"]}, seed=0)
    >>> decision = selector.select(context={"category": "code"})
    >>> selector.reward(decision.id, 0.7).arms[decision.arm].after.alpha
    1.7

    Every reply has a `warnings` list, and each warning is also logged once on the "selector" logger. Inside a `with`
    block, the ledger or the connection to the daemon stays open between calls, which makes them faster.

    Besides the errors that each method lists, any call can raise:

    - `Refused` if an argument has the wrong type, or if the call would rewrite a selector.toml that has an error.
    - `NotFound` if the bandit does not exist.
    - `Denied` if, over TCP, the token is missing or wrong, or is the agent token where the admin token is needed.
    - `TryLater` if the bandit stays busy or unreachable for `timeout` seconds.
    - `StorageFailed` if the ledger cannot be read or written.
    """

    def __init__(self, _backend: Backend) -> None:
        self._backend = _backend
        self._warned: set[str] = set()

    @classmethod
    def open(
        cls,
        state_dir: str | os.PathLike[str] | None = None,
        *,
        bandit: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> Self:
        """Open a bandit on this machine.

        Each call goes through the state folder's daemon if one is running, and otherwise uses the files directly. The
        bandit is not read until the first call, which raises `NotFound` if `selector init` has not created it.

        Args:
            state_dir: The state folder. Defaults to `$SELECTOR_STATE`, then `$XDG_STATE_HOME/selector`, then
                `~/.local/state/selector`.
            bandit: The name of a bandit in a subfolder. Defaults to the bandit at the root of the state folder.
            timeout: How many seconds a call keeps retrying a busy or unreachable bandit before it raises `TryLater`.

        Returns:
            A selector for that bandit.

        Raises:
            Refused: `state_dir` is an empty string.
        """
        root = state_folder(state_dir)
        connect = partial(LocalTransport, root, bandit)
        return cls(OverTransport(connect(timeout), OutboxSender(Outbox(root, None, bandit), connect, timeout)))

    @classmethod
    def connect(
        cls,
        url: str | Iterable[str],
        token: str | None = None,
        *,
        bandit: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        ca: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Use a daemon that runs with `--listen`, or several replicas with failover.

        No connection is made until the first call.

        Args:
            url: The daemon's URL, such as "http://127.0.0.1:8377". For replicas, give a list or a comma-separated
                string.
            token: The agent token or the admin token. Defaults to `$SELECTOR_TOKEN`.
            bandit: The name of a bandit. Defaults to the bandit at the root of the daemon's state folder.
            timeout: How many seconds a call keeps retrying a busy or unreachable bandit before it raises `TryLater`.
            ca: A PEM file with the certificate of a private CA. Defaults to `$SELECTOR_CA`, then the system's CAs.

        Returns:
            A selector for that bandit.

        Raises:
            Refused: A URL or the token is malformed, or the CA file cannot be read.
        """
        from selector.client.remote import RemoteTransport

        token = token or os.environ.get("SELECTOR_TOKEN")
        urls, sender = split_urls(url), None
        connect = partial(RemoteTransport, urls, token, bandit, ca=ca)
        with suppress(RuntimeError):  # a process with no home folder has no outbox either
            sender = OutboxSender(Outbox(state_folder(), ",".join(urls), bandit), connect, timeout)
        return cls(OverTransport(connect(timeout), sender))

    @classmethod
    def in_memory(
        cls, settings: Mapping[str, Any], seed: int | None = None, *, clock: Callable[[], float] = time.time
    ) -> Self:
        """Create a bandit that lives in this process and stores nothing, for tests and simulations.

        Args:
            settings: The settings, with the same keys as selector.toml. `arms` is required.
            seed: A seed for the random number generator, to make picks reproducible.
            clock: A function that returns the current time in epoch seconds.

        Returns:
            A selector for the new bandit.

        Raises:
            Refused: The settings are invalid.
        """
        backend = InMemory(settings, seed, clock)
        selector = cls(backend)
        selector._warn(backend.warnings)
        return selector

    def __enter__(self) -> Self:
        self._backend.hold()
        return self

    def __exit__(self, *_: object) -> None:
        self._backend.close()

    def select(
        self,
        context: AnyContext | None = None,
        *,
        id: str | None = None,
        only: Arms | None = None,
        exclude: Arms | None = None,
        count: int = 1,
        force_explore: bool = False,
        task: str | None = None,
        rungs: int | None = None,
    ) -> Decision:
        """Pick the arm for a session, and record the decision.

        Args:
            context: Key-value pairs that describe the task, such as `{"category": "code"}`.
            id: Your own id for the session; by default one is generated. Repeating an id returns the same decision,
                unless the session was voided, in which case it gets a new pick.
            only: Pick only among these arms, harnesses or pools.
            exclude: Do not pick these arms, harnesses or pools.
            count: How many arms to pick. More than one needs a many-of bandit.
            force_explore: Give this session to an under-explored or stale arm, or else to the one with least evidence.
            task: Your id for a task that may take several attempts. Select again with it after each grade, until
                `TaskSettled` is raised. A later attempt keeps the context of the one before.
            rungs: The most graded attempts for this task, in place of the setting `ladder.rungs`.

        Returns:
            The decision: the session's id, the chosen arm, and the probability that each eligible arm had. For a task,
            it also has the rung and the plan.

        Raises:
            Refused: An argument is invalid, or `count` is above 1 in a one-of bandit.
            NotFound: `only` or `exclude` names no arm, harness or pool.
            Conflict: `id` belongs to a session that was recorded without a pick, as by `observe`, or an attempt at
                the task is pending.
            TryLater: No arm is available, because of pauses, limits or the filters, or the budget is spent.
            TaskSettled: The task is solved, out of rungs or dollars, or not worth another attempt.
        """
        return self._call(
            "select",
            Decision,
            context=context,
            id=id,
            only=_names(only),
            exclude=_names(exclude),
            count=count,
            force_explore=force_explore,
            task=task,
            rungs=rungs,
        )

    def reward(
        self,
        id: str,
        grade: float | Mapping[str, float] | None = None,
        *,
        signals: Mapping[str, float] | None = None,
        cost: float | None = None,
        ran: Arms | None = None,
        context: AnyContext | None = None,
        metrics: Mapping[str, float] | None = None,
        amend: bool = False,
    ) -> Receipt:
        """Grade a session that was picked with `select`. Repeating an identical call counts once.

        Args:
            id: The session's id. With `signals` or `amend`, it may be a task's, which stands for its winning attempt.
            grade: A number from 0 to 1. In a many-of bandit, it may be a mapping with a grade for each arm.
            signals: Parts of the grade from 0 to 1, such as `{"review": 0.5}`, which the setting `grade` weighs. They
                may come in any order, with a grade or without.
            cost: What the session cost, in US dollars.
            ran: The arm or arms that actually ran, if they differ from the pick.
            context: Corrections to the session's context. An empty value removes its key.
            metrics: Other measurements of the session, by name, such as `{"duration": 310}`.
            amend: Replace the grade or the void that the session already has.

        Returns:
            A receipt with the result, and each graded arm's posterior before and after.

        Raises:
            Refused: A value is out of range, or the grades do not match the arms that ran.
            NotFound: The session or an arm is unknown.
            Conflict: The session was already voided or graded differently, and `amend` is false.
        """
        return self._call(
            "reward",
            Receipt,
            id=id,
            grade=grade,
            cost=cost,
            ran=_names(ran),
            signals=signals,
            context=context,
            metrics=metrics,
            amend=amend,
        )

    def observe(
        self,
        arms: Arms,
        grade: float | Mapping[str, float],
        *,
        id: str | None = None,
        cost: float | None = None,
        context: AnyContext | None = None,
        metrics: Mapping[str, float] | None = None,
    ) -> Receipt:
        """Record and grade a session that the selector did not pick.

        Args:
            arms: The arm that ran or, in a many-of bandit, the arms that were active together.
            grade: A number from 0 to 1. In a many-of bandit, it may be a mapping with a grade for each arm.
            id: Your own id for the session, so that a repeated call counts once. By default one is generated.
            cost: What the session cost, in US dollars.
            context: Key-value pairs that describe the task.
            metrics: Other measurements of the session, by name, such as `{"duration": 310}`.

        Returns:
            A receipt with the session's id, and each graded arm's posterior before and after.

        Raises:
            Refused: A value is out of range, or the arms do not match the grades or the kind of bandit.
            NotFound: An arm is unknown.
            Conflict: A session with this id was already voided or graded differently.
        """
        return self._call(
            "observe", Receipt, arms=_names(arms), grade=grade, id=id, cost=cost, context=context, metrics=metrics
        )

    def void(self, id: str, reason: VoidReason, *, amend: bool = False, until: str | None = None) -> Receipt:
        """End a session without a grade, so that it counts neither for nor against its arm.

        Args:
            id: The session's id.
            reason: Why there is no grade: "rate-limit", "auth", "crash", "not-run", "cancelled", "bad-grade" or
                "denied".
            amend: Retract the grade that the session already has, or replace the reason of an earlier void.
            until: Pause what failed: a duration such as "2h", or an ISO 8601 time. A rate limit pauses the arm's pool,
                an auth failure or a denial its harness, and a crash the arm. Without it, they are paused only after
                repeated failures.

        Returns:
            A receipt with the result, and the pauses now in effect in `resting`.

        Raises:
            Refused: `reason` or `until` is invalid, or `until` was given with a reason that is not a failure.
            NotFound: The session is unknown.
            Conflict: The session was already graded, or voided for another reason, and `amend` is false.
        """
        return self._call("void", Receipt, id=id, reason=reason, amend=amend, until=until)

    def finish(
        self,
        id: str,
        grade: float | None = None,
        *,
        reason: VoidReason | None = None,
        until: str | None = None,
        cost: float | None = None,
        metrics: Mapping[str, float] | None = None,
        estimated: bool = False,
        denied: bool = False,
        served: str | None = None,
        quotas: Iterable[Mapping[str, str | float]] = (),
        whole_account: bool = False,
        backoff: bool = False,
        signals: Mapping[str, float] | None = None,
    ) -> Receipt:
        """Report how a session ended and what it used. This is the call for programs that launch a harness.

        With `grade` the session is graded, and with `reason` it is voided. With neither, it stays pending, and its cost
        and metrics are kept for a later `reward`.

        Args:
            id: The session's id.
            grade: A number from 0 to 1.
            reason: Why there is no grade, as for `void`.
            until: Pause what failed for this duration or until this time, as for `void`.
            cost: What the session cost, in US dollars.
            metrics: Other measurements of the session, by name, such as `{"duration": 310}`.
            estimated: Whether `cost` is an estimate.
            denied: Whether the harness was denied the use of a tool.
            served: The model that actually answered. If it is another arm with the same harness and effort, that arm
                gets the credit.
            quotas: Up to 8 subscription quotas that the harness reported. Each has `window` (a name), `used` (0 to 1)
                and `resets` (epoch seconds).
            whole_account: Whether a rate limit applies to the whole account, and so pauses the whole harness.
            backoff: Treat `until` as a guess, and lengthen the pause after each repeated failure.
            signals: Parts of the grade, as for `reward`.

        Returns:
            A receipt with the result, each arm's posterior before and after, and any pauses.

        Raises:
            Refused: A value is invalid, or both `grade` and `reason` were given.
            NotFound: The session is unknown.
            Conflict: The session has already ended in a different way.
        """
        ending = {"grade": grade, "reason": reason, "until": until, "whole_account": whole_account, "backoff": backoff}
        used = {"cost": cost, "metrics": metrics, "estimated": estimated, "quotas": list(quotas)}
        return self._call("finish", Receipt, id=id, **ending, **used, denied=denied, served=served, signals=signals)

    def amend(
        self,
        *,
        arms: Arms | None = None,
        harness: str | None = None,
        since: str | None = None,
        until: str | None = None,
        grade: float | None = None,
        retract: bool = False,
        grades: Mapping[str, float | None] | None = None,
        apply: bool = False,
    ) -> Amended:
        """Regrade or retract many sessions at once. This is only a preview unless `apply` is true.

        Either filter the graded sessions (`arms`, `harness`, `since`, `until`) and give `grade` or `retract`, or give
        `grades` alone. Needs the admin token.

        Args:
            arms: Match the sessions of these arms.
            harness: Match the sessions of this harness.
            since: Match sessions that began at or after this ISO 8601 time. A duration such as "3d" means that long
                ago.
            until: Match sessions that began before this time, written like `since`.
            grade: The new grade for every matching session.
            retract: Retract the grades of the matching sessions.
            grades: New grades by session id. None retracts that session's grade.
            apply: Make the changes.

        Returns:
            How many sessions change, a sample of their ids, and each affected arm's posterior before and after.

        Raises:
            Refused: The arguments do not combine as described, or a grade or the time span is invalid.
            NotFound: An arm, the harness or a session is unknown.
        """
        which = {"arms": _names(arms), "harness": harness, "since": since, "until": until}
        return self._call("amend", Amended, **which, grade=grade, retract=retract, grades=grades, apply=apply)

    def status(self, context: AnyContext | None = None) -> Status:
        """Return the bandit's current state.

        Args:
            context: Give the posteriors, beliefs, costs, chances, barred arms, frontier and ladder for tasks that have
                these keys and values.

        Returns:
            Each arm's posterior, counts and costs, with the bandit's policy, decay rule, budgets and paused arms.

        Raises:
            Refused: The context is not valid.
        """
        return self._call("status", Status, context=context)

    def log(
        self,
        limit: int = 20,
        *,
        id: str | None = None,
        arm: str | None = None,
        type: str | None = None,
        before: int | None = None,
    ) -> EventLog:
        """Return the latest events that match every given filter.

        Args:
            limit: The maximum number of events, from 1 to 10,000.
            id: Only this session's events.
            arm: Only this arm's events.
            type: Only events of this type, such as "selected", "graded" or "voided".
            before: Only events with a lower sequence number than this, for paging backwards.

        Returns:
            The events, oldest first.

        Raises:
            Refused: `limit` is out of range, or `type` is unknown.
            NotFound: The session or the arm is unknown.
        """
        return self._call("log", EventLog, limit=limit, id=id, arm=arm, type=type, before=before)

    def explain(self, subject: str, *, task: bool = False) -> Explanation:
        """Explain why a session got its arm, how a task went, or how an arm came to have its evidence.

        Args:
            subject: A session's id, a task's id, or an arm's name or alias.
            task: Take the subject as a task's id, even if a session or an arm has that name.

        Returns:
            A summary in sentences, with the figures in one of `session`, `task` and `arm`.

        Raises:
            NotFound: `subject` is no session, task or arm.
        """
        return self._call("explain", Explanation, subject=subject, task=task)

    def plateau(self) -> Plateau:
        """Report whether the bandit is learning, has converged, is on a plateau or is declining.

        It is fine to call this after every session.

        Returns:
            The verdict, the evidence for it, the leading arm, and the arms that need more exploration.

        Raises:
            SelectorError: Only the errors that any call can raise; see `Selector`.
        """
        return self._call("plateau", Plateau)

    def audit(self, *, record: bool = False) -> AuditReport:
        """Run every health check on the bandit.

        Args:
            record: Also store the report and call the configured hooks, as a scheduled audit does. Needs the admin
                token.

        Returns:
            The findings, each with a command that fixes it. Silenced findings are listed separately.

        Raises:
            Denied: `record` is true, and the token is the agent token.
        """
        report = self._call("audit", AuditReport)
        if record:
            silenced = [each.finding.to_dict() for each in report.silenced]
            findings = [finding.to_dict() for finding in report.findings]
            self._call("audit/record", KeptReport, findings=findings, silenced=silenced)
        return report

    def summary(self, since: str = "7d", *, against: str | None = None, record: bool = False) -> Summary:
        """Sum up a period: what was solved and spent, what that saved, what changed, and what to do.

        Args:
            since: When the period began, as a time or a duration. It is compared with one as long before it.
            against: The arm to compare with always using. By default it is the one believed strongest.
            record: Also send the summary to the configured hooks, as a scheduled one is. Needs the admin token.

        Returns:
            The figures, and `lines` that say them in sentences.

        Raises:
            Refused: `since` is not a time in the past.
            NotFound: `against` is no arm.
            Denied: `record` is true, and the token is the agent token.
        """
        summary = self._call("summary", Summary, since=since, against=against)
        if record:
            summary.warnings += self._call("summary/record", Changed, summary=summary.to_dict()).warnings
        return summary

    def reports(self, limit: int = 20) -> Reports:
        """Return the latest stored audit reports.

        Args:
            limit: The maximum number of reports, from 1 to 10,000.

        Returns:
            The reports, oldest first.

        Raises:
            Refused: `limit` is out of range.
        """
        return self._call("audit/reports", Reports, limit=limit)

    def silence(
        self,
        check: str,
        *,
        arm: str | None = None,
        reason: str | None = None,
        until: str | None = None,
        clear: bool = False,
    ) -> Changed:
        """Silence an audit check for a while, or lift a silence. Needs the admin token.

        Args:
            check: The check's name, as in `Finding.check`.
            arm: Silence only the check's finding on this arm.
            reason: Why, for whoever reads the audit later. Required unless `clear` is true.
            until: When the silence ends: a duration such as "2h", or an ISO 8601 time. Required unless `clear` is true.
            clear: Lift the silence.

        Returns:
            A description of what changed. Its `changes` list is empty if nothing did.

        Raises:
            Refused: The check is unknown, `until` has passed, or the arguments do not combine as described.
            NotFound: The arm is unknown.
        """
        return self._call("silence", Changed, check=check, arm=arm, reason=reason, until=until, clear=clear)

    def explore(self, arm: str, sessions: int = 10) -> Changed:
        """Force the next sessions for which an arm is eligible to go to that arm. Needs the admin token.

        Args:
            arm: The arm's name or alias.
            sessions: How many sessions, up to 100,000. 0 cancels an earlier request.

        Returns:
            A description of the change.

        Raises:
            Refused: `sessions` is out of range, or the arm is retired.
            NotFound: The arm is unknown.
        """
        return self._call("explore", Changed, arm=arm, sessions=sessions)

    def rebuild(
        self,
        scope: Scope | None = None,
        *,
        rate: float | None = None,
        half_life: str | None = None,
        apply: bool = False,
    ) -> Replayed:
        """Recompute the posteriors as if another decay rule had always applied.

        This is only a preview unless `apply` is true. With no rule, the ledger is replayed under the rules that it
        recorded. Needs the admin token.

        Args:
            scope: When evidence decays: "per-arm" (when the arm itself is graded), "global" (when any session is
                graded), "time" or "none".
            rate: The fraction of evidence that each step keeps, such as 0.99, for the scopes "per-arm" and "global".
            half_life: The half-life for the scope "time", such as "30d".
            apply: Keep the recomputed posteriors, and use the rule from now on.

        Returns:
            The rule and each arm's posterior, before and after, and the arms with evidence that could not be replayed.

        Raises:
            Refused: The rule is invalid.
        """
        return self._call("rebuild", Replayed, scope=scope, rate=rate, half_life=half_life, apply=apply)

    def add_arms(self, arms: Arms) -> Changed:
        """Add arms, each with no evidence of its own. A retired arm is restored. Needs the admin token.

        Args:
            arms: One name or several, each "HARNESS:MODEL" or a plain name.

        Returns:
            A description of what changed. Its `changes` list is empty if nothing did.

        Raises:
            Refused: No arm was given, or a name is invalid.
            Conflict: A name is already an alias.
        """
        return self._call("arms/add", Changed, arms=_names(arms))

    def retire_arms(self, arms: Arms) -> Changed:
        """Stop picking arms, but keep their evidence. Needs the admin token.

        Args:
            arms: One arm or several, by name or alias.

        Returns:
            A description of what changed. Its `changes` list is empty if nothing did.

        Raises:
            Refused: No arm was given, or no active arm would be left.
            NotFound: An arm is unknown.
        """
        return self._call("arms/retire", Changed, arms=_names(arms))

    def restore_arms(self, arms: Arms) -> Changed:
        """Make retired arms active again, with the evidence that they kept. Needs the admin token.

        Args:
            arms: One arm or several, by name or alias.

        Returns:
            A description of what changed. Its `changes` list is empty if nothing did.

        Raises:
            Refused: No arm was given.
            NotFound: An arm is unknown.
        """
        return self._call("arms/restore", Changed, arms=_names(arms))

    def reset_arms(self, arms: Arms) -> Changed:
        """Reset arms to their priors. Their history stays in the log. Needs the admin token.

        Args:
            arms: One arm or several, by name or alias.

        Returns:
            A description of the change, with each affected arm's posterior before and after.

        Raises:
            Refused: No arm was given.
            NotFound: An arm is unknown.
        """
        return self._call("arms/reset", Changed, arms=_names(arms))

    def alias_arm(self, alias: str, arm: str) -> Changed:
        """Add another name for an arm. Needs the admin token.

        Args:
            alias: The new name. If it is an arm itself, its evidence is permanently merged into `arm`.
            arm: The arm that the name refers to.

        Returns:
            A description of what changed and, after a merge, the arm's posterior before and after.

        Raises:
            Refused: `alias` is invalid, or is the arm's own name.
            NotFound: `arm` is unknown.
        """
        return self._call("arms/alias", Changed, alias=alias, arm=arm)

    def limit_arm(
        self,
        arm: str,
        *,
        only: Mapping[str, list[str]] | None = None,
        never: Mapping[str, list[str]] | None = None,
        clear: bool = False,
    ) -> Changed:
        """Restrict the contexts in which an arm can be picked, on top of its existing limits. Needs the admin token.

        Args:
            arm: The arm's name or alias.
            only: The allowed values for each context key, such as `{"category": ["docs"]}`.
            never: The forbidden values for each context key.
            clear: Remove the arm's existing limits first.

        Returns:
            A description of what changed. Its `changes` list is empty if nothing did.

        Raises:
            Refused: None of `only`, `never` and `clear` was given, or the limits are invalid.
            NotFound: The arm is unknown.
        """
        return self._call("arms/limit", Changed, arm=arm, only=only, never=never, clear=clear)

    def block(self, name: str, until: str, *, reason: str | None = None) -> Changed:
        """Pause an arm, a harness or a pool. This never shortens an existing pause. Needs the admin token.

        Args:
            name: The name of an arm, a harness or a pool (a group of arms that share a quota).
            until: When the pause ends: a duration such as "2h", or an ISO 8601 time.
            reason: A note that `status` shows.

        Returns:
            A description of the pauses now in effect for that name.

        Raises:
            Refused: `until` is invalid or has passed.
            NotFound: No arm, harness or pool has that name.
        """
        return self._call("arms/block", Changed, name=name, until=until, reason=reason)

    def unblock(self, name: str) -> Changed:
        """End the pause of an arm, a harness or a pool, and of the arms in it.

        Their circuit breakers are reset too. Needs the admin token.

        Args:
            name: The name of an arm, a harness or a pool.

        Returns:
            A description of what changed. Its `changes` list is empty if nothing did.

        Raises:
            NotFound: No arm, harness or pool has that name.
        """
        return self._call("arms/unblock", Changed, name=name)

    def set_decay(
        self, scope: Scope | None = None, *, rate: float | None = None, half_life: str | None = None
    ) -> Changed:
        """Change the decay rule from now on, leaving the existing evidence as it is.

        An omitted argument keeps its current value, where the new rule uses it. Needs the admin token.

        Args:
            scope: When evidence decays: "per-arm" (when the arm itself is graded), "global" (when any session is
                graded), "time" or "none".
            rate: The fraction of evidence that each step keeps, such as 0.99, for the scopes "per-arm" and "global".
            half_life: The half-life for the scope "time", such as "30d".

        Returns:
            A description of what changed. Its `changes` list is empty if nothing did.

        Raises:
            Refused: No argument was given, or the rule is invalid.
        """
        return self._call("decay/set", Changed, scope=scope, rate=rate, half_life=half_life)

    def apply_decay(self, arms: Arms | None = None, *, all: bool = False, rate: float | None = None) -> Changed:
        """Decay the evidence of some arms, or of all of them, once. Needs the admin token.

        Args:
            arms: One arm or several, by name or alias.
            all: Decay every arm.
            rate: The fraction of evidence to keep. Defaults to the rate of the bandit's decay rule.

        Returns:
            A description of the change, with each affected arm's posterior before and after.

        Raises:
            Refused: Both or neither of `arms` and `all` were given, or the rate is invalid or missing.
            NotFound: An arm is unknown.
        """
        return self._call("decay/apply", Changed, arms=_names(arms), all=all, rate=rate)

    def set_published(
        self, name: str, scores: Mapping[str, float | Mapping[str, float | None]], *, preview: bool = False
    ) -> Coverage:
        """Replace the table `[published.NAME]` of scores from a benchmark, as `import --published` does from a file.

        It adds no arms or sessions, and changes no `alpha` or `beta`. Needs the admin token.

        Args:
            name: The benchmark's name.
            scores: By arm or by model, a score from 0 to 1, or `{"score": 0.77, "cost": 1.2}` with dollars per task.
            preview: Report what would happen, and change nothing.

        Returns:
            Which arms have a score and by which names, which have none, and the near misses.

        Raises:
            Refused: A name, a score or a cost is invalid, or there are too many scores.
        """
        return self._call("import/published", Coverage, name=name, scores=scores, preview=preview)

    def recover(self, source: Literal["json", "ledger", "clock"]) -> Changed:
        """Resolve a disagreement between bandit.json and the ledger by choosing which one to trust.

        The replaced files are kept under new names. Needs the admin token.

        Args:
            source: "json" keeps the posteriors of bandit.json and starts a new ledger. "ledger" keeps the history.
                "clock" dates back the events that were written while the clock was ahead.

        Returns:
            What was kept, set aside and lost. Its `changes` list is empty if there was nothing to recover.

        Raises:
            Refused: The chosen file is missing or damaged, "json" was chosen for a shared ledger, or the bandit is in
                memory.
        """
        return self._call("recover", Changed, source=source)

    def _call(self, name: str, returns: type[R], /, **fields: Any) -> R:
        operation = OPERATIONS[name]
        request = operation.convert({key: plain(value) for key, value in fields.items() if value is not None})
        reply = self._backend.call(operation, request)
        assert isinstance(reply, returns)
        self._warn(reply.warnings)
        return reply

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                logging.getLogger("selector").warning("%s", warning)


def _names(arms: Arms | None) -> object:
    """Convert one name or several to a list. Any other value passes through, for request validation to reject."""
    if arms is None:
        return None
    return [arms] if isinstance(arms, str) else list(arms) if isinstance(arms, Iterable) else arms
