"""The process kernel, and how its parameters are learned from the data.

    k = 1 + <x, x'> (a + b exp(-dt / t2)) + c Matern(x, x') + d exp(-dt / t1) + f exp(-dt / t3) + noise

The terms are a linear model that extrapolates, its drifting weights, the curvature, and two biases that fade. `x` is a
grid of standardised features, with a layer for each lag and a column for each tag. The linear and the curved term each
weigh every feature. All parameters maximise the marginal likelihood of a Gaussian process with this kernel, under
log-normal priors (Rasmussen and Williams, Gaussian Processes for Machine Learning, section 5.4).
"""

from collections.abc import Iterator

import numpy as np

from softsensor.jit import compiled
from softsensor.model.linalg import inverse_factor
from softsensor.state import Flags, Floats, Stateful
from softsensor.svm.kernels import Kernel, Linear, Matern, White

LINEAR, CURVED, FAST_BIAS, DRIFT, SLOW_BIAS, NOISE = range(6)  # the variances
_FAST_TIME, _DRIFT_TIME, _SLOW_TIME = range(3)

# Priors, on logarithms. The terms' deviations, in the labels' own: mostly linear and curved, until shown otherwise.
_FIRST_SIZES = np.array([-1.0, -1.0, -1.5, -2.0, -2.0, -2.0])
_SIZE_PRECISION = 0.06  # vague, like the times': plants differ by a factor of fifty either way
_FIRST_TIMES = np.log([20.0, 400.0, 1100.0])  # in time units: an upset, a shift and a day of a boiler read each minute
_TIME_PRECISION = 0.1
# A feature's weight is its tag's times its lag's times its own. Its own is held tightest, so that evidence is shared.
_TAG_PRECISION, _LAYER_PRECISION = 0.5, 0.3
_OWN_PRECISION = np.array([3.0, 6.0])[:, None, None]  # linear, curved
# A filter much slower than this many ticks can pass for a clock and explain any drift, so it must earn its weight.
_SLOW_LAG, _SLOW_LAG_POWER = 50.0, 2.0
_CURVED_REACH = 0.4  # at the prior, two unrelated operating points are about half a length scale apart
_LEAST_NOISE = 1e-5  # keeps the matrix positive definite on frozen inputs
_MUTED = -3.0  # a twentieth of the usual weight: harmless, and still within reach of the gradient
# Adam's (Kingma and Ba, 2015). The second is shorter than theirs, since the first gradients dwarf the later ones.
_MOMENTUM, _SQUARES_KEPT = 0.8, 0.95
_FIRST_RATE, _LATER_RATE = 0.15, 0.04  # fast enough to leave the prior, and then slow enough to average over subsets


class ProcessKernel(Stateful):
    STATE = ("logs", "momentum", "squares", "steps")

    def __init__(self, layers: int, tags: int, time_unit: float = 1.0, lags: Floats | None = None) -> None:
        """In `time_unit` ticks the plant does what a boiler does in a minute. `lags` are the layers' own, in ticks."""
        self._layers, self._tags = layers, tags
        self._prior, self._precision = np.zeros((2, 9 + 2 * (tags + layers + layers * tags)))
        sizes, times, _, layer, _ = self.split(self._prior)
        if lags is not None:
            layer[:] = -_SLOW_LAG_POWER * np.log(np.maximum(lags / _SLOW_LAG, 1.0))[:, None]
        sizes[:], times[:] = _FIRST_SIZES, _FIRST_TIMES + np.log(time_unit)
        precisions = (_SIZE_PRECISION, _TIME_PRECISION, _TAG_PRECISION, _LAYER_PRECISION, _OWN_PRECISION)
        for part, precision in zip(self.split(self._precision), precisions, strict=True):
            part[:] = np.asarray(precision)
        self.logs = self._prior.copy()
        self.momentum, self.squares = np.zeros_like(self.logs), np.zeros_like(self.logs)
        self.steps = 0

    @property
    def variances(self) -> Floats:
        variances: Floats = np.exp(2 * self.split(self.logs)[0])
        variances[NOISE] += _LEAST_NOISE
        return variances

    @property
    def times(self) -> Floats:
        """In ticks: of the fast bias, the drift and the slow bias."""
        return np.exp(self.split(self.logs)[1])

    @property
    def weights(self) -> Floats:
        """Of each feature: a row for the linear term, and one for the curved."""
        _, _, tag, layer, own = self.split(self.logs)
        weights: Floats = np.exp(tag + layer + own).reshape(2, -1) / np.sqrt(self._layers * self._tags)
        weights[CURVED] *= _CURVED_REACH
        return weights

    def mute(self, tags: Flags) -> None:
        """These tags must earn their weight from now on."""
        self.split(self.logs)[2][:, 0, tags] = _MUTED

    def tune(self, features: Floats, ticks: Floats, labels: Floats, steps: int, rows: int) -> Iterator[None]:
        """Learn from scratch, pausing after each step. A step sees at most `rows` rows, from across the whole set."""
        for step in range(steps):
            stride = -(-len(labels) // rows)
            part = slice(step % stride, None, stride)
            self.improve(features[part], ticks[part], labels[part], rate_after(step / steps))
            yield

    def improve(self, features: Floats, ticks: Floats, labels: Floats, rate: float = _LATER_RATE) -> None:
        """One step, of about `rate` in each logarithm. Features and labels are standardised, and ticks rise."""
        gradient = self.gradient(features, ticks, labels)
        if not np.isfinite(gradient).all():
            return
        self.steps += 1
        self.momentum += (gradient - self.momentum) * (1 - _MOMENTUM)
        self.squares += (gradient**2 - self.squares) * (1 - _SQUARES_KEPT)
        spread = np.sqrt(self.squares / (1 - _SQUARES_KEPT**self.steps)) + 1e-8
        self.logs -= rate * self.momentum / (1 - _MOMENTUM**self.steps) / spread

    def gradient(self, features: Floats, ticks: Floats, labels: Floats) -> Floats:
        """Of the negative log posterior, by each of `logs`."""
        variances, times = self.variances, self.times
        linear, curved = (features * weights for weights in self.weights)
        products, reach = linear @ linear.T, distances(curved)
        decay, ticks = np.exp(-reach), np.array(ticks, np.float64)
        whitener = inverse_factor(_assemble(products, reach, decay, ticks, variances, times))
        # The gradient by any parameter is half the sum of this matrix times the kernel's own derivative.
        pull, duals = whitener.T @ whitener, whitener.T @ (whitener @ labels)
        gradient = np.zeros_like(self.logs)
        by_size, by_time, by_tag, by_layer, by_own = self.split(gradient)
        _differentiate(pull, duals, products, reach, decay, ticks, variances, times, by_size, by_time)
        by_feature = by_own.reshape(2, -1)
        by_feature[LINEAR] = np.einsum("ij,ij->j", products @ linear, linear)
        by_feature[CURVED] = np.einsum("ij,ij->j", decay @ curved - decay.sum(axis=1)[:, None] * curved, curved)
        by_feature[CURVED] *= 3 * variances[CURVED]
        by_tag[:], by_layer[:] = by_own.sum(axis=1, keepdims=True), by_own.sum(axis=2, keepdims=True)
        gradient += self._precision * (self.logs - self._prior)
        return gradient

    def split(self, vector: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Views of the sizes, the times, and the weights of tags, layers and single features, each for both terms."""
        layers, tags = self._layers, self._tags
        tag_end, layer_end = 9 + 2 * tags, 9 + 2 * (tags + layers)
        tag, layer = vector[9:tag_end].reshape(2, 1, tags), vector[tag_end:layer_end].reshape(2, layers, 1)
        return vector[:6], vector[6:9], tag, layer, vector[layer_end:].reshape(2, layers, tags)


def rate_after(progress: float) -> float:
    """The size of a step. `progress` is 1 once the first tuning is over."""
    return _FIRST_RATE + (_LATER_RATE - _FIRST_RATE) * min(progress, 1.0)


def composite(weights: Floats, variances: Floats, times: Floats) -> Kernel:
    """The kernel as the solver takes it, for rows of features that end with their tick."""
    columns = range(weights.shape[1])
    linear, curved, fast, drift, slow, noise = variances.tolist()
    fast_fade, drift_fade, slow_fade = (Matern([len(columns)], 1 / time, nu=0.5) for time in times.tolist())
    line, curve = Linear(columns, weights[LINEAR].tolist()), Matern(columns, weights[CURVED].tolist(), nu=1.5)
    biases: Kernel = 1 + fast * fast_fade + slow * slow_fade
    kernel: Kernel = biases + line * (linear + drift * drift_fade) + curve * curved + White(noise)
    return kernel


def distances(rows: Floats) -> Floats:
    """Between all pairs, times the root of 3, as the Matern kernel of order 3/2 takes them."""
    return _distances(rows @ rows.T)


@compiled()
def thin(apart: Floats, leaving: int, spared: int) -> Flags:
    """Which rows stay when, of the closest two, the older leaves so many times. The last `spared` always stay."""
    count = len(apart)
    kept, nearest = np.ones(count, np.bool_), np.zeros(count, np.int64)  # the nearest of the newer rows
    for _ in range(leaving):
        closest = -1
        for i in range(count - spared):
            if not kept[i]:
                continue
            if nearest[i] <= i or not kept[nearest[i]]:
                nearest[i] = count - 1
                for j in range(i + 1, count):
                    if kept[j] and apart[i, j] < apart[i, nearest[i]]:
                        nearest[i] = j
            if closest < 0 or apart[i, nearest[i]] < apart[closest, nearest[closest]]:
                closest = i
        kept[closest] = False
    return kept


@compiled()
def _distances(products: Floats) -> Floats:
    squares = np.empty(len(products))
    for i in range(len(squares)):
        squares[i] = products[i, i]
    for i in range(len(squares)):
        row = products[i]
        for j in range(len(squares)):
            row[j] = np.sqrt(3 * max(squares[i] + squares[j] - 2 * row[j], 0.0))
    return products


@compiled()
def _fade(fades: Floats, ticks: Floats, times: Floats, i: int) -> None:
    """From exp(-dt / time) between row i - 1 and those before it, to the same for row i. That spares n^2 powers."""
    for term in range(len(times)):
        row, kept = fades[term], np.exp((ticks[max(i - 1, 0)] - ticks[i]) / times[term])
        for j in range(i):
            row[j] = row[j] * kept if row[j] * kept > 1e-30 else 0.0  # subnormal numbers are slow
        row[i] = 1.0


@compiled()
def _assemble(
    products: Floats, reach: Floats, decay: Floats, ticks: Floats, variances: Floats, times: Floats
) -> Floats:
    """The lower triangle of the kernel matrix."""
    size = len(ticks)
    matrix, fades = np.zeros((size, size)), np.zeros((len(times), size))
    linear, curved, fast, drift, slow, noise = variances
    for i in range(size):
        _fade(fades, ticks, times, i)
        for j in range(i + 1):
            value = 1 + products[i, j] * (linear + drift * fades[_DRIFT_TIME, j])
            value += curved * (1 + reach[i, j]) * decay[i, j]
            matrix[i, j] = value + fast * fades[_FAST_TIME, j] + slow * fades[_SLOW_TIME, j]
        matrix[i, i] += noise
    return matrix


@compiled()
def _differentiate(
    inverse: Floats,
    duals: Floats,
    products: Floats,
    reach: Floats,
    decay: Floats,
    ticks: Floats,
    variances: Floats,
    times: Floats,
    by_size: Floats,
    by_time: Floats,
) -> None:
    """Fills the gradients by size and time. `products` and `decay` become the factors of the features' gradients."""
    fades = np.zeros((len(times), len(ticks)))
    linear = curved = fast = drift = slow = noise = fast_time = drift_time = slow_time = 0.0
    for i in range(len(ticks)):
        _fade(fades, ticks, times, i)
        noise += inverse[i, i] - duals[i] ** 2
        for j in range(i + 1):
            pull = inverse[i, j] - duals[i] * duals[j]
            both, apart = pull if i == j else 2 * pull, ticks[i] - ticks[j]
            linear += both * products[i, j]
            curved += both * (1 + reach[i, j]) * decay[i, j]
            fast += both * fades[_FAST_TIME, j]
            fast_time += both * fades[_FAST_TIME, j] * apart
            drift += both * fades[_DRIFT_TIME, j] * products[i, j]
            drift_time += both * fades[_DRIFT_TIME, j] * products[i, j] * apart
            slow += both * fades[_SLOW_TIME, j]
            slow_time += both * fades[_SLOW_TIME, j] * apart
            products[i, j] = products[j, i] = pull * (variances[LINEAR] + variances[DRIFT] * fades[_DRIFT_TIME, j])
            decay[i, j] = decay[j, i] = pull * decay[i, j]
    for term, total in enumerate((linear, curved, fast, drift, slow, noise)):
        by_size[term] = total * (variances[term] - (_LEAST_NOISE if term == NOISE else 0.0))
    by_time[_FAST_TIME] = fast_time * variances[FAST_BIAS] / (2 * times[_FAST_TIME])
    by_time[_DRIFT_TIME] = drift_time * variances[DRIFT] / (2 * times[_DRIFT_TIME])
    by_time[_SLOW_TIME] = slow_time * variances[SLOW_BIAS] / (2 * times[_SLOW_TIME])
