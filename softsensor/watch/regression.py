"""Ridge regressions of one variable on the others, from their joint covariance."""

import numpy as np

from softsensor.state import Floats


def precision(covariance: Floats, ridge: float) -> Floats:
    """The inverse of the covariance, after each variance has grown by the share `ridge`.

    Row j over its diagonal element, times a centred sample, is what the other variables leave unexplained of j.
    """
    scale = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    scale = np.where(scale > 0, scale, 1.0)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1 + ridge)
    inverse: Floats = np.linalg.inv(correlation) / np.outer(scale, scale)
    return inverse


def residual_weights(inverse: Floats, index: int, without: list[int] | None = None) -> Floats:
    """The weights that give the residual of variable `index`, from a `precision`, not reading those in `without`."""
    row = inverse[index]
    if without:
        row = row - np.linalg.solve(inverse[np.ix_(without, without)], row[without]) @ inverse[without]
        row[without] = 0.0
    weights: Floats = row / row[index]
    return weights
