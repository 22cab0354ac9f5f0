"""Posteriors that hold less evidence than their grades should have left, most often because of the decay rule."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from selector.base.wording import command
from selector.config.decay import DEFAULT_RATE, kept_per_arm
from selector.config.settings import decay_warning
from selector.health.exploration import enough_evidence
from selector.health.subject import Subject
from selector.model.findings import Finding, Severity

MIN_GRADES = 10
_FORGOTTEN_IN_FILE = 0.5  # the share of what per-arm decay would have left, below which evidence counts as forgotten
_FORGOTTEN_IN_LEDGER = 2 / 3  # the same for this tool's own bandits, where that amount is known exactly
_REBUILD = command("rebuild", "--decay", "per-arm", "--apply")


def decay_scope(subject: Subject) -> Iterator[Finding]:
    settings = subject.state.settings
    if warning := decay_warning(settings):
        yield Finding("decay-scope", "fault", None, warning[0].upper() + warning[1:].split(" To fix")[0], _REBUILD)
    elif settings.kind == "many-of" and settings.decay.scope == "per-arm" and settings.decay.rate != 1:
        message = (
            f"Per-arm decay ({settings.decay.rate}) on a many-of bandit: an arm that drops out of the sessions never"
            " decays, so its old grades keep it out permanently."
        )
        yield Finding("decay-scope", "fault", None, message, command("rebuild", "--decay", "global", "--apply"))


def forgotten_evidence(subject: Subject) -> Iterator[Finding]:
    state = subject.state
    for name in state.settings.arms if state.settings.kind == "one-of" else ():
        arm, kept = state.arms[name], subject.kept(name)
        grades, usual = arm.evidence.grades, kept_per_arm(arm.evidence.grades, DEFAULT_RATE)
        due = usual if subject.file else min(arm.due * state.idle_fade(subject.now), grades)
        if grades < MIN_GRADES or _sits_at_prior(subject, name):
            continue
        if kept < (_FORGOTTEN_IN_FILE if subject.file else _FORGOTTEN_IN_LEDGER) * due and due >= MIN_GRADES / 2:
            fix = command("import", subject.file) if subject.file else _REBUILD
            yield _forgotten_finding(subject, name, "fault", due, _global_decay_cause(subject), fix)
        elif (
            arm.inherited and "reset" not in arm.lost and kept < min(enough_evidence(state), _FORGOTTEN_IN_FILE * usual)
        ):
            cause = "The rest was gone when it was imported, most likely to global decay, and no replay brings it back."
            yield _forgotten_finding(subject, name, "note", usual, cause, _explore_command(subject, name))


def inflated_posterior(subject: Subject) -> Iterator[Finding]:
    state = subject.state
    for name in state.settings.arms:
        arm, kept, mean = state.arms[name], subject.kept(name), subject.mean(name)
        grades = arm.evidence.grades
        if grades < 3 * MIN_GRADES or "reset" in arm.lost or kept > min(MIN_GRADES, grades / 10):
            continue
        lifetime = arm.grade_sum / grades
        pulled = (arm.prior[0] + kept * lifetime) / (sum(arm.prior) + kept)
        deserved = lifetime + subject.lift(name)
        if mean - deserved < 0.12 or pulled - deserved < 0.1:
            continue
        # A gptme file has no sum of grades, only a count of the good ones.
        record = f"{lifetime:.0%} were above 0.5" if subject.file or arm.inherited else f"the mean is {lifetime:.2f}"
        message = (
            f"{name} has a posterior mean of {mean:.2f}, though over its {grades:,} grades {record}. Decay has left it"
            f" {kept:.1f} effective observations, so the prior makes a poor arm look average, and it gets picked again."
        )
        scope, lost = state.settings.decay.scope, arm.lost.get("global", 0.0)
        by_global = state.settings.kind == "one-of" and lost > (MIN_GRADES if scope == "global" else grades / 2)
        by_design = not by_global and (scope in ("time", "global") or not arm.inherited)
        fix = (
            command("import", subject.file)
            if subject.file
            else _REBUILD
            if by_global
            else _explore_command(subject, name)
        )
        figures = {"mean": mean, "lifetime_mean": lifetime, "grades": grades, "kept": kept}
        yield Finding("inflated-posterior", "note" if by_design else "fault", name, message, fix, figures=figures)


def frozen_posterior(subject: Subject) -> Iterator[Finding]:
    """Report arms whose posterior does not follow their incoming grades."""
    state = subject.state
    weights, grades = defaultdict[str, float](float), defaultdict[str, list[float]](list)
    for sample in subject.samples:
        weights[sample.arm] += state.surviving(sample.credit, sample.outcome.occurred)[1]
        grades[sample.arm].append(sample.grade + sample.lift)
    for name in state.settings.arms:
        evidence, mean, recent = state.arms[name].evidence, subject.mean(name) + subject.lift(name), grades[name][-200:]
        figures = {"evidence": evidence.weight, "grades": evidence.grades}
        if _sits_at_prior(subject, name):
            message = (
                f"{name} counts {evidence.grades:,} updates, but is exactly at Beta(1, 1). The likely cause is a"
                " writer that counts updates and drops them, or a file that was reset."
            )
            yield Finding("frozen-posterior", "fault", name, message, command("import", subject.file), figures=figures)
        elif weights[name] > evidence.weight + 0.5:
            message = (
                f"{name} holds {evidence.weight:,.1f} effective observations, where its recent grades alone should"
                f" weigh {weights[name]:,.1f}. Grades reach the ledger but not the posterior."
            )
            yield Finding("frozen-posterior", "fault", name, message, command("rebuild", "--apply"), figures=figures)
        elif evidence.weight >= 1000 and len(recent) == 200 and abs(fmean(recent) - mean) >= 0.15:
            message = (
                f"The last 200 grades of {name} average {fmean(recent):.2f}, and its posterior stays at {mean:.2f}:"
                f" under decay {state.settings.decay}, {evidence.weight:,.0f} effective observations hold it there."
            )
            scope = "per-arm" if state.settings.kind == "one-of" else "global"
            fix = command("rebuild", "--decay", scope, "--rate", DEFAULT_RATE, "--apply")
            yield Finding("frozen-posterior", "fault", name, message, fix, figures=figures)


def _sits_at_prior(subject: Subject, name: str) -> bool:
    """Whether a file shows a recently graded arm exactly at its prior.

    Decay could only do that over thousands of other arms' sessions.
    """
    arms = subject.state.arms
    evidence = arms[name].evidence
    latest = max(arm.evidence.last or 0.0 for arm in arms.values())
    untouched = evidence.grades >= MIN_GRADES and evidence.weight == 0
    return bool(subject.file) and untouched and (evidence.last or latest) > latest - 86_400


def _forgotten_finding(subject: Subject, name: str, severity: Severity, due: float, cause: str, fix: str) -> Finding:
    state, kept = subject.state, subject.kept(name)
    grades, (alpha, beta) = state.arms[name].evidence.grades, state.posterior(name, state.idle_fade(subject.now))
    message = (
        f"{name} has had {grades:,} grades and keeps {kept:.1f} effective observations, Beta({alpha:.2f}, {beta:.2f}),"
        f" where per-arm decay would have left {due:.1f}. {cause}"
    )
    figures = {"grades": grades, "kept": kept, "expected": due}
    return Finding("forgotten-evidence", severity, name, message, fix, figures=figures)


def _global_decay_cause(subject: Subject) -> str:
    if not subject.file:
        return "The cause is global decay, under which every other arm's grades decay this one."
    total = sum(arm.evidence.weight for arm in subject.state.arms.values())
    sign = f": all the arms together keep {total:.0f}, and global 0.99 leaves them 100" if total <= 101 else ""
    return f"The likely cause is global decay{sign}. (The file names no rate, so 0.99 is assumed.)"


def _explore_command(subject: Subject, name: str) -> str:
    return command("explore", name, "--sessions", max(int(enough_evidence(subject.state) - subject.kept(name)), 0) + 2)
