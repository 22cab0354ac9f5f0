"""Turns Harbor's trials (JOB/TRIAL/result.json) into rows.

Only the fields declared here are read. A trial's config can hold API keys, and its exceptions can quote them.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct, field

from selector.base.model_names import EFFORTS
from selector.base.wording import counted, listed

# The arm ran into a limit of its own. Any other exception is an outage: the API, a login, the sandbox or the verifier.
_OWN_FAILURES = frozenset(
    (
        "AgentTimeoutError",
        "AgentSafetyRefusalError",
        "ContentPolicyViolationError",
        "ContextLengthExceededError",
        "ContextWindowExceededError",
        "OutputLengthExceededError",
        "OutputTokenExceededError",
    )
)
_BAD_EXIT = "NonZeroAgentExitCodeError"  # older versions say only this, even of a login that failed
_NO_AGENTS = ("oracle", "nop")  # they run a task's own solution, or nothing
_HARNESSES = {"gemini-cli": "gemini"}
_ONE_PROVIDER = ("claude-code", "codex", "gemini")  # which take a model's name with no provider in front


class _ModelInfo(Struct):
    name: str | None = None
    provider: str | None = None


class _AgentInfo(Struct):
    name: str | None = None
    model_info: _ModelInfo | None = None


class _AgentOptions(Struct):
    reasoning_effort: Any = None


class _AgentConfig(Struct):
    name: str | None = None
    model_name: str | None = None
    kwargs: _AgentOptions | None = None


class _SourceTrial(Struct):
    trial_id: str | None = None


class _TrialConfig(Struct):
    agent: _AgentConfig | None = None
    source_trial: _SourceTrial | None = None


class _AgentResult(Struct):
    n_input_tokens: float | None = None
    n_output_tokens: float | None = None
    cost_usd: float | None = None


class _VerifierResult(Struct):
    rewards: dict[str, float | None] | None = None


class _ExceptionInfo(Struct):
    exception_type: str | None = None


class _Timing(Struct):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _TrialStep(Struct):
    agent_result: _AgentResult | None = None
    exception_info: _ExceptionInfo | None = None
    agent_execution: _Timing | None = None


class HarborTrial(_TrialStep, kw_only=True):
    task_name: str
    trial_name: str | None = None
    id: str | None = None
    source: str | None = None
    started_at: str | None = None
    config: _TrialConfig | None = field(default_factory=_TrialConfig)
    agent_info: _AgentInfo | None = None
    verifier_result: _VerifierResult | None = None
    step_results: list[_TrialStep] | None = None

    @property
    def session(self) -> str:
        return self.id or f"{self.trial_name or self.task_name}@{self.started_at}"

    @property
    def regrades(self) -> str | None:
        return self.config.source_trial.trial_id if self.config and self.config.source_trial else None

    @property
    def rewards(self) -> dict[str, float]:
        given = self.verifier_result.rewards if self.verifier_result else None
        return {name: value for name, value in (given or {}).items() if value is not None}

    @property
    def exceptions(self) -> list[str]:
        steps = (self, *(self.step_results or ()))
        return [step.exception_info.exception_type or "unnamed" for step in steps if step.exception_info]

    @property
    def usage(self) -> list[_AgentResult]:
        steps = [self] if self.agent_result else self.step_results or ()
        return [step.agent_result for step in steps if step.agent_result]


def is_trial(document: Any) -> bool:
    return (
        isinstance(document, dict) and "task_name" in document and bool({"agent_info", "trial_uri"} & document.keys())
    )


def is_job(document: Any) -> bool:
    return isinstance(document, dict) and {"n_total_trials", "stats"} <= document.keys()


def trial_of(document: Any) -> HarborTrial:
    """Raises msgspec.ValidationError, which names the field and never quotes a value."""
    return msgspec.convert(document, HarborTrial, strict=False)


def namesakes(trials: Mapping[str, HarborTrial]) -> tuple[str, str] | None:
    """Return the places of two trials that would be taken for one session, although they differ."""
    first: dict[str, str] = {}
    for place, trial in trials.items():
        if not trial.id and trial != trials[other := first.setdefault(trial.session, place)]:
            return other, place
    return None


def trial_rows(trials: Mapping[str, HarborTrial], notes: list[str]) -> list[tuple[str, dict[str, Any]]]:
    """Return a row for each trial that an agent ran, with its place. `trials` are by their places."""
    real = {place: trial for place, trial in trials.items() if _harness(trial) not in _NO_AGENTS}
    if skipped := len(trials) - len(real):
        notes.append(f"left out {counted(skipped, 'trial')} of Harbor's oracle or nop agent, which run no model")
    reward_names = list(dict.fromkeys(name for trial in real.values() for name in trial.rewards))
    rows = [(place, _row(trial, reward_names) | origin) for place, trial, origin in _latest_grades(real, notes)]
    if outages := Counter(cause for _, row in rows if (cause := row.pop("outage"))):
        causes = listed((f"{count:,} {cause[:60]!r}" for cause, count in outages.most_common()), most=5)
        notes.append(f"took {counted(outages.total(), 'trial')} for outages, and not for failures of the arm: {causes}")
    if unclear := sum(row["reward"] is None and bool(row["rewards"]) and not row["failure_reason"] for _, row in rows):
        notes.append(
            f"{counted(unclear, 'trial')} had several rewards and none named 'reward'; choose with --map"
            f" grade=rewards.NAME, from {listed(map(repr, reward_names))}"
        )
        if not any(_reward(trial.rewards) is not None for trial in real.values()):
            rows = [(place, {key: value for key, value in row.items() if key != "reward"}) for place, row in rows]
    return rows


def _latest_grades(
    trials: Mapping[str, HarborTrial], notes: list[str]
) -> Iterable[tuple[str, HarborTrial, dict[str, Any]]]:
    """Return each session's last trial, with the session's id and time. Harbor writes a regrade as a new trial."""
    by_id = {trial.session: trial for trial in trials.values()}
    latest: dict[str, tuple[str, HarborTrial, dict[str, Any]]] = {}
    for place, trial in sorted(trials.items(), key=lambda item: (bool(item[1].regrades), item[1].started_at or "")):
        first, seen = trial, {trial.session}
        while first.regrades in by_id and first.regrades not in seen:
            first = by_id[first.regrades]
            seen.add(first.session)
        session = first.regrades or first.session
        if session not in latest or not trial.regrades or trial.rewards:  # a regrade that broke changes nothing
            latest[session] = place, trial, {"id": session, "time": first.started_at, "duration": _seconds(first)}
    if replaced := len(trials) - len(latest):
        notes.append(f"left out {counted(replaced, 'trial')} that another is a regrade or a copy of")
    return latest.values()


def _row(trial: HarborTrial, reward_names: list[str]) -> dict[str, Any]:
    tokens = sum((each.n_input_tokens or 0) + (each.n_output_tokens or 0) for each in trial.usage)
    outage = next((name for name in trial.exceptions if not _is_arms_own(name, trial, bool(tokens))), None)
    rewards = trial.rewards
    if trial.exceptions and not outage and not rewards:
        rewards = dict.fromkeys(reward_names or ["reward"], 0.0)
    return {
        "harness": _harness(trial),
        "model": _model(trial),
        "reward": _reward(rewards),
        "rewards": rewards,
        "task": trial.task_name,
        "benchmark": trial.source or "local tasks",
        "cost": sum(each.cost_usd or 0 for each in trial.usage) or None,  # 0 means that the model had no price
        "tokens": tokens or None,
        "failure_reason": outage and "crash",
        "outage": outage,
    }


def _is_arms_own(exception: str, trial: HarborTrial, used_tokens: bool) -> bool:
    if exception == _BAD_EXIT:
        return bool(trial.rewards) and (used_tokens or any(trial.rewards.values()))
    return exception in _OWN_FAILURES


def _reward(rewards: Mapping[str, float]) -> float | None:
    return next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")


def _seconds(trial: HarborTrial) -> float | None:
    timings = [step.agent_execution for step in trial.step_results or [trial] if step.agent_execution]
    spans = [
        each.finished_at.timestamp() - each.started_at.timestamp()
        for each in timings
        if each.started_at and each.finished_at
    ]
    return sum(spans) or None


def _agent_config(trial: HarborTrial) -> _AgentConfig:
    return (trial.config and trial.config.agent) or _AgentConfig()


def _harness(trial: HarborTrial) -> str | None:
    name = (trial.agent_info and trial.agent_info.name) or _agent_config(trial).name
    return name and _HARNESSES.get(name, name)


def _model(trial: HarborTrial) -> str | None:
    agent, info = _agent_config(trial), trial.agent_info and trial.agent_info.model_info
    name = "/".join(filter(None, (info.provider, info.name))) if info and info.name else agent.model_name
    if name and _harness(trial) in _ONE_PROVIDER:
        name = name.rpartition("/")[2]
    effort = agent.kwargs and agent.kwargs.reasoning_effort
    return f"{name}@{effort}" if name and effort in EFFORTS else name
