"""Linear Gaussian and logistic models.

Each arm has a coefficient for a constant, for each feature of the context and for each epoch. A coefficient is the
sum of a part that all arms share, with a vague prior, and the arm's own part, with a prior from the design's scales.
"""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit, log_expit, logit

from selector.base.errors import Refused
from selector.lab.experiments.design import Design, Results
from selector.lab.experiments.models.base import Belief, Model, require_grades
from selector.policies.base import Floats

MAX_COEFFICIENTS = 3000
_MAX_CELLS = 30_000_000
_NEWTON_STEPS = 50
_LOGIT_VARIANCE = 4.0


class _Regression(Model):
    def __init__(self, design: Design, outcome: int, shared: float, scale: float) -> None:
        """Build the prior. `scale` converts a variance of outcomes into a variance of coefficients."""
        super().__init__(design, outcome)
        scales, epochs = design.scales[outcome], design.epochs if design.drifts else 0
        ranges = np.ptp(design.features, axis=0)
        features = (design.features - design.weights @ design.features)[:, ranges > 0] / ranges[ranges > 0]
        slope = scales.by_context / ((design.weights @ features**2).sum() or 1)
        own = scale * np.array([scales.arms, *[slope] * features.shape[1], *[scales.by_epoch] * epochs])
        self._shape = arms, width = len(design.arms), len(own)
        if arms * width > MAX_COEFFICIENTS or len(features) * arms * arms * width > _MAX_CELLS:
            raise Refused(
                f"{arms:,} arms with {width:,} coefficients each, in {len(features):,} kinds of context, are too many"
                f" for a regression (at most {MAX_COEFFICIENTS:,} coefficients, and {_MAX_CELLS:,} times kinds and"
                " arms); use fewer, or agents that are not contextual"
            )
        self._static_rows, self._epochs = np.column_stack([np.ones(len(features)), features]), epochs
        self._prior = _prior_precision(design, shared, own)

    def _rows(self, epoch: int | None) -> Floats:
        """Return the regressors, with one row for each context kind."""
        if not self._epochs:
            return self._static_rows
        when = np.zeros((len(self._static_rows), self._epochs))
        when[:, slice(None) if epoch is None else epoch] = 1 / self._epochs if epoch is None else 1
        return np.concatenate([self._static_rows, when], axis=1)

    def _add_information(self, precision: Floats, rows: Floats, weights: Floats) -> None:
        arms = np.arange(self._shape[0])
        precision.reshape(self._shape * 2)[arms, :, arms] += (weights.T[:, None] * rows.T) @ rows


class LinearGaussian(_Regression):
    """Bayesian linear regression. The posterior is exact, given the noise variance."""

    def __init__(self, design: Design, outcome: int = 0) -> None:
        super().__init__(design, outcome, design.scales[outcome].size, 1.0)
        self._precision, self._evidence = self._prior, np.zeros(self._shape)

    def update(self, results: Results) -> None:
        rows, noise = self._rows(results.epoch), self.design.scales[self.outcome].noise
        self._add_information(self._precision, rows, results.counts / noise)
        self._evidence += results.sums[..., self.outcome].T @ rows / noise

    def belief(self, epoch: int | None = None, pooled: bool = False) -> Belief:
        rows = self.design.weights[None] @ self._rows(epoch) if pooled else self._rows(epoch)
        root = cholesky(self._precision, lower=True, check_finite=False)
        fitted = cho_solve((root, True), self._evidence.ravel(), check_finite=False).reshape(self._shape)
        normal = _Normal(rows @ fitted.T, rows[:, None], root)
        return Belief(normal.mean, normal.deviation, normal.draw)


class Logistic(_Regression):
    """Logistic regression by Laplace approximation, refitted to all results. A fractional grade is a partial pass."""

    def __init__(self, design: Design, outcome: int = 0) -> None:
        require_grades(design, "the logistic model")
        scales = design.scales[outcome]
        # A Bernoulli variance equals the derivative of the probability with respect to the logit.
        super().__init__(design, outcome, _LOGIT_VARIANCE, 1 / max(scales.noise, 0.01) ** 2)
        self._seen: dict[int, Floats] = {}  # by epoch: units and passes
        self._fitted, self._root = np.zeros(self._shape), cholesky(self._prior, lower=True)

    def update(self, results: Results) -> None:
        epoch = results.epoch if self._epochs else 0
        self._seen[epoch] = self._seen.get(epoch, 0) + np.stack([results.counts, results.sums[..., self.outcome]])
        rows = np.concatenate([self._rows(epoch) for epoch in self._seen])
        units, passes = np.concatenate(list(self._seen.values()), axis=1)

        def fit(coefficients: Floats) -> float:
            logits, flat = rows @ coefficients.T, coefficients.ravel()
            likelihood = passes * log_expit(logits) + (units - passes) * log_expit(-logits)
            return float(likelihood.sum() - flat @ self._prior @ flat / 2)

        for _ in range(_NEWTON_STEPS):
            probability, precision = expit(rows @ self._fitted.T), self._prior.copy()
            self._add_information(precision, rows, units * probability * (1 - probability))
            self._root = cholesky(precision, lower=True, check_finite=False)
            slope = ((passes - units * probability).T @ rows).ravel() - self._prior @ self._fitted.ravel()
            step = cho_solve((self._root, True), slope, check_finite=False).reshape(self._shape)
            if slope @ step.ravel() < 1e-6:
                break
            before = fit(self._fitted)
            self._fitted = self._fitted + next(
                (s for n in range(30) if fit(self._fitted + (s := step / 2**n)) > before), 0
            )

    def belief(self, epoch: int | None = None, pooled: bool = False) -> Belief:
        """Average probabilities, not logits, over epochs and contexts. The variance is by the delta method."""
        rows = np.array([self._rows(each) for each in (range(self._epochs or 1) if epoch is None else [epoch])])
        probabilities = expit(rows @ self._fitted.T).clip(1e-12, 1 - 1e-12)
        mean, slopes = (
            probabilities.mean(axis=0),
            np.einsum("tck,tcp->ckp", probabilities * (1 - probabilities), rows) / len(rows),
        )
        if pooled:
            mean, slopes = (np.tensordot(self.design.weights[None], each, 1) for each in (mean, slopes))
        normal = _Normal(logit(mean), slopes / (mean * (1 - mean))[..., None], self._root)
        return Belief(mean, mean * (1 - mean) * normal.deviation, lambda n, rng: expit(normal.draw(n, rng)))


class _Normal:
    """The arms' joint normal posterior in each context kind. `slopes` are gradients in each arm's coefficients."""

    def __init__(self, mean: Floats, slopes: Floats, root: Floats) -> None:
        kinds, arms = mean.shape
        each = np.arange(arms)
        against_all = np.zeros((kinds, arms, arms, slopes.shape[-1]))
        against_all[:, each, each] = slopes
        solved = solve_triangular(root, against_all.reshape(kinds * arms, -1).T, lower=True, check_finite=False)
        halves = solved.T.reshape(kinds, arms, -1)
        self.mean, self._covariance = mean, halves @ halves.transpose(0, 2, 1)
        self._variance = self._covariance[:, each, each]
        # The smallest covariance is uncertainty that all arms share, such as a new epoch's level, so it favours none.
        common = self._covariance.min(axis=(1, 2)).clip(0)[:, None]
        self.deviation: Floats = np.sqrt(np.maximum(self._variance - common, self._variance * 1e-14))

    @cached_property
    def _factor(self) -> Floats:
        jitter = 1e-13 * self._variance[:, None] * np.eye(self.mean.shape[1])
        return np.asarray(np.linalg.cholesky(self._covariance + jitter, upper=True), dtype=float)

    def draw(self, count: int, rng: Generator) -> Floats:
        return self.mean[:, None] + rng.standard_normal((count, self.mean.shape[1])) @ self._factor


def _prior_precision(design: Design, shared: float, own: Floats) -> Floats:
    """Build the prior precision with the Sherman-Morrison formula, as the shared variance may dwarf an arm's own."""
    inverse = np.eye(len(design.arms))
    if design.arm_features is not None and design.arm_features.any():
        similarity = design.arm_features @ design.arm_features.T
        inverse = np.linalg.inv((inverse + similarity / similarity.diagonal().mean()) / 2)
    sums, each, own = inverse.sum(axis=0), np.arange(len(own)), own[:, None, None]
    precision = np.zeros((len(inverse), len(own)) * 2)
    precision[:, each, :, each] = (inverse - np.outer(sums, sums) / (own / shared + sums.sum())) / own
    return precision.reshape(len(inverse) * len(own), -1)
