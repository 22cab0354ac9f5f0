"""Every check, in the order in which its findings are shown."""

from collections.abc import Callable, Iterator

from selector.core.findings import Finding
from selector.health import (
    availability_checks,
    evidence_checks,
    launch_checks,
    outcome_checks,
    reward_checks,
    settings_checks,
)
from selector.health.subject import Subject

CHECKS: tuple[Callable[[Subject], Iterator[Finding]], ...] = (
    evidence_checks.decay_scope,
    evidence_checks.impossible_evidence,
    evidence_checks.frozen_posterior,
    evidence_checks.forgotten_evidence,
    evidence_checks.inflated_posterior,
    reward_checks.missing_rewards,
    reward_checks.never_graded,
    reward_checks.saturated_rewards,
    reward_checks.declines,
    availability_checks.crashing_arms,
    availability_checks.open_breakers,
    launch_checks.denied_tools,
    launch_checks.substituted_models,
    outcome_checks.guardrails,
    outcome_checks.detected_changes,
    settings_checks.duplicate_arms,
    settings_checks.settings_changed,
)


def run_checks(subject: Subject) -> list[Finding]:
    """Faults come first."""
    findings = [finding for check in CHECKS for finding in check(subject)]
    for finding in findings:
        finding.figures = {name: round(float(figure), 4) for name, figure in finding.figures.items()}
    return sorted(findings, key=lambda finding: finding.severity != "fault")
