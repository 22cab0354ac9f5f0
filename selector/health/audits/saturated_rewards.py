"""Grades that are all the same, and so cannot tell arms apart."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from selector.base.times import iso
from selector.base.wording import command, counted
from selector.health.subject import Subject
from selector.health.window import Sample, strata
from selector.model.findings import Finding, Severity

_SHORTEST_RUN = 30
# How long a run must be to prove a fault by itself. Real arms do score many 1s in a row, and far more 0s on hard tasks.
_CONCLUSIVE_RUN = {1.0: 50, 0.0: 600}
_SUSPECT_ZEROS = 100
_SURPRISAL_THRESHOLD = 18.0  # in nats
_CONSTANT_CAUSES = {1.0: "an exit code serves as the grade", 0.0: "the grader fails and posts 0"}


def saturated_rewards(subject: Subject) -> Iterator[Finding]:
    samples = subject.samples
    if not samples:
        return
    value = samples[-1].grade
    run = list(takewhile(lambda sample: sample.grade == value, reversed(samples)))
    if severity := _run_severity(subject, run):
        cause = _CONSTANT_CAUSES.get(value, "the grader falls back on a default")
        caveat = "" if severity == "fault" else ", unless the tasks are that hard"
        message = (
            f"The last {len(run):,} grades are all {value:g}, over {counted(len({s.arm for s in run}), 'arm')}, so they"
            f" cannot tell arms apart. Most likely {cause}{caveat}. Fix the grader, then retract these grades."
        )
        fix = command("amend", "--since", iso(run[-1].outcome.occurred), "--retract")
        yield Finding("saturated-rewards", severity, None, message, fix, figures={"grades": len(run), "value": value})


def _run_severity(subject: Subject, run: list[Sample]) -> Severity | None:
    """Return the severity of this run of identical grades, or None if it is plausible."""
    state, value, arms = subject.state, run[0].grade, {sample.arm for sample in run}
    sessions, earlier = len({sample.id for sample in run}), len(subject.samples) - len(run)
    if sessions < _SHORTEST_RUN:
        return None
    if _surprisal(subject.samples, earlier) >= _SURPRISAL_THRESHOLD:
        return "fault"
    varied = {name for name, arm in state.arms.items() if abs(arm.grade_sum - value * arm.evidence.grades) > 1e-3}
    if varied and not varied & arms:
        return None  # these arms never gave anything else, and others did: the grades do tell them apart
    if len(arms) < min(2, len(state.settings.arms)) and (earlier or not varied):
        return None  # one steady arm, which no other has been seen to match
    # With few earlier grades, no run is statistically surprising, so it must be long enough to outweigh them.
    if sessions >= _CONCLUSIVE_RUN.get(value, _SHORTEST_RUN) * (1 + earlier):
        return "fault"
    return "note" if not value and not earlier and sessions >= _SUSPECT_ZEROS else None


def _surprisal(samples: list[Sample], start: int) -> float:
    """Return the surprisal in nats of the run from `start`, given each arm's earlier grades on similar tasks."""
    cells = list(zip((sample.arm for sample in samples), strata(samples).tolist(), strict=True))
    seen = Counter(cells[:start])
    same = Counter(cell for cell, each in zip(cells[:start], samples, strict=False) if each.grade == samples[-1].grade)
    nats = sum(  # a beta-binomial
        math.lgamma(seen[cell] + 1 + count)
        - math.lgamma(seen[cell] + 1)
        - math.lgamma(same[cell] + 1 + count)
        + math.lgamma(same[cell] + 1)
        for cell, count in Counter(cells[start:]).items()
    )
    return nats * len({sample.id for sample in samples[start:]}) / (len(samples) - start)
