"""A harness or an arm that has had one grade from the start, while the grades of others vary."""

import math
from collections import defaultdict
from collections.abc import Iterator

from selector.base.names import harness_of, split_arm
from selector.base.wording import command
from selector.health.subject import Subject
from selector.health.window import Sample, strata
from selector.model.findings import Finding, Severity

_FEWEST = 6  # grades; the policy soon stops picking an arm that gets a poor one every time
_FEWEST_TO_COMPARE = 10
_SURPRISAL_THRESHOLD = math.log(1e6)
# The least chance of a repeat that is allowed for. A real arm may fail or pass far more often than any other does.
_REPEAT_BETWEEN = 0.05
_REPEAT_AT_AN_END = 0.5
_REPEAT_OF_PASS_OR_FAIL = {0.0: 0.62, 1.0: 0.8}


def constant_grades(subject: Subject) -> Iterator[Finding]:
    state, values = subject.state, defaultdict(set)
    for sample in subject.samples:
        values[sample.arm].add(sample.grade)
    varied = {arm for arm, grades in values.items() if len(grades) > 1}
    by_harness = defaultdict(list)
    for arm in state.settings.arms:
        if arm in values:
            by_harness[harness_of(arm)].append(arm)
    for arms in by_harness.values() if varied else ():
        constant = {arm: min(values[arm]) for arm in arms if arm not in varied}
        constant = {arm: value for arm, value in constant.items() if _always_had(subject, arm, value)}
        is_whole = len(constant) == len(arms) and len(set(constant.values())) == 1
        for group in [arms] if is_whole else [[arm] for arm in constant]:
            value, count = constant[group[0]], sum(state.arms[arm].evidence.grades for arm in group)
            if count >= _FEWEST and (severity := _severity(subject.samples, group, varied, value, count)):
                yield _finding(group, split_arm(group[0])[0] if is_whole else None, value, count, severity)


def _always_had(subject: Subject, name: str, value: float) -> bool:
    """Whether the grades from before the window agree."""
    arm = subject.state.arms[name]
    return math.isclose(arm.grade_sum, value * arm.evidence.grades, abs_tol=1e-6)


def _severity(samples: list[Sample], arms: list[str], varied: set[str], value: float, count: int) -> Severity | None:
    """Judge the run by the arm that gets this grade most often, of those whose grades vary."""
    others, is_extreme = [sample for sample in samples if sample.arm in varied], value in (0, 1)
    if is_extreme:  # some kinds of task are solved by every arm, or by none
        kinds = list(zip(samples, strata(samples).tolist(), strict=True))
        shared = {kind for each, kind in kinds if each.arm in arms} & {k for each, k in kinds if each.arm in varied}
        others = [each for each, kind in kinds if each.arm in varied and kind in shared]
        count -= sum(each.arm in arms and kind not in shared for each, kind in kinds)
    repeats = defaultdict(list)
    for sample in others:
        repeats[sample.arm].append(sample.grade == value)
    chances = [(sum(each) + 0.5) / (len(each) + 1) for each in repeats.values() if len(each) >= _FEWEST_TO_COMPARE]
    if not chances:
        return None
    is_pass_or_fail = is_extreme and sum(sample.grade in (0, 1) for sample in others) > len(others) / 2
    least = _REPEAT_OF_PASS_OR_FAIL[value] if is_pass_or_fail else _REPEAT_AT_AN_END if is_extreme else _REPEAT_BETWEEN
    if -(count - 1) * math.log(max(least, *chances)) < _SURPRISAL_THRESHOLD:
        return None
    return "note" if is_pass_or_fail else "fault"


def _finding(arms: list[str], harness: str | None, value: float, count: int, severity: Severity) -> Finding:
    who = f"the harness {harness}" if len(arms) > 1 else arms[0]
    caveat = "" if severity == "fault" else f", unless it really is that {'strong' if value else 'weak'}"
    message = (
        f"All {count:,} grades of {who} have been {value:g}, from the start, while those of other arms vary. Most"
        f" likely the grader cannot read its output and falls back on a default{caveat}. Fix the grader, then retract"
        " these grades."
    )
    arm = arms[0] if len(arms) == 1 else None
    fix = command("amend", *(("--arm", arm) if arm else ("--harness", harness)), "--retract")
    return Finding("constant-grade", severity, arm, message, fix, harness, {"grades": count, "value": value})
