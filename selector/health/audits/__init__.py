"""The audit's checks. To add one, write its file and add a line to the list below.

A check is a function that takes a `Subject` and yields `Finding`s.
"""

from collections.abc import Callable, Iterator

from selector.health.audits import (
    breaker_open,
    change_detected,
    constant_grade,
    cost_outlier,
    crashing,
    declines,
    denied_tools,
    duplicate_arms,
    erased_context,
    guardrail,
    impossible_evidence,
    inert_guard,
    lost_evidence,
    missing_rewards,
    saturated_rewards,
    settings_changed,
    starved_arm,
    substituted_model,
    weak_check,
)
from selector.health.subject import Subject
from selector.model.findings import Finding

# Each function, with the names of the findings that it gives. Findings are shown in this order.
CHECKS: dict[Callable[[Subject], Iterator[Finding]], tuple[str, ...]] = {
    lost_evidence.decay_scope: ("decay-scope",),
    impossible_evidence.impossible_evidence: ("impossible-evidence",),
    lost_evidence.frozen_posterior: ("frozen-posterior",),
    lost_evidence.forgotten_evidence: ("forgotten-evidence",),
    lost_evidence.inflated_posterior: ("inflated-posterior",),
    erased_context.erased_contexts: ("erased-context",),
    starved_arm.starved_arms: ("starved-arm",),
    cost_outlier.cost_outliers: ("cost-outlier",),
    missing_rewards.missing_rewards: ("missing-rewards",),
    missing_rewards.never_graded: ("never-graded",),
    saturated_rewards.saturated_rewards: ("saturated-rewards",),
    constant_grade.constant_grades: ("constant-grade",),
    weak_check.weak_checks: ("weak-check",),
    declines.declines: ("declining", "harness-drop"),
    crashing.crashing_arms: ("crashing",),
    breaker_open.open_breakers: ("breaker-open",),
    denied_tools.denied_tools: ("denied-tools",),
    substituted_model.substituted_models: ("substituted-model",),
    guardrail.guardrails: ("guardrail",),
    inert_guard.inert_guards: ("inert-guard",),
    change_detected.detected_changes: ("change-detected",),
    duplicate_arms.duplicate_arms: ("duplicate-arms",),
    settings_changed.settings_changed: ("settings-changed",),
}
# The first two have to read files or the clock, so they are found in service/inspection.py and wrong_clock.py.
CHECK_NAMES = ("ledger-mismatch", "clock-ahead", *(name for names in CHECKS.values() for name in names))


def run_checks(subject: Subject) -> list[Finding]:
    """Run every check, and return the findings with the faults first."""
    findings = [finding for check in CHECKS for finding in check(subject)]
    for finding in findings:
        finding.figures = {name: round(float(figure), 4) for name, figure in finding.figures.items()}
    return sorted(findings, key=lambda finding: finding.severity != "fault")
