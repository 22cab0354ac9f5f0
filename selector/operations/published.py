"""`import --published`: replace one table of published scores, and report which arms it covers."""

import msgspec

from selector.base.errors import Refused
from selector.base.records import Record
from selector.config.published import as_written, read_published
from selector.config.settings import Written
from selector.engine.transaction import Transaction
from selector.model.near_misses import near_misses, published_warnings
from selector.model.published import Closeness, match_table
from selector.operations.messages import Change, Changed
from selector.operations.settings import edit
from selector.policies import policy_warning

MAX_SETTINGS_BYTES = 3 * 2**19  # as JSON, which leaves room for spaces and comments in the 2 MiB of selector.toml


class SetPublished(Change):
    """Replace the table [published.NAME]. Each score is from 0 to 1, or an object with a `score` and a `cost`."""

    name: str
    scores: dict[str, float | dict[str, float | None]]
    preview: bool = False

    def verify(self) -> None:
        read_published({self.name: self.scores})


class MatchView(Record):
    """An arm's published score, and the entries it is the mean of. They name the arm, its model, or a sibling."""

    score: float
    cost: float | None
    names: list[str]
    closeness: Closeness


class Coverage(Changed, kw_only=True):
    """Which active arms a table of published scores covers. `near_misses` gives an unscored arm's nearest name."""

    name: str
    applied: bool
    entries: int
    matches: dict[str, MatchView]
    unscored: list[str]
    near_misses: dict[str, str]


def set_published(tx: Transaction, request: SetPublished) -> Coverage:
    tx = tx.dry_run() if request.preview else tx
    table = read_published({request.name: request.scores})[request.name]
    changes: list[str] = []
    if table != tx.state.settings.published.get(request.name):
        written = {name: as_written(score) for name, score in table.items()}
        tables = tx.state.written.get("published", {}) | {request.name: written}
        _check_room(tx.state.written | {"published": tables})
        changes = edit(tx, published=tables).changes
    settings = tx.state.settings
    matches = match_table(table, settings.arms, settings.aliases)
    return Coverage(
        changes,
        name=request.name,
        applied=not request.preview,
        entries=len(table),
        matches={arm: MatchView(m.score, m.cost, list(m.names), m.closeness) for arm, m in matches.items()},
        unscored=[arm for arm in settings.arms if arm not in matches],
        near_misses=near_misses(table, settings.arms, matches),
        warnings=[each for each in (policy_warning(settings), *published_warnings(settings)) if each],
    )


def _check_room(written: Written) -> None:
    if len(msgspec.json.encode(written)) > MAX_SETTINGS_BYTES:
        raise Refused("these scores would make selector.toml too large to read; keep those that bear on your arms")
