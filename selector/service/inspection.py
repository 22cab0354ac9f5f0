"""The only audit check that reads files: replaying the ledger must give the posteriors that are being served."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice

from selector.base.wording import command
from selector.engine.apply.posteriors_only import apply_to_posteriors
from selector.model.events import Rebuilt
from selector.model.findings import Finding
from selector.model.state import State
from selector.store.bandit_json import BanditFile
from selector.store.ledger import DurableLedger
from selector.store.sqlite import LedgerDamaged

Figures = Mapping[str, tuple[float, float, int]]  # alpha, beta and grades, by arm


def ledger_mismatch(ledger: DurableLedger, served: State, published: BanditFile | None) -> list[Finding]:
    """Replay every event, ignoring the start-up snapshot, and return a finding for each arm that differs."""
    replayed = State()
    findings: list[Finding] = []
    try:
        ledger.verify()
        for event in islice(ledger.events(), served.seq):
            apply_to_posteriors(replayed, event)
            if type(event) is Rebuilt:
                findings.clear()  # a daemon's bandit.json may be a moment behind the rebuild
            if published and event.seq == published.last_event.seq:
                shown = {name: (view.alpha, view.beta, view.rewards) for name, view in published.arms.items()}
                findings += _differences("bandit.json", shown, _figures(replayed))
    except (LedgerDamaged, KeyError) as error:
        unknown = f"event {replayed.seq:,} refers to {error}, which no earlier event created."
        message = f"The ledger cannot be replayed: {error if isinstance(error, LedgerDamaged) else unknown}"
        return [Finding("ledger-mismatch", "fault", None, message, command("recover", "--from", "json"))]
    findings += _differences("the ledger's snapshot", _figures(served), _figures(replayed))
    return list({finding.arm: finding for finding in findings}.values())


def _figures(state: State) -> Figures:
    return {name: (*state.posterior(name), arm.evidence.grades) for name, arm in state.arms.items()}


def _differences(source: str, shown: Figures, replayed: Figures) -> Iterator[Finding]:
    for arm in sorted({*shown, *replayed}):
        ours, theirs = (figures.get(arm, (1.0, 1.0, 0)) for figures in (shown, replayed))
        if not all(map(math.isclose, ours, theirs)):
            said, given = ("Beta({:.3f}, {:.3f}) after {:,} grades".format(*figures) for figures in (ours, theirs))
            message = (
                f"{source} has {arm} at {said}, and the ledger's events give {given}. Most likely the ledger was edited"
                " or damaged. Take a backup; a rebuild then makes the events count."
            )
            yield Finding("ledger-mismatch", "fault", arm, message, command("rebuild", "--apply"))
