"""The `ladder` table of selector.toml, which says how far a task may escalate."""

import math

from msgspec import Struct

from selector.base.errors import Refused
from selector.config.fields import BadSetting, at, fields_of

MAX_RUNGS = 20
_USUAL_RUNGS = 3


class LadderSettings(Struct, frozen=True, omit_defaults=True):
    """A task gets at most `rungs` graded attempts, and ends with the first whose grade is at least `solved`.

    `pin` fixes the arms and their order. `max_cost` limits the dollars for one task.
    """

    rungs: int | None = None
    solved: float = 0.5
    pin: list[str] = []
    max_cost: float | None = None

    @property
    def max_rungs(self) -> int:
        return self.rungs or len(self.pin) or _USUAL_RUNGS


def check_rungs(rungs: int) -> None:
    if not 1 <= rungs <= MAX_RUNGS:
        raise Refused(f"a ladder of {rungs:,} rungs is out of range; give 1 to {MAX_RUNGS}")


def read_ladder(written: object) -> LadderSettings:
    if isinstance(written, int | list):
        key = "pin" if isinstance(written, list) else "rungs"
        raise BadSetting(("ladder",), f"should be a table; write it as ladder = {{ {key} = ... }}")
    ladder = LadderSettings(**fields_of(("ladder",), written, LadderSettings))
    with at("ladder", "pin" if ladder.rungs is None else "rungs"):
        check_rungs(ladder.max_rungs if ladder.rungs is None else ladder.rungs)
    if not 0 < ladder.solved <= 1:
        raise BadSetting(("ladder", "solved"), f"{ladder.solved} is out of range; give a grade above 0, up to 1")
    if ladder.max_cost is not None and not 0 < ladder.max_cost < math.inf:
        raise BadSetting(("ladder", "max_cost"), f"{ladder.max_cost} is out of range; give dollars, or remove the key")
    return ladder
