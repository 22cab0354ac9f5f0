"""Report off-policy estimates next to what the logged picks earned."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from selector.base.errors import Refused
from selector.base.validation import quoted, suggest
from selector.base.wording import counted, listed
from selector.lab import plots
from selector.lab.comparison import Estimate
from selector.lab.estimators.weights import Estimates, OffPolicyEstimator, Z
from selector.lab.logs import Log
from selector.lab.reports import Column, Report, Row

_MIN_EFFECTIVE_SIZE = 10.0  # the effective sample size below which an interval is unreliable
_CANNOT_TELL = "cannot tell"


def estimate(log: Log, targets: Iterable[str] = ()) -> Report:
    """Estimate off-policy what always using one arm, or picking uniformly, would have earned.

    Each target gets an inverse propensity score (IPS), a self-normalised IPS and a doubly robust estimate. The verdict
    compares the doubly robust estimate with what the logged picks earned.

    Args:
        log: The sessions. Those without a logged probability are left out.
        targets: The policies to evaluate. Each is `"uniform"` or the name of an arm to use always. The default is
            uniform and every arm.

    Returns:
        A report with one row for each target, holding the three estimates, their intervals, the effective sample size
        and a verdict of `better`, `worse`, `within noise` or `cannot tell`.

    Raises:
        Refused: No session has a probability, or a target is unknown.
    """
    if not any(log.probabilities):
        raise Refused(
            "no session in the log has the probability of its pick, which an estimate needs. Imported and observed"
            " sessions have none. Name that column with --map probability=COLUMN, or use `selector lab replay`."
        )
    log, graded = log.with_probabilities(), list(range(len(log.arms)))
    untried = sorted({arm for vector in log.vectors if vector for arm in vector} - set(log.arms))
    log, coverage_problem = replace(log, arms=[*log.arms, *untried]), log.doubt_of_probabilities()
    known = {arm: [place] for place, arm in enumerate(log.arms)} | {"uniform": graded}
    wanted = [targets] if isinstance(targets, str) else list(targets) or ["uniform", *log.arms]
    for target in set(wanted) - set(known):
        raise Refused(f"the target {quoted(target)} is neither uniform nor an arm of the log{suggest(target, known)}")
    estimator = OffPolicyEstimator(log)
    earned, margin = float(estimator.rewards.mean()), Z * math.sqrt(estimator.noise / len(log))
    found = {target: estimator.of(known[target]) for target in wanted}
    if coverage_problem:
        found = {target: each._replace(support=0.0) for target, each in found.items()}
    rows = [_row(target, each, estimator.noise) for target, each in found.items()]
    rows.sort(
        key=lambda row: (
            row["target"] != "uniform",
            row["verdict"] == _CANNOT_TELL,
            -(row["dr"] if row["support"] else 0),
        )
    )
    digits = ".6f" if earned < 0.05 else ".3f"
    lines: dict[str, Estimate] = {row["target"]: found[row["target"]].dr for row in rows[:40]}
    return Report(
        f"Off-policy estimates from {counted(len(log), 'session')}, which earned {earned:{digits}} each",
        rows,
        [f"The log cannot tell: {coverage_problem}."] if coverage_problem else _summary(rows),
        list(_warnings(log, rows, untried if "uniform" in wanted else [])),
        {"sessions": len(log), "earned": earned, "earned_interval": (max(earned - margin, 0), min(earned + margin, 1))},
        (
            Column("target", "target"),
            Column("verdict", "against the log"),
            Column("ips", "IPS", digits),
            Column("snips", "SNIPS", digits),
            Column("dr", "DR", digits),
            Column("dr_interval", "95% for DR", ".4f" if earned < 0.05 else ".2f"),
            Column("ess", "ESS", ",.1f"),
            Column("support", "for DR", ",.1f"),
        ),
        partial(
            plots.intervals, rows=lines, label="mean grade (doubly robust); the line is what was earned", mark=earned
        ),
    )


def _row(target: str, found: Estimates, noise: float) -> Row:
    low, high = found.dr.interval or (0.0, 1.0)
    gap, margin = found.dr.mean - found.earned, Z * math.sqrt(noise / max(found.sessions, 1))
    if found.support < _MIN_EFFECTIVE_SIZE:
        verdict = _CANNOT_TELL
    elif abs(gap) > math.hypot(found.dr.mean - low if gap > 0 else high - found.dr.mean, margin):
        verdict = "better" if gap > 0 else "worse"
    else:
        verdict = "within noise"
    row: Row = {"target": target, "verdict": verdict, "ess": found.ess, "support": found.support}
    row |= {"sessions": found.sessions, "earned": found.earned}
    for name in ("ips", "snips", "dr"):
        mean, interval = getattr(found, name)
        row |= {name: mean, f"{name}_interval": (0.0, 1.0) if verdict == _CANNOT_TELL and name != "ips" else interval}
    return row


def _warnings(log: Log, rows: list[Row], untried: list[str]) -> Iterator[str]:
    yield from log.notes
    if partly := [row["target"] for row in rows if 0 < row["sessions"] < len(log)]:
        yield f"{listed(partly)}: judged only on the sessions for which it was eligible."
    if untried:
        yield f"uniform is over the arms that have a grade, and so without {listed(untried)}."
    lost = {arm: (log.ungraded.get(arm, 0), len(grades)) for arm, grades in zip(log.arms, log.by_arm, strict=True)}
    if gaps := [f"{arm} ({n / (n + kept):.0%})" for arm, (n, kept) in lost.items() if kept and n >= max(5, kept / 4)]:
        yield (
            f"many sessions have no grade for {listed(gaps)}. IPS and its interval ignore that, so rely on"
            " DR, which assumes that those sessions were like the rest."
        )


def _summary(rows: list[Row]) -> list[str]:
    def targets_with(verdict: str) -> list[str]:
        return [
            each if (each := row["target"]) == "uniform" else f"always {each}"
            for row in rows
            if row["verdict"] == verdict
        ]

    sentences = {
        "better": "These would have earned more: {}.",
        "worse": "The log's own picks earned more than: {}.",
        "within noise": "The difference is within noise for: {}.",
        _CANNOT_TELL: (
            f"The log cannot tell for: {{}}. Each has an effective sample size under {_MIN_EFFECTIVE_SIZE:.0f}."
        ),
    }
    return [
        sentence.format(listed(targets_with(verdict), most=5))
        for verdict, sentence in sentences.items()
        if targets_with(verdict)
    ]
