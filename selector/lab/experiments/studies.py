"""Reproduce the three studies of the AExGym paper whose data are public, each as one report of several set-ups."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from selector.lab.comparison import Runs
from selector.lab.experiments.constraints import Budget, Once
from selector.lab.experiments.loaders.periods import from_periods
from selector.lab.experiments.loaders.rows import File
from selector.lab.experiments.loaders.sites import from_sites
from selector.lab.experiments.loaders.units import from_units
from selector.lab.experiments.report import compare, joined
from selector.lab.reports import Report

_ASOS_BATCHES = (10_000, 100_000, 250_000)
_ASOS_AGENTS = (
    "contextual-uniform",
    "thompson",
    "top-two",
    "contextual-thompson",
    "contextual-top-two",
    "deconfounded-thompson",
    "deconfounded-top-two",
)
# This approximates learning after every sample, which would take 274 million updates per seed.
_ASOS_EAGER = {100_000: ("contextual-thompson:updates=20",)}
_SITE_AGENTS = ("uniform", "thompson", "top-two", "ucb", "ei", "d-optimal")
_MEAN_COST = 20
_PENN_AGENTS = (
    "contextual-uniform",
    *(f"contextual-top-two:{parameter}" for parameter in (0.2, 0.4, 0.6, 0.8)),
    "contextual-thompson",
)
_PENN_COVARIATES = "female black hispanic othrace dep recall agelt35 agegt54 durable nondurable lusd husd"


def asos(path: File, agents: Sequence[str], runs: Runs, reading: str, batches: Iterable[int] = ()) -> Report:
    source = from_periods(_file(path, "asos.csv.gz"), reading=reading)
    setups = {
        f"batch {batch:,}": {"agents": agents or (*_ASOS_AGENTS, *_ASOS_EAGER.get(batch, ())), "batch": batch}
        for batch in batches or _ASOS_BATCHES
    }
    objectives = ("relative-regret", "simple-regret", "best-arm-rate")
    return _study(f"{source.name}, read as {reading}", setups, runs, environment=source, objectives=objectives)


def meager_microcredit(path: File, agents: Sequence[str], runs: Runs, score: str, outcome: str) -> Report:
    file = _file(path, "households.csv.gz")
    source = from_sites(file, site=("study", "district"), outcomes=outcome, score=score, mean_cost=_MEAN_COST)
    setups: dict[str, dict[str, Any]] = {}
    for rounds in (16, 64):
        default = {"agents": agents or _SITE_AGENTS, "epochs": rounds}
        setups[f"{rounds} rounds, once"] = default | {"constraints": [Once()]}
        setups[f"{rounds} rounds, many times"] = default
    # The budget is the average cost of 16 sites. No agent can visit 64 for that, so the budget is what ends a run.
    setups["budget 320, once"] = {
        "agents": agents or ("uniform", "thompson", "budgeted-thompson", "d-optimal"),
        "epochs": 64,
        "constraints": [Once(), Budget(16 * _MEAN_COST)],
    }
    objectives = ("relative-regret", "simple-regret", "best-arm-rate", "sign-generalisation")
    return _study(f"{source.name} of {outcome}", setups, runs, environment=source, batch=1, objectives=objectives)


def penn_bonus(path: File, agents: Sequence[str], runs: Runs) -> Report:
    file, covariates = _file(path, "penn.csv"), _PENN_COVARIATES.split()
    source = from_units(file, arm="tg", outcomes="inuidur1", covariates=covariates, lower_is_better=True)
    setups = {f"{epochs} of {50_000 // epochs:,}": {"epochs": epochs, "batch": 50_000 // epochs} for epochs in (5, 10)}
    shared = {"agents": agents or _PENN_AGENTS, "objectives": ("policy-regret", "cumulative-regret")}
    return _study(f"{source.name}, in weeks out of work", setups, runs, environment=source, **shared)


def _file(path: File, default: str) -> Path:
    return Path(path) / default if Path(path).is_dir() else Path(path)


def _study(title: str, setups: Mapping[str, Mapping[str, Any]], runs: Runs, **shared: Any) -> Report:
    reports = {}
    for place, (name, setup) in enumerate(setups.items()):

        def progress(step: str, done: float, before: int = place) -> None:
            runs.progress(step, (before + done) / len(setups))

        reports[name] = compare(**setup, **shared, runs=replace(runs, progress=progress))
    return joined(title, reports)
