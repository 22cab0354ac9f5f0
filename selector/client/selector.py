"""The public Python face. Each method sends the request of the same name, as the CLI and HTTP do."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Self, TypeVar

from selector.client.backends import Backend, Courier, InMemory, OverTransport, plain
from selector.client.outbox import Outbox
from selector.client.places import split_urls, state_folder
from selector.client.transport import PATIENCE, LocalTransport
from selector.config.decay import Scope
from selector.model.events import VoidReason
from selector.operations.amend import Amended
from selector.operations.audit import AuditReport, KeptReport, Reports
from selector.operations.endings import Receipt
from selector.operations.explain import Explanation
from selector.operations.log import EventLog
from selector.operations.messages import Changed, Reply
from selector.operations.plateau import Plateau
from selector.operations.rebuild import Replayed
from selector.operations.select import Decision
from selector.operations.status import Status
from selector.operations.table import OPERATIONS

__all__ = ["Decision", "Selector"]

R = TypeVar("R", bound=Reply)
Arms = str | Iterable[str]
AnyContext = Mapping[str, str | int | float | bool | None]


class Selector:
    """One bandit. Make it with `open`, `connect` or `in_memory`. Threads may share it.

    >>> selector = Selector.in_memory({"arms": ["codex:gpt-5.4", "gptme:gpt-5.4"]}, seed=0)
    >>> decision = selector.select(context={"category": "code"})
    >>> selector.reward(decision.id, 0.7).arms[decision.arm].after.alpha
    1.7

    A reply's `warnings` are also logged, once each, on the "selector" logger.
    """

    def __init__(self, _backend: Backend) -> None:
        self._backend = _backend
        self._warned: set[str] = set()

    @classmethod
    def open(
        cls, state_dir: str | os.PathLike[str] | None = None, *, bandit: str | None = None, timeout: float = PATIENCE
    ) -> Self:
        """A bandit on this machine: through its daemon whenever that is up, and else directly."""
        root = state_folder(state_dir)
        connect = partial(LocalTransport, root, bandit)
        return cls(OverTransport(connect(timeout), Courier(Outbox(root, None, bandit), connect, timeout)))

    @classmethod
    def connect(
        cls,
        url: str | Iterable[str],
        token: str | None = None,
        *,
        bandit: str | None = None,
        timeout: float = PATIENCE,
        ca: str | os.PathLike[str] | None = None,
    ) -> Self:
        """A daemon that runs with --listen, or several replicas to fail over between.

        The token defaults to $SELECTOR_TOKEN. `ca` is the certificate of a private CA, and defaults to $SELECTOR_CA.
        """
        from selector.client.remote import RemoteTransport

        token = token or os.environ.get("SELECTOR_TOKEN")
        urls, courier = split_urls(url), None
        connect = partial(RemoteTransport, urls, token, bandit, ca=ca)
        with suppress(RuntimeError):  # a process with no home folder has no outbox either
            courier = Courier(Outbox(state_folder(), ",".join(urls), bandit), connect, timeout)
        return cls(OverTransport(connect(timeout), courier))

    @classmethod
    def in_memory(
        cls, settings: Mapping[str, Any], seed: int | None = None, *, clock: Callable[[], float] = time.time
    ) -> Self:
        """A bandit that stores nothing. `settings` has the keys of selector.toml, and `clock` gives epoch seconds."""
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
    ) -> Decision:
        """Pick the arm for a session. Asking again with the same `id` returns the same decision."""
        return self._call(
            "select",
            Decision,
            context=context,
            id=id,
            only=_names(only),
            exclude=_names(exclude),
            count=count,
            force_explore=force_explore,
        )

    def reward(
        self,
        id: str,
        grade: float | Mapping[str, float],
        *,
        cost: float | None = None,
        ran: Arms | None = None,
        context: AnyContext | None = None,
        metrics: Mapping[str, float] | None = None,
        amend: bool = False,
    ) -> Receipt:
        """Grade a session, in [0, 1]. `ran` and `context` say what really happened, where that differs."""
        return self._call(
            "reward",
            Receipt,
            id=id,
            grade=grade,
            cost=cost,
            ran=_names(ran),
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
        """Grade a session that the selector did not pick."""
        return self._call(
            "observe", Receipt, arms=_names(arms), grade=grade, id=id, cost=cost, context=context, metrics=metrics
        )

    def void(self, id: str, reason: VoidReason, *, amend: bool = False, until: str | None = None) -> Receipt:
        """End a session without a grade. With `amend`, take its grade back. With `until`, rest what failed."""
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
    ) -> Receipt:
        """Grade a session, or void it for a `reason`. With neither, keep its cost and metrics for the grade to come."""
        ending = {"grade": grade, "reason": reason, "until": until, "whole_account": whole_account, "backoff": backoff}
        used = {"cost": cost, "metrics": metrics, "estimated": estimated, "quotas": list(quotas)}
        return self._call("finish", Receipt, id=id, **ending, **used, denied=denied, served=served)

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
        """Regrade or retract the sessions that match, or those whose ids are in `grades`. A preview unless `apply`."""
        which = {"arms": _names(arms), "harness": harness, "since": since, "until": until}
        return self._call("amend", Amended, **which, grade=grade, retract=retract, grades=grades, apply=apply)

    def status(self) -> Status:
        return self._call("status", Status)

    def log(
        self,
        limit: int = 20,
        *,
        id: str | None = None,
        arm: str | None = None,
        type: str | None = None,
        before: int | None = None,
    ) -> EventLog:
        """The latest events that match, oldest first."""
        return self._call("log", EventLog, limit=limit, id=id, arm=arm, type=type, before=before)

    def explain(self, subject: str) -> Explanation:
        """Explain a session, by its id, or an arm."""
        return self._call("explain", Explanation, subject=subject)

    def plateau(self) -> Plateau:
        """Whether it is learning, converged, on a plateau or declining. It may be asked after every session."""
        return self._call("plateau", Plateau)

    def audit(self, *, record: bool = False) -> AuditReport:
        """Run every check. With `record`, keep the report and call the hooks, as a scheduled audit does."""
        report = self._call("audit", AuditReport)
        if record:
            silenced = [each.finding.to_dict() for each in report.silenced]
            findings = [finding.to_dict() for finding in report.findings]
            self._call("audit/record", KeptReport, findings=findings, silenced=silenced)
        return report

    def reports(self, limit: int = 20) -> Reports:
        """The latest audit reports that were kept, oldest first."""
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
        """Silence a check, or its finding on one arm, until an ISO time or for a duration."""
        return self._call("silence", Changed, check=check, arm=arm, reason=reason, until=until, clear=clear)

    def explore(self, arm: str, sessions: int = 10) -> Changed:
        """Give an arm the next sessions for which it is eligible."""
        return self._call("explore", Changed, arm=arm, sessions=sessions)

    def rebuild(
        self,
        scope: Scope | None = None,
        *,
        rate: float | None = None,
        half_life: str | None = None,
        apply: bool = False,
    ) -> Replayed:
        """The posteriors had this decay rule always applied. A preview unless `apply`."""
        return self._call("rebuild", Replayed, scope=scope, rate=rate, half_life=half_life, apply=apply)

    def add_arms(self, arms: Arms) -> Changed:
        return self._call("arms/add", Changed, arms=_names(arms))

    def retire_arms(self, arms: Arms) -> Changed:
        return self._call("arms/retire", Changed, arms=_names(arms))

    def restore_arms(self, arms: Arms) -> Changed:
        return self._call("arms/restore", Changed, arms=_names(arms))

    def reset_arms(self, arms: Arms) -> Changed:
        return self._call("arms/reset", Changed, arms=_names(arms))

    def alias_arm(self, alias: str, arm: str) -> Changed:
        """Make `alias` stand for `arm`. If it is an arm itself, its evidence is merged in."""
        return self._call("arms/alias", Changed, alias=alias, arm=arm)

    def limit_arm(
        self,
        arm: str,
        *,
        only: Mapping[str, list[str]] | None = None,
        never: Mapping[str, list[str]] | None = None,
        clear: bool = False,
    ) -> Changed:
        """Limit an arm to some contexts, or bar it from some."""
        return self._call("arms/limit", Changed, arm=arm, only=only, never=never, clear=clear)

    def block(self, name: str, until: str, *, reason: str | None = None) -> Changed:
        """Rest an arm, a harness or a pool, for a duration or until an ISO time."""
        return self._call("arms/block", Changed, name=name, until=until, reason=reason)

    def unblock(self, name: str) -> Changed:
        return self._call("arms/unblock", Changed, name=name)

    def set_decay(
        self, scope: Scope | None = None, *, rate: float | None = None, half_life: str | None = None
    ) -> Changed:
        return self._call("decay/set", Changed, scope=scope, rate=rate, half_life=half_life)

    def apply_decay(self, arms: Arms | None = None, *, all: bool = False, rate: float | None = None) -> Changed:
        """Decay some arms, or all of them, once."""
        return self._call("decay/apply", Changed, arms=_names(arms), all=all, rate=rate)

    def recover(self, source: Literal["json", "ledger"]) -> Changed:
        """Choose which file to believe, when bandit.json and the ledger disagree."""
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
    """A list of names. What is neither a name nor several goes on as it is, for the request to refuse."""
    if arms is None:
        return None
    return [arms] if isinstance(arms, str) else list(arms) if isinstance(arms, Iterable) else arms
