"""An arm's activity over time, in a bounded number of buckets, so that a chart costs the same at any age."""

from msgspec import Struct

Cells = dict[int, list[float]]  # by the bucket's number: sessions, grades, the sum of the grades, and dollars

MOST_BUCKETS = 100
RECENT_WIDTH, RECENT_BUCKETS = 3 * 3600, 56  # a week
_WIDTHS = (1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600, 86_400, 604_800)  # seconds; each divides the next


def wider(width: int) -> int:
    return next((each for each in _WIDTHS if each > width), 2 * width)


class Timeline(Struct, array_like=True):
    """`whole` covers all time, in buckets that widen as it grows. `recent` keeps the last active week in detail."""

    width: int = 1
    whole: Cells = {}
    recent: Cells = {}

    def add(
        self, moment: float, sessions: float = 0.0, grades: float = 0.0, total: float = 0.0, spend: float = 0.0
    ) -> None:
        for cells, number in ((self.whole, int(moment // self.width)), (self.recent, int(moment // RECENT_WIDTH))):
            if (cell := cells.get(number)) is None:
                cells[number] = [sessions, grades, total, spend]
            else:
                cell[0] += sessions
                cell[1] += grades
                cell[2] += total
                cell[3] += spend
        if len(self.whole) > MOST_BUCKETS or len(self.recent) > RECENT_BUCKETS:
            self._limit_buckets()

    def at_width(self, width: int) -> Cells:
        return _summed([(number * self.width // width, cell) for number, cell in self.whole.items()])

    def merge_from(self, other: "Timeline") -> None:
        width = max(self.width, other.width)
        self.whole, self.width = _summed([*self.at_width(width).items(), *other.at_width(width).items()]), width
        self.recent = _summed([*self.recent.items(), *other.recent.items()])
        self._limit_buckets()

    def _limit_buckets(self) -> None:
        while len(self.whole) > MOST_BUCKETS:
            self.whole, self.width = self.at_width(wider(self.width)), wider(self.width)
        for number in sorted(self.recent)[:-RECENT_BUCKETS]:
            del self.recent[number]


def _summed(entries: list[tuple[int, list[float]]]) -> Cells:
    cells: Cells = {}
    for number, cell in entries:
        cells[number] = [a + b for a, b in zip(cells.get(number, (0.0, 0.0, 0.0, 0.0)), cell, strict=True)]
    return cells
