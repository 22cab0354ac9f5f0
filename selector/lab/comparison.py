"""Run policies or agents on the same seeds, and test whether their differences are significant."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from selector.base.errors import Refused
from selector.history.progress import Progress
from selector.lab.logs import silent
from selector.lab.plugins import loaded_files, run_with_files

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

ALPHA = 0.05
MAX_SEEDS = 100_000


@dataclass(frozen=True)
class Runs:
    """The random seeds on which to run each policy or agent, and how to run them in parallel.

    Attributes:
        seeds: The number of seeds, from 1 to 100,000. Every policy or agent runs once on each.
        seed: The first seed, 0 or more. The others follow consecutively.
        jobs: The number of worker processes, from 1 to 1,024, or -1 for one on each core. It does not affect the
            results. With None, joblib's `parallel_config` decides, so a Dask or Ray cluster can do the work.
        progress: A callback that receives the name of the current step and the fraction of it that is done.

    Raises:
        Refused: `seeds`, `seed` or `jobs` is out of range.
    """

    seeds: int = 10
    seed: int = 0
    jobs: int | None = None
    progress: Progress = silent

    def __post_init__(self) -> None:
        if not 1 <= self.seeds <= MAX_SEEDS or self.seed < 0:
            raise Refused(f"ask for 1 to {MAX_SEEDS:,} seeds, starting from a seed of 0 or more")
        if self.jobs is not None and not (self.jobs and -1 <= self.jobs <= 1024):
            raise Refused(f"{self.jobs} jobs is out of range; ask for 1 to 1,024, or -1 for one on each core")

    def of(self, trials: Mapping[K, Callable[[int], T]]) -> dict[K, list[T]]:
        """Run every trial on every seed.

        Args:
            trials: Functions that take a seed and return a result, under keys of your choice.

        Returns:
            For each key, the results of its function in the order of the seeds.
        """
        from joblib import Parallel, delayed, effective_n_jobs

        work = [(key, seed) for key in trials for seed in range(self.seed, self.seed + self.seeds)]
        results: dict[K, list[T]] = {key: [] for key in trials}
        run = partial(delayed(run_with_files), loaded_files())
        with Parallel(n_jobs=self.jobs) as parallel:
            workers = effective_n_jobs(self.jobs)
            size = 1 if workers == 1 else 4 * workers  # in chunks, because not every backend can stream results
            for start in range(0, len(work), size):
                self.progress("Running", start / len(work))
                chunk = work[start : start + size]
                done = parallel(run(trials[key], seed) for key, seed in chunk)
                for (key, _), result in zip(chunk, done, strict=True):
                    results[key].append(result)
        return results


class Estimate(NamedTuple):
    """A mean over seeds and its confidence interval, which is None if there was only one seed."""

    mean: float
    interval: tuple[float, float] | None


def estimate_of(values: Sequence[float], alpha: float = ALPHA) -> Estimate:
    """Return the mean of the values with its Student's t interval."""
    from scipy.special import stdtrit

    mean = float(np.mean(values))
    if len(values) < 2:
        return Estimate(mean, None)
    half_width = float(stdtrit(len(values) - 1, 1 - alpha / 2) * np.std(values, ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, (mean - half_width, mean + half_width))


def paired(values: Sequence[float], baseline: Sequence[float], comparisons: int = 1) -> Estimate:
    """Estimate the mean seed-by-seed difference, with a Bonferroni correction for `comparisons`."""
    return estimate_of(np.subtract(values, baseline).tolist(), ALPHA / max(comparisons, 1))


def widened(estimate: Estimate, error: float, comparisons: int = 1) -> Estimate:
    """Widen an interval by a standard error that more seeds cannot reduce, such as that of a shared log."""
    from scipy.special import ndtri

    if estimate.interval is None:
        return estimate
    half_width = math.hypot(estimate.interval[1] - estimate.mean, ndtri(1 - ALPHA / 2 / max(comparisons, 1)) * error)
    return Estimate(estimate.mean, (estimate.mean - half_width, estimate.mean + half_width))


def is_significant(difference: Estimate) -> bool:
    """Return whether the difference is significant, which means that its interval excludes 0."""
    return difference.interval is not None and not difference.interval[0] <= 0 <= difference.interval[1]


def standings(scores: Mapping[str, Sequence[float]], lower_is_better: bool = False) -> dict[str, Estimate]:
    """Estimate how far each policy is behind the leader. The result is sorted with the leader first."""
    sign = -1 if lower_is_better else 1
    order = sorted(scores, key=lambda name: -sign * float(np.mean(scores[name])))
    signed = {name: [sign * score for score in scores[name]] for name in order}
    return {name: paired(signed[order[0]], signed[name], len(order) - 1) for name in order}


def verdict(behind: Mapping[str, Estimate]) -> list[str]:
    """Say which policy leads and whether its lead is significant, given the result of `standings`."""
    if len(behind) < 2:
        return []
    leader, *others = behind
    if behind[leader].interval is None:
        return [f"{leader} leads, but one seed cannot tell that from noise."]
    close = [name for name in others if not is_significant(behind[name])]
    return [
        f"{leader} leads, " + (f"but its lead over {', '.join(close)} is within noise." if close else "beyond noise.")
    ]
