"""Prometheus metrics. Counters start at the daemon's start, so that an amendment never decreases one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from selector.base.errors import SelectorError
from selector.engine.transaction import Transaction
from selector.health.audits import CHECK_NAMES
from selector.model.availability import resting_arms
from selector.model.events import Event, Expired, Finished, Graded, Selected, Voided, VoidReason
from selector.model.findings import Severity
from selector.model.measures import COST
from selector.service.root import Root

MOST_ARMS = 100  # this many arms of each bandit get their own label
OTHERS = "(others)"
_REASONS = (*get_args(VoidReason), "expired")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_COUNTERS = {
    "picks": "Sessions for which the arm was picked.",
    "grades": "First grades; amendments are not counted.",
    "spend_dollars": "Costs as first reported.",
}
_GAUGES = {
    "pending": "Picks that wait for a grade.",
    "evidence": "The arm's effective sample size after decay.",
    "resting": "1 while the arm is paused.",
    "mean": "The mean of the arm's own posterior.",
}

Tally = defaultdict[tuple[str, str], float]  # by what is counted, and the arm


class Metrics(Collector):
    def __init__(self) -> None:
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        self.latency = Histogram(
            "selector_request_seconds",
            "Time from a request to its reply.",
            ["operation"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self._tallies: defaultdict[str | None, Tally] = defaultdict(lambda: defaultdict(float))
        self._root: Root | None = None

    def count(self, bandit: str | None, events: Sequence[Event]) -> None:
        """Update the counters. The writer calls this after each commit."""
        tally = self._tallies[bandit]
        for event in events:
            if isinstance(event, Selected):
                _add(tally, "picks", event.arms, 1)
            elif isinstance(event, Graded) and not event.replaces:
                arms = [credit.arm for credit in event.outcome.credits]
                _add(tally, "grades", arms, 1)
                if event.outcome.cost and COST not in event.reported:
                    _add(tally, "spend_dollars", arms, event.outcome.cost / len(arms))
            elif isinstance(event, Finished) and event.cost:
                added = event.cost - event.earlier.get(COST, 0.0)
                _add(tally, "spend_dollars", event.picked, added / len(event.picked))
            elif isinstance(event, Voided | Expired):
                _add(tally, event.reason if isinstance(event, Voided) else "expired", event.picked, 1)

    def render(self, root: Root) -> bytes:
        """Render the metrics. Safe to call from any thread, because it reads each bandit on a separate connection."""
        self._root = root
        return generate_latest(self._registry)

    def collect(self) -> Iterable[Metric]:
        assert self._root
        by_arm = ["bandit", "arm"]
        families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {
            **{name: CounterMetricFamily(f"selector_{name}", text, labels=by_arm) for name, text in _COUNTERS.items()},
            **{name: GaugeMetricFamily(f"selector_{name}", text, labels=by_arm) for name, text in _GAUGES.items()},
            "voids": CounterMetricFamily(
                "selector_voids", "Picks that ended with no grade.", labels=[*by_arm, "reason"]
            ),
            "findings": GaugeMetricFamily(
                "selector_findings", "Findings of the last recorded audit.", labels=["bandit", "check", "severity"]
            ),
            "audited": GaugeMetricFamily(
                "selector_last_audit_timestamp_seconds",
                "When the last audit was recorded, or when the bandit was created if none was.",
                labels=["bandit"],
            ),
            "up": GaugeMetricFamily("selector_bandit_up", "1 if the bandit's ledger can be read.", labels=["bandit"]),
        }
        for name, folder in list(self._root.folders.items()):
            samples: list[tuple[str, list[str], float]] = []
            with suppress(SelectorError), folder.view_isolated() as tx:
                samples = list(_samples(tx, dict(self._tallies[name])))
            for family, labels, value in [*samples, ("up", [], float(bool(samples) and folder.is_open))]:
                families[family].add_metric([name or "", *labels], value)
        return families.values()


def _add(tally: Tally, what: str, arms: Iterable[str], amount: float) -> None:
    for arm in arms:
        tally[what, arm] += amount


def _samples(tx: Transaction, tally: dict[tuple[str, str], float]) -> Iterator[tuple[str, list[str], float]]:
    """Yield a bandit's samples. Every series starts at 0, so that PromQL's `increase` sees its first step."""
    state = tx.state
    named = list(dict.fromkeys([*state.settings.arms, *state.arms]))[:MOST_ARMS]
    label = defaultdict(lambda: OTHERS, {arm: arm for arm in named})
    sums: Tally = defaultdict(float)
    for (what, arm), amount in tally.items():
        sums[what, label[state.settings.aliases.get(arm, arm)]] += amount
    resting = resting_arms(state, tx.now)
    for name, posterior in tx.posteriors(state.arms).items():
        for what, amount in (
            ("pending", state.arms[name].pending),
            ("evidence", posterior.evidence),
            ("resting", name in resting),
        ):
            sums[what, label[name]] += amount
        if name in named:
            yield "mean", [name], posterior.mean
    for arm in named + [OTHERS] * (len(state.arms) > len(named)):
        yield from ((what, [arm], sums[what, arm]) for what in (*_COUNTERS, *_GAUGES) if what != "mean")
        yield from (("voids", [arm, reason], sums[reason, arm]) for reason in _REASONS)
    unsilenced = (
        each for each in state.findings if not any(silence.covers(each, tx.now) for silence in state.silences)
    )
    found = Counter((each.check, each.severity) for each in unsilenced)
    yield from (("findings", [c, s], found[c, s]) for c in CHECK_NAMES for s in get_args(Severity))
    yield "audited", [], state.audited or state.created
