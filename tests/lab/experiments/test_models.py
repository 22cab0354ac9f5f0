import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from selector.base.errors import Refused
from selector.lab.experiments import Environment, Results
from selector.lab.experiments.models.beta import Beta
from selector.lab.experiments.models.linear import LinearGaussian, Logistic


def fed(model, environment, counts):
    made, rng = model(environment.design(len(counts), 1)), np.random.default_rng(0)
    seen = [environment.observe(epoch, np.array(each), rng) for epoch, each in enumerate(counts)]
    for results in seen:
        made.update(results)
    return made, seen


def test_the_linear_posterior_is_that_of_a_gaussian_process_with_the_same_prior():
    rng = np.random.default_rng(1)
    groups, feature = np.array([[1, 0], [1, 0], [0, 1]]), np.array([-0.5, 0.5])
    environment = Environment(rng.normal(size=(3, 2, 3)), 2.0, features=feature[:, None], arm_features=groups)
    counts = rng.integers(1, 6, (2, 2, 3))
    model = LinearGaussian(environment.design(3, 1))
    seen = [environment.observe(epoch, counts[epoch], rng) for epoch in range(2)]
    for results in seen:
        model.update(results)

    scales = model.design.scales[0]
    epoch, kind, arm = np.indices((3, 2, 3)).reshape(3, -1)
    slopes, same_epoch = np.outer(feature[kind], feature[kind]), epoch[:, None] == epoch
    alike = ((np.eye(3) + groups @ groups.T) / 2)[np.ix_(arm, arm)]
    prior = scales.size * (1 + slopes + same_epoch)
    prior += alike * (scales.arms + scales.by_context / 0.25 * slopes + scales.by_epoch * same_epoch)
    gain = prior[:, :12] @ np.linalg.inv(prior[:12, :12] + np.diag(2.0 / counts.ravel()))
    mean = gain @ (np.array([results.sums for results in seen]).ravel() / counts.ravel())
    covariance = prior - gain @ prior[:12]

    assert model.belief(1).mean == pytest.approx(mean.reshape(3, 2, 3)[1])
    average, pooled = np.tile(np.eye(3), 6) / 6, model.belief(pooled=True)
    assert pooled.mean[0] == pytest.approx(average @ mean)
    assert np.cov(pooled.draw(100_000, rng)[0].T) == pytest.approx(average @ covariance @ average.T, rel=0.03)


def test_the_logistic_fit_is_the_mode_of_its_posterior():
    model, [results] = fed(Logistic, Environment([0.02, 0.5, 0.9]), [[[40, 5, 3000]]])
    scales, passes, units = model.design.scales[0], results.sums.ravel(), results.counts.ravel()
    precision = np.linalg.inv(4 + np.eye(3) * scales.arms / scales.noise**2)
    mode = minimize(lambda x: x @ precision @ x / 2 - passes @ log_expit(x) - (units - passes) @ log_expit(-x), [0] * 3)
    assert model.belief().mean[0] == pytest.approx(expit(mode.x), abs=1e-3)


def test_the_beta_model_counts_passes_and_failures():
    model = Beta(Environment([0.5, 0.5]).design(1, 1))
    model.update(Results(0, np.array([[8, 0]]), np.array([[[6.0], [0.0]]])))
    belief = model.belief()
    assert belief.mean[0] == pytest.approx([0.7, 0.5])
    assert belief.deviation[0] ** 2 == pytest.approx([0.21 / 11, 1 / 12])


@pytest.mark.parametrize("model", [Beta, LinearGaussian, Logistic])
def test_each_model_finds_the_means_and_its_samples_agree_with_its_moments(model):
    means = np.array([[0.1, 0.6], [0.8, 0.5]])
    made, _ = fed(model, Environment(means, weights=[3, 1]), [np.full((2, 2), 5000)])
    assert made.belief().mean == pytest.approx(means, abs=0.03)
    pooled = made.belief(pooled=True)
    samples = pooled.draw(4000, np.random.default_rng(0))
    assert pooled.mean[0] == pytest.approx([0.275, 0.575], abs=0.02)
    assert samples.mean(axis=1) == pytest.approx(pooled.mean, abs=0.001)
    assert samples.std(axis=1) == pytest.approx(pooled.deviation, rel=0.06)


@pytest.mark.parametrize("model", [LinearGaussian, Logistic])
def test_epoch_features_undo_the_confounding_of_an_uneven_split(model):
    drifting = Environment([[[0.25, 0.2]], [[0.75, 0.7]]])
    made, seen = fed(model, drifting, [[[90_000, 10_000]], [[10_000, 90_000]]])
    assert sum(results.sums for results in seen).argmax() == 1
    assert made.belief().mean[0] == pytest.approx([0.5, 0.45], abs=0.01)


def test_doubt_about_a_new_epochs_level_is_no_reason_to_explore():
    model = LinearGaussian(Environment([[[10, 10.1]], [[30, 30.1]]], 1.0).design(2, 1))
    model.update(Results(0, np.array([[10_000, 10]]), np.array([[[100_000.0], [101.0]]])))
    belief = model.belief(1)
    assert belief.draw(500, np.random.default_rng(0)).std() > 10
    assert belief.deviation.max() < 0.1


def test_models_refuse_what_they_cannot_fit():
    for model in (Beta, Logistic):
        with pytest.raises(Refused, match="outcomes from 0 to 1"):
            model(Environment([1, 5], 1.0).design(1, 1))
    with pytest.raises(Refused, match="too many for a regression"):
        LinearGaussian(Environment(np.zeros((40, 1, 100)), 1.0).design(40, 1))
