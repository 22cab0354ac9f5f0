"""The import source for `--published NAME`: a leaderboard or a benchmark's results, which become a table of scores."""

from collections.abc import Mapping

from msgspec.structs import asdict

from selector.base.wording import listed
from selector.client.backends import call
from selector.config.published import Score, as_written
from selector.history.job import ImportJob, ImportSource
from selector.history.score_rows import read_results
from selector.operations.published import Coverage, SetPublished


class PublishedReport(Coverage, kw_only=True):
    """The table's coverage, and how the file was read. `columns` gives the column that was used for each field."""

    rows: int
    left_out: int
    columns: dict[str, str]
    assumptions: list[str]


def import_scores(job: ImportJob) -> PublishedReport:
    options = job.options.published
    assert options is not None
    results = read_results(job.file, options, job.options.names, job.progress)
    scores, assumptions, warnings = _one_table(results.scores)
    written = {name: as_written(_rounded(score)) for name, score in scores.items()}
    coverage = call(job.backend, SetPublished(options.name, written, job.options.dry_run), Coverage)
    coverage.warnings = results.warnings + warnings + coverage.warnings
    return PublishedReport(
        **asdict(coverage),
        rows=results.rows,
        left_out=results.left_out,
        columns=results.columns,
        assumptions=job.file.take_notes() + results.assumptions + assumptions,
    )


def _one_table(scores: Mapping[tuple[str, str], Score]) -> tuple[dict[str, Score], list[str], list[str]]:
    """Return one score for each name, with what was assumed to get it and any warnings."""
    benchmarks = list(dict.fromkeys(benchmark for _, benchmark in scores))
    if len(benchmarks) == 1:
        return {name: score for (name, _), score in scores.items()}, [], []
    from selector.history.benchmark_ease import are_linked, net_of_ease  # SciPy would slow down every other import

    table = net_of_ease(scores)
    assumption = f"took the mean over {len(benchmarks):,} benchmarks ({listed(map(repr, benchmarks), most=5)})"
    if missing := len(table) * len(benchmarks) - len(scores):
        assumption += f", net of each one's ease, since they lack {missing:,} of {missing + len(scores):,} results"
    unlinked = (
        "some of the benchmarks have no name in common, so their fields are taken to be equally strong; it is better"
        " to split the file, and import each benchmark under a name of its own"
    )
    return table, [assumption], [] if are_linked(scores) else [unlinked]


def _rounded(score: Score) -> Score:
    return Score(round(score.score, 6), None if score.cost is None else round(score.cost, 6))


SOURCE = ImportSource(
    "a table of published scores",
    lambda file: True,
    import_scores,
    frozenset(("--published", "--dry-run", "--names", "--map", "--scale")),
    "leave one of them out",
)
