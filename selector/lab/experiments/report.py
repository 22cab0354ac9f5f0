"""Run agents on the same seeds, and report how each compares with a uniform split."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from selector.base.errors import Refused
from selector.base.validation import quoted
from selector.base.wording import counted
from selector.lab import plots
from selector.lab.comparison import Estimate, Runs, estimate_of, is_significant, paired
from selector.lab.experiments.agents import Named as NamedAgent
from selector.lab.experiments.agents import agent_class, model_option
from selector.lab.experiments.agents.rules import UniformAgent
from selector.lab.experiments.constraints import Bound, Constraint
from selector.lab.experiments.environment import Environment, Setting, Source
from selector.lab.experiments.models.base import Model
from selector.lab.experiments.objectives import Named as NamedObjective
from selector.lab.experiments.objectives import objective_of, score_of
from selector.lab.experiments.trial import play
from selector.lab.plugins import labelled, user_errors
from selector.lab.reports import Column, Report, Row
from selector.policies.base import Floats

MAX_EPOCHS = 10_000
MAX_BATCH = 10_000_000
_AGENTS = ("uniform", "thompson", "top-two", "ucb", "ei")
_OBJECTIVES = ("simple-regret", "best-arm-rate", "cumulative-regret")
_EPOCHS = 5
_CAVEATS = (
    "In {:.0%} of the uniform runs the constraints allowed one batch at most, which leaves nothing to adapt between."
    " Ask for a smaller batch.",
    "In {:.0%} of the runs no arm truly meets the constraints, so regret is against the best of all arms.",
)


@user_errors()
def compare(
    environment: Source | Setting,
    agents: Iterable[NamedAgent] = (),
    *,
    epochs: int | None = None,
    batch: int = 100,
    model: str | type[Model] | None = None,
    objectives: Iterable[NamedObjective] = (),
    constraints: Iterable[Constraint] = (),
    runs: Runs | None = None,
) -> Report:
    """Run agents in a batched experiment on the same seeds, and compare each with a uniform split.

    The baseline is the first uniform agent in `agents`. One is added if there is none.

    Args:
        environment: An `Environment`, a function that builds one for each seed from a NumPy generator, or the `Source`
            that a loader such as `from_tasks` returns.
        agents: Subclasses of `Agent`, or names. A name is `[FORM-]RULE[:PARAMETER,model=MODEL,updates=N]`,
            `daemon-POLICY[:DECAY]` or `FILE.py:CLASS`. The forms are `contextual` and `deconfounded`. The rules are
            `uniform`, `thompson`, `top-two`, `ucb`, `ei`, `budgeted-thompson` and `d-optimal`, and the default is the
            first five.
        epochs: The number of batches in a run. The default is the environment's own number if its means vary by epoch,
            and otherwise 5.
        batch: The number of units in a batch.
        model: The model for agents that do not specify one: `linear` (the default), `beta`, `logistic`, `FILE.py:CLASS`
            or a subclass of `Model`.
        objectives: Subclasses of `Objective`, or names: `simple-regret`, `best-arm-rate` and `cumulative-regret`, which
            are the default, or `relative-regret`, `policy-regret`, `top-K-regret`, `sign-generalisation`,
            `violation-rate` or `FILE.py:CLASS`. The first decides the verdict. A `Bound` adds `violation-rate`.
        constraints: Instances of `Constraint`, which apply to every agent.
        runs: The seeds and the parallelism. The default is 10 seeds.

    Returns:
        A report with one row for each agent, the baseline first. For each objective, a row holds the mean score and the
        paired difference from the baseline, with their intervals.

    Raises:
        Refused: An argument is invalid, an agent or constraint does not suit the environment, an agent or objective
            returns an invalid value, or a class loaded from `FILE.py:CLASS` raises an error.
    """
    source = environment if isinstance(environment, Source) else Source("a synthetic environment", [environment])
    runs, constraints = runs or Runs(), list(constraints) if isinstance(constraints, Iterable) else [constraints]
    if not all(isinstance(each, Constraint) for each in constraints):
        raise Refused("give each constraint as an instance, such as Once() or Budget(100)")
    first = _environment_for(source.settings[0], runs.seed, 0)
    if epochs is None:
        epochs = len(first.means) if len(first.means) > 1 else _EPOCHS
    if not (1 <= epochs <= MAX_EPOCHS and 1 <= batch <= MAX_BATCH):
        raise Refused(f"ask for 1 to {MAX_EPOCHS:,} epochs, and a batch of 1 to {MAX_BATCH:,}")
    scored: dict[str, NamedObjective] = labelled(objectives) or labelled(_OBJECTIVES)
    if any(isinstance(each, Bound) for each in constraints):
        scored["violation-rate"] = "violation-rate"
    signs = {name: -1 if objective_of(each).lower_is_better else 1 for name, each in scored.items()}
    all_agents = _uniform_first(labelled(agents) or labelled(_AGENTS), model)
    for agent in all_agents.values():  # refuse an unsuitable agent before any of them has run
        agent_class(agent, model)(first.design(epochs, batch), np.random.default_rng(0))
    plan = _Plan(source.settings, epochs, batch, model, list(scored.values()), constraints)
    played = runs.of({name: partial(plan.scores, agent) for name, agent in all_agents.items()})
    tables = {name: np.array(scores) for name, scores in played.items()}
    rows = _rows({name: table[:, : len(scored)] for name, table in tables.items()}, list(scored))
    shares = next(iter(tables.values()))[:, len(scored) :].mean(axis=0)
    caveats = [caveat.format(share) for caveat, share in zip(_CAVEATS, shares, strict=True) if share]
    main, limits = next(iter(scored)), [str(each) for each in constraints]
    unscored = [f"{name} applies to none of these runs." for name in scored if all(_lacks(row, name) for row in rows)]
    return Report(
        f"{source.name}: {counted(epochs, 'epoch')} of {counted(batch, 'unit')} on {counted(len(first.arms), 'arm')},"
        f" {', '.join([*limits, counted(runs.seeds, 'seed')])}",
        rows,
        _verdict(rows, main, signs[main]),
        [*source.notes, *unscored, *caveats],
        {
            "epochs": epochs,
            "batch": batch,
            "arms": len(first.arms),
            "settings": len(source.settings),
            "seeds": runs.seeds,
            "objectives": list(scored),
            "constraints": limits,
        },
        (
            Column("agent", "agent"),
            Column(_key(main), main, ",.4g"),
            Column(f"{_key(main)}_gap", "minus uniform", "+,.3g"),
            Column(f"{_key(main)}_gap_interval", "95% interval", "+,.3g"),
            *(Column(_key(name), name, _number_format(rows, name)) for name in list(scored)[1:]),
        ),
        partial(plots.intervals, rows=_gaps(rows, main), label=f"{main}, minus that of a uniform split", mark=0),
    )


def joined(title: str, reports: Mapping[str, Report]) -> Report:
    """Combine the reports of several set-ups with the same objectives into one."""
    first = next(iter(reports.values()))
    main = first.details["objectives"][0]
    gaps = {
        f"{setup}: {agent}": gap for setup, each in reports.items() for agent, gap in _gaps(each.results, main).items()
    }
    assert first._draw
    return Report(
        f"{title}, {counted(first.details['seeds'], 'seed')}",
        [{"setup": setup, **row} for setup, each in reports.items() for row in each.results],
        [f"{setup}: {line}" for setup, each in reports.items() for line in each.summary],
        list(dict.fromkeys(warning for each in reports.values() for warning in each.warnings)),
        {"setups": {setup: each.details for setup, each in reports.items()}},
        (Column("setup", "set-up"), *first._columns),
        partial(first._draw, rows=gaps),  # type: ignore[call-arg]
    )


@dataclass(frozen=True)
class _Plan:
    """The work to do on each seed. Agents and objectives stay as names, so each worker can load a user's class."""

    settings: Sequence[Setting]
    epochs: int
    batch: int
    model: str | type[Model] | None
    objectives: list[NamedObjective]
    constraints: list[Constraint]

    @user_errors()
    def scores(self, agent: NamedAgent, seed: int) -> list[float]:
        """Return each objective's score and then a flag for each of `_CAVEATS`, averaged over the settings."""
        make, objectives, scores = agent_class(agent, self.model), list(map(objective_of, self.objectives)), []
        for place, setting in enumerate(self.settings):
            environment, rng = _environment_for(setting, seed, place), np.random.default_rng([seed, place, 1])
            trial = play(environment, make, environment.design(self.epochs, self.batch), self.constraints, rng)
            caveats = self.epochs > 1 and trial.counts.sum() <= self.batch, not trial.qualified.any()
            scores.append([*(score_of(objective, trial) for objective in objectives), *caveats])
        return [_estimate(column).mean for column in np.array(scores, dtype=float).T]


def _environment_for(setting: Setting, seed: int, place: int) -> Environment:
    made = setting(np.random.default_rng([seed, place, 0])) if callable(setting) else setting
    if not isinstance(made, Environment):
        raise Refused(f"give an Environment, or a function that makes one, not {quoted(type(made).__name__)}")
    return made


def _uniform_first(agents: dict[str, NamedAgent], model: str | type[Model] | None) -> dict[str, NamedAgent]:
    """Put the first uniform agent first, adding one if there is none.

    An added agent is contextual if any other agent is, and uses the model that all the others name, if they agree. That
    way only its allocation differs.
    """
    classes = {name: agent_class(agent, model) for name, agent in agents.items()}
    added = "uniform" if all(each.form == "plain" for each in classes.values()) else "contextual-uniform"
    models = set(map(model_option, agents))
    if len(models) == 1 and (shared := models.pop()):
        added += f":{shared}"
    first = next((name for name, each in classes.items() if issubclass(each, UniformAgent)), added)
    return {first: first} | agents


def _key(objective: str) -> str:
    return objective if ":" in objective else objective.replace("-", "_")


def _lacks(row: Row, objective: str) -> bool:
    return math.isnan(row[_key(objective)])


def _number_format(rows: list[Row], objective: str) -> str:
    return ",.0f" if any(abs(row[_key(objective)]) >= 1000 for row in rows) else ".3g"


def _estimate(values: Floats) -> Estimate:
    known = values[~np.isnan(values)]
    return estimate_of(known.tolist()) if len(known) else Estimate(math.nan, None)


def _rows(scores: Mapping[str, Floats], objectives: list[str]) -> list[Row]:
    """Build one row for each agent from its scores by seed and objective. The first agent is the uniform one."""
    rows: list[Row] = []
    uniform = next(iter(scores.values()))
    for agent, table in scores.items():
        rows.append({"agent": agent})
        for key, own, baseline in zip(map(_key, objectives), table.T, uniform.T, strict=True):
            both = ~np.isnan(own - baseline) & (table is not uniform)
            gap = paired(own[both], baseline[both], len(scores) - 1) if both.any() else (None, None)
            rows[-1] |= dict(zip((key, f"{key}_interval"), _estimate(own), strict=True))
            rows[-1] |= dict(zip((f"{key}_gap", f"{key}_gap_interval"), gap, strict=True))
    return rows


def _gaps(rows: list[Row], objective: str) -> dict[str, Estimate]:
    key = f"{_key(objective)}_gap"
    return {row["agent"]: Estimate(row[key], row[f"{key}_interval"]) for row in rows if row[key] is not None}


def _verdict(rows: list[Row], objective: str, sign: int) -> list[str]:
    gaps, uniform = _gaps(rows, objective), rows[0]["agent"]
    if gaps and all(gap.interval is None for gap in gaps.values()):
        return [f"One seed cannot tell any agent from {uniform}."]
    groups: dict[str, list[str]] = {"Better than": [], "Worse than": [], "Within noise of": []}
    for agent, gap in gaps.items():
        group_name = (
            "Within noise of" if not is_significant(gap) else "Better than" if gap.mean * sign > 0 else "Worse than"
        )
        groups[group_name].append(agent)
    return [f"{group} {uniform} in {objective}: {', '.join(agents)}." for group, agents in groups.items() if agents]
