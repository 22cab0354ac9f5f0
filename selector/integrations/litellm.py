"""A plugin for LiteLLM's proxy: a bandit picks each session's deployment in one model group, and hears its costs.

    litellm_settings:
      callbacks: [selector.integrations.litellm.plugin]

It is a `CustomLogger` and not one of LiteLLM's routing plugins. Those hear no costs, can't tell two deployments of one
model apart, and fail a request whose pick is cooling down.

The ledger holds each session's pick and totals, so workers share nothing. Every call to the bandit runs on a thread.
"""

import asyncio
import json
import logging
import os
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from litellm.integrations.custom_logger import CustomLogger

from selector.base.errors import Conflict, NotFound, Refused, SelectorError, TryLater
from selector.base.validation import check_text
from selector.base.wording import listed
from selector.client.outbox import Body, Outbox
from selector.client.places import state_folder
from selector.client.remote import RemoteTransport
from selector.client.transport import LocalTransport, Transport, new_key

__all__ = ["plugin"]

Deployment = dict[str, Any]
K = TypeVar("K")
V = TypeVar("V")

_PICK_WAIT = 2.0  # seconds that a request waits for its session's pick
_CALL_TIMEOUT = 5.0  # longer than that wait, so that a `TryLater` which comes within it is a refusal and no outage
_RETRY_EVERY = 1.0
_ARMS_KEPT_FOR = 30.0
_QUIET_FOR = 60.0  # seconds between two warnings of a kind
_MAX_SESSIONS = 10_000
_MAX_REQUESTS = 50_000

_log = logging.getLogger("selector.litellm")


@dataclass
class _Route:
    """Where one session's requests go."""

    session: str
    arm: str
    picked: bool = False  # the ledger has the session
    refused: bool = False  # the bandit would not pick, so the session stays off the record
    asking: "asyncio.Future[None] | None" = None
    held: dict[str | None, Body] = field(default_factory=dict)  # until it is picked, its totals by what served them


class _Warnings:
    """Counts each kind of trouble, and logs it at most once a minute."""

    def __init__(self) -> None:
        self._counts, self._logged = Counter[str](), dict[str, float]()

    def note(self, kind: str, detail: object) -> None:
        self._counts[kind] += 1
        if time.monotonic() - self._logged.get(kind, -_QUIET_FOR) >= _QUIET_FOR:
            self._logged[kind] = time.monotonic()
            _log.warning("selector: %s (%d so far): %s", kind, self._counts[kind], detail)


class _BanditLink:
    """The blocking side: picks, and reports by way of the outbox. Its thread delivers them and ends an outage."""

    def __init__(self, warnings: _Warnings) -> None:
        root, url, bandit = state_folder(), os.environ.get("SELECTOR_URL"), os.environ.get("SELECTOR_BANDIT")
        self._transport: Transport = (
            RemoteTransport(url, os.environ.get("SELECTOR_TOKEN"), bandit or None, _CALL_TIMEOUT)
            if url
            else LocalTransport(root, bandit or None, _CALL_TIMEOUT)
        )
        self._outbox, self._warnings = Outbox(root, url or None, bandit or None), warnings
        self._arms, self._arms_read = dict[str, str](), -_ARMS_KEPT_FOR
        self._active: list[str] = []
        self._lock, self._wake = threading.Lock(), threading.Event()
        self._mismatch: tuple[list[str], list[str]] = ([], [])
        self.routes = OrderedDict[str, _Route]()
        self.outage: str | None = None  # its cause; no request asks for a pick while there is one
        self.has_unpicked = False
        threading.Thread(target=self._work, name="selector-reports", daemon=True).start()

    def arm_of(self, deployment: Deployment) -> str:
        """Return the deployment's arm under its current name, whether or not the bandit has it."""
        return self.current_name(_name_of(deployment))

    def current_name(self, name: str) -> str:
        return self._arms.get(name, name)

    def is_arm(self, name: str) -> bool:
        return name in self._arms

    def pick(self, route: _Route, group: list[str], healthy: list[str]) -> str:
        """Return the session's arm, which is one of the healthy ones unless it was picked before or none is."""
        if time.monotonic() - self._arms_read >= _ARMS_KEPT_FOR:
            self._read_arms()
        self._warn_of_mismatch(group)
        only = list(filter(self.is_arm, healthy)) or list(filter(self.is_arm, group))
        return self._select(route.session, only)

    def report(self, route: _Route, part: Body) -> None:
        with self._lock:
            if not route.picked:
                route.held[part.get("served")] = _sum_of(route.held.get(part.get("served")), part)
                return
        request = part | {"id": route.session, "picked": route.arm, "add": True, "logs": [route.session]}
        try:
            with self._outbox.locked_entry(request := request | {"key": new_key()}):
                pass
        except OSError as error:
            self._warnings.note("the outbox cannot be written, so costs do not survive an outage", error)
            try:
                if self.outage:
                    raise TryLater(self.outage)
                self._finish(request)
            except SelectorError as failure:
                self.outage = self.outage if isinstance(failure, Refused) else str(failure)
                _log.error("selector: a cost was lost (%s): %s", failure, json.dumps(request))
        self._wake.set()

    def _call(self, operation: str, request: Body) -> Body:
        reply: Body = json.loads(self._transport.send(operation, json.dumps(request).encode()))
        return reply

    def _select(self, session: str, only: list[str]) -> str:
        return str(self._call("select", {"id": session, "only": only, "key": new_key()})["arm"])

    def _read_arms(self) -> None:
        status = self._call("status", {})
        self._arms = {arm: arm for arm in status["arms"]} | status["aliases"]
        self._active = [arm for arm, view in status["arms"].items() if view["state"] == "active"]
        self._arms_read = time.monotonic()

    def _warn_of_mismatch(self, group: list[str]) -> None:
        served = set(map(self.current_name, group))
        mismatch = [arm for arm in self._active if arm not in served], sorted(served - set(self._arms))
        known, self._mismatch = self._mismatch, mismatch
        if mismatch[0] and mismatch != known:
            fix = "Give a deployment that model, or that name as its model_info.selector_arm."
            _log.warning("selector: arms with no deployment are never picked: %s. %s", listed(mismatch[0]), fix)
        if mismatch[1] and mismatch != known:
            fix = "Add each with `selector arms add`."
            _log.warning("selector: deployments that are no arm are never picked: %s. %s", listed(mismatch[1]), fix)

    def _finish(self, request: Body) -> Body:
        try:
            receipt = self._call("finish", request)
        except (Conflict, NotFound):
            self.routes.pop(request["id"], None)  # the pick that this worker remembers is no longer the ledger's
            raise
        if receipt["result"] == "voided":
            self.routes.pop(request["id"], None)  # so that its next request gets a new pick
        for warning in receipt["warnings"]:
            self._warnings.note("the bandit warns", warning)
        return receipt

    def _work(self) -> None:
        while True:
            self._wake.wait(_RETRY_EVERY)
            self._wake.clear()
            try:
                if self.outage:
                    self._recover()
                elif self.has_unpicked:
                    self._record_unpicked()
                for message in self._outbox.deliver(self._finish):
                    if not message.startswith("delivered"):
                        self._warnings.note("a cost is not recorded yet", message)
            except Exception as error:  # the thread must outlive whatever goes wrong
                self.outage = str(error)
                self._warnings.note("the bandit is not answering", error)
                time.sleep(_RETRY_EVERY)

    def _recover(self) -> None:
        began = time.monotonic()
        self._read_arms()
        is_quick = time.monotonic() - began < _PICK_WAIT
        self._record_unpicked()
        if is_quick:
            self.outage = None
            _log.warning("selector: the bandit answers again")

    def _record_unpicked(self) -> None:
        """Put the sessions that began in an outage on the record, with the arm that has been serving them."""
        self.has_unpicked = False
        for route in list(self.routes.values()):
            if route.picked or route.refused or route.asking:
                continue
            began = time.monotonic()
            try:
                arm = self._select(route.session, [route.arm] if self.is_arm(route.arm) else [])
            except (TryLater, Conflict, NotFound) as error:
                if time.monotonic() - began >= _CALL_TIMEOUT:
                    raise
                self.refuse(route, error)
                continue
            with self._lock:
                route.arm, route.picked, held, route.held = arm, True, route.held, {}
            for part in held.values():
                self.report(route, part)

    def refuse(self, route: _Route, error: SelectorError) -> None:
        route.refused, route.held = True, {}
        self._warnings.note("a session was refused a pick, and is served off the record", f"{route.session}: {error}")


class _BanditRouter(CustomLogger):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._group = os.environ.get("SELECTOR_MODEL_GROUP") or "selector"
        self._warnings = _Warnings()
        self._link = _BanditLink(self._warnings)
        # By LiteLLM's call id, which unlike a request's metadata survives a fallback in the middle of a stream.
        self._requests = OrderedDict[int, _Route]()
        self._pickers = ThreadPoolExecutor(4, "selector-picks")
        self._writers = ThreadPoolExecutor(4, "selector-outbox")

    async def async_filter_deployments(
        self,
        model: str,
        healthy_deployments: list[Deployment],
        messages: object,
        request_kwargs: dict[str, Any] | None = None,
        parent_otel_span: object = None,
    ) -> list[Deployment]:
        """Keep the deployments of the session's arm, or if none is healthy, those of the first that is."""
        if self._group not in (model, *(each["model_name"] for each in healthy_deployments)):
            return healthy_deployments
        request = request_kwargs or {}
        failed = {
            *(request.get("_excluded_deployment_ids") or ()),
            *(request.get("_retry_skipped_deployment_ids") or ()),
        }
        usable = [each for each in healthy_deployments if each["model_info"]["id"] not in failed] or healthy_deployments
        wanted = None
        if session := self._session_of(request):
            route = await self._route_of(session, usable)
            _remember(self._requests, hash(request.get("litellm_call_id")), route, _MAX_REQUESTS)
            wanted = self._link.current_name(route.arm)
        arms = [self._link.arm_of(each) for each in usable]
        wanted = wanted if wanted in arms else next(iter(arms), None)
        return [each for each, arm in zip(usable, arms, strict=True) if arm == wanted]

    async def async_log_success_event(
        self, kwargs: dict[str, Any], response_obj: object, start_time: object, end_time: object
    ) -> None:
        await self._report(kwargs, self._part_of_answer)

    async def async_log_failure_event(
        self, kwargs: dict[str, Any], response_obj: object, start_time: object, end_time: object
    ) -> None:
        await self._report(kwargs, _part_of_failure)

    def _session_of(self, request: dict[str, Any]) -> str | None:
        metadata = request.get("litellm_metadata") or request.get("metadata") or {}
        session = request.get("litellm_session_id") or metadata.get("session_id")
        if not session or metadata.get("litellm_session_id_generated"):
            self._warnings.note("a request has no session id, so it is not recorded", "send x-litellm-session-id")
            return None
        try:
            return check_text("the session id", str(session))
        except Refused as error:
            self._warnings.note("a request has a bad session id, so it is not recorded", error)
            return None

    async def _route_of(self, session: str, healthy: list[Deployment]) -> _Route:
        link = self._link
        if not (route := link.routes.get(session)):
            group = [_name_of(each) for each in _router().get_model_list(model_name=self._group) or healthy]
            names = [_name_of(each) for each in healthy]
            route = _Route(session, next(iter(names or group), ""))
            if not link.outage:
                route.asking = asyncio.ensure_future(self._ask(route, group, names))
        if (dropped := _remember(link.routes, session, route, _MAX_SESSIONS)) and dropped.held:
            self._warnings.note("a session from an outage was dropped for lack of room", dropped.session)
        if route.asking:
            await asyncio.shield(route.asking)  # other requests share it, so one that is cancelled must not end it
        if not (route.picked or route.refused):
            link.has_unpicked = True
            self._warnings.note("a request was served without a pick", link.outage)
        return route

    async def _ask(self, route: _Route, group: list[str], healthy: list[str]) -> None:
        call = asyncio.get_running_loop().run_in_executor(self._pickers, self._link.pick, route, group, healthy)
        try:
            route.arm, route.picked = await asyncio.wait_for(call, _PICK_WAIT), True
        except TimeoutError:
            self._link.outage = f"the bandit did not answer within {_PICK_WAIT:g} s"
        except (TryLater, Conflict) as error:
            self._link.refuse(route, error)
        except Exception as error:  # the request is served whatever went wrong
            self._link.outage = str(error)
        finally:
            route.asking = None

    async def _report(self, call: dict[str, Any], read: Callable[[dict[str, Any]], Body | None]) -> None:
        route = self._requests.get(hash(call.get("litellm_call_id")))
        if route and not route.refused and (part := read(call.get("standard_logging_object") or {})):
            await asyncio.get_running_loop().run_in_executor(self._writers, self._link.report, route, part)

    def _part_of_answer(self, logged: dict[str, Any]) -> Body:
        if logged.get("cache_hit"):
            return {"cost": 0.0, "metrics": {}}
        found = _router().get_deployment(model_id=logged.get("model_id") or "")
        deployment = found.model_dump() if found else {"litellm_params": {"model": logged.get("model")}}
        # LiteLLM logs a price that it does not know as 0, so 0 counts only where the deployment says that it is free.
        is_free = deployment["litellm_params"].get("input_cost_per_token") == 0
        cost = logged.get("response_cost") or (0.0 if is_free else None)
        if cost is None:
            fix = "set input_cost_per_token and output_cost_per_token in its litellm_params"
            self._warnings.note("a request has no price, so its session has none", f"{_name_of(deployment)}; {fix}")
        return {"cost": cost, "metrics": {"tokens": logged.get("total_tokens") or 0}, "served": _name_of(deployment)}


def _part_of_failure(logged: dict[str, Any]) -> Body | None:
    """A stream that broke off is paid for. It names no arm, since LiteLLM may log it as the fallback's."""
    if not logged.get("response_cost"):
        return None
    return {"cost": logged["response_cost"], "metrics": {"tokens": logged.get("total_tokens") or 0}}


def _name_of(deployment: Deployment) -> str:
    return str((deployment.get("model_info") or {}).get("selector_arm") or deployment["litellm_params"]["model"])


def _router() -> Any:
    from litellm.proxy import proxy_server  # which is what imports this module

    return proxy_server.llm_router


def _sum_of(total: Body | None, part: Body) -> Body:
    if total is None:
        return part
    cost = None if None in (total["cost"], part["cost"]) else total["cost"] + part["cost"]
    return part | {"cost": cost, "metrics": dict(Counter(total["metrics"]) + Counter(part["metrics"]))}


def _remember(cache: OrderedDict[K, V], key: K, value: V, limit: int) -> V | None:
    """Store the value as the latest, and return the oldest if that had to make way."""
    cache[key] = value
    with suppress(KeyError):  # another thread may have just removed it
        cache.move_to_end(key)
    return cache.popitem(last=False)[1] if len(cache) > limit else None


plugin = _BanditRouter()
