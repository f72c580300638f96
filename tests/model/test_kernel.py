import numpy as np
import pytest

from softsensor.model.kernel import ProcessKernel, composite
from softsensor.model.linalg import inverse_factor


def rows(count, seed=0):
    """Two layers of three tags, of which the labels follow the first in a line and the second in a curve."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(count, 6))
    labels = 0.6 * features[:, 0] + np.sin(2 * features[:, 1]) + random.normal(0, 0.1, count)
    return features, np.cumsum(random.integers(1, 9, count)).astype(float), labels


def covariance(kernel, features, ticks):
    return composite(kernel.weights, kernel.variances, kernel.times)(np.column_stack([features, ticks]))


@pytest.mark.parametrize("size", [1, 7, 8, 131, 215])
def test_the_inverse_factor_is_lapacks(size):
    points = np.random.default_rng(0).normal(size=(size, 300))
    matrix = points @ points.T
    assert inverse_factor(np.tril(matrix)) == pytest.approx(np.linalg.inv(np.linalg.cholesky(matrix)))


def test_the_gradient_is_that_of_the_marginal_likelihood():
    features, ticks, labels = rows(50)
    kernel = ProcessKernel(2, 3)
    start, gradient = kernel.logs.copy(), kernel.gradient(features, ticks, labels)

    def loss(move):
        kernel.logs = start + move
        matrix = covariance(kernel, features, ticks)
        return (labels @ np.linalg.solve(matrix, labels) + np.linalg.slogdet(matrix)[1]) / 2

    differences = [(loss(move) - loss(-move)) / 2e-5 for move in 1e-5 * np.eye(len(start))]
    assert gradient == pytest.approx(differences, rel=1e-4, abs=1e-5)


def test_tuning_finds_the_tags_that_matter_and_an_honest_deviation():
    features, ticks, labels = rows(500)
    kernel = ProcessKernel(2, 3)

    def posterior():
        matrix = covariance(kernel, features, ticks)
        gains = np.linalg.solve(matrix[:300, :300], matrix[:300, 300:])
        return labels[:300] @ gains, np.sqrt(np.diag(matrix[300:, 300:] - matrix[300:, :300] @ gains))

    untuned, _ = posterior()
    list(kernel.tune(features[:300], ticks[:300], labels[:300], steps=60, rows=150))
    mean, deviation = posterior()
    assert kernel.weights.argmax(axis=1).tolist() == [0, 1]
    assert np.std(mean - labels[300:]) < 0.4 * np.std(untuned - labels[300:])
    assert np.std((mean - labels[300:]) / deviation) == pytest.approx(1, abs=0.25)
