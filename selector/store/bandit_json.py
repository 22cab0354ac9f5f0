"""Reads and writes bandit.json, a readable summary of the posteriors with enough detail to restore them."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from selector.base.errors import StorageFailed
from selector.base.text import decode
from selector.base.times import iso
from selector.config.decay import Decay
from selector.config.settings import Kind, Limit
from selector.engine.apply.standing import standing_of
from selector.model.arms import Arm
from selector.model.evidence import Evidence
from selector.model.measures import COST, Measure
from selector.model.standing import Standing
from selector.model.state import State
from selector.operations.status import ArmView, ContextView
from selector.store.files import replace_file

FORMAT = 1


class LastEvent(Struct, frozen=True):
    ledger: str
    seq: int
    at: float


class BanditFile(Struct, kw_only=True):
    format: int = FORMAT
    kind: Kind
    decay: Decay
    policy: str
    updated: str
    sessions: int
    pending: int
    arms: dict[str, ArmView]
    aliases: dict[str, str]
    limits: dict[str, Limit]
    last_event: LastEvent
    standing: Standing | None = None  # None in a file of an earlier release


class Unsound(Exception):
    """The file was edited or is damaged. The message says which."""


def write(path: Path, state: State, arms: dict[str, ArmView]) -> None:
    settings = state.settings
    content = BanditFile(
        kind=settings.kind,
        decay=settings.decay,
        policy=settings.policy,
        updated=iso(state.at),
        sessions=state.sessions,
        pending=len(state.pending),
        arms=arms,
        aliases=settings.aliases,
        limits=settings.limits,
        last_event=LastEvent(state.ledger, state.seq, state.at),
        standing=standing_of(state),
    )
    body = msgspec.to_builtins(content)
    body["checksum"] = _checksum(body)
    replace_file(path, msgspec.json.format(msgspec.json.encode(body)) + b"\n")


def read(path: Path) -> BanditFile | None:
    """Read and verify the file, or return None if it does not exist."""
    try:
        body = msgspec.json.decode(decode(path.read_bytes()), type=dict[str, Any])
        if body.pop("checksum", None) != _checksum(body):
            raise Unsound("was edited")
        if body["format"] > FORMAT:
            raise StorageFailed(f"{path} has format {body['format']}, from a later release; upgrade selector")
        return msgspec.convert(body, BanditFile)
    except FileNotFoundError:
        return None
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise Unsound("is damaged") from error


def _checksum(body: dict[str, Any]) -> str:
    """Hash the content rather than the bytes, so that changed indentation or line endings do not matter."""
    return "sha256:" + hashlib.sha256(msgspec.json.encode(body, order="sorted")).hexdigest()


def arms_of(content: BanditFile) -> dict[str, Arm]:
    return {name: _arm(view, content.last_event.at) for name, view in content.arms.items()}


def _arm(view: ArmView, added: float) -> Arm:
    last = datetime.fromisoformat(view.last_graded).timestamp() if view.last_graded else None

    def evidence(cell: ArmView | ContextView) -> Evidence:
        wins = round(cell.mean * cell.rewards)  # an estimate, which only an export shows
        return Evidence.of_posterior(cell.alpha - view.prior[0], cell.beta - view.prior[1], cell.rewards, wins, last)

    return Arm.inheriting(
        evidence(view),
        {key: evidence(cell) for key, cell in view.contexts.items()},
        added,
        prior=view.prior,
        selections=view.selections,
        ungraded=view.ungraded | ({"expired": view.ungraded.get("expired", 0) + view.pending} if view.pending else {}),
        grade_sum=(view.lifetime_mean or 0.0) * view.rewards,
        measures=_measures(view),
        spend=view.spend,
        estimated=view.spend_estimated,
        costed=view.rewards - view.uncosted,
    )


def _measures(view: ArmView) -> dict[str, Measure]:
    measures = {
        name: Measure(
            m.evidence, m.evidence * m.mean, m.evidence * (m.deviation**2 + m.mean**2), 0.0, round(m.evidence) or 1
        )
        for name, m in view.metrics.items()
    }
    if view.cost is not None and (costed := view.rewards - view.uncosted):
        measures[COST] = Measure.of(view.cost, view.evidence * costed / view.rewards, costed)
    return measures
