"""What each tag should read, given the others: relations between levels, learned late and anchored to a baseline.

They are ridge regressions, and the target's is completed by a Gaussian process with the model's kernel.

The relations go on learning, so that they come to know every season. But a residual is always counted from the
baseline, which is each tag's mean over the first weeks, so no amount of learning takes a drift away.
"""

from typing import NamedTuple

import numpy as np

from softsensor.config import SensorConfig
from softsensor.jit import compiled
from softsensor.state import Flags, Floats, State, Stateful
from softsensor.watch.chart import LEARNED, RECENT, VETTING
from softsensor.watch.gaussian_process import GaussianProcess
from softsensor.watch.regression import precision, residual_weights
from softsensor.watch.roles import are_twins, causes_of, twins_of

# The target is explained loosely, and by many tags; an input is of interest only where others pin it down.
_TARGET_RIDGE, _INPUT_RIDGE = 0.05, 1e-3
FEWEST_BLOCKS = 36
# The target also answers to the recent past, an average that gives this share to the newest block.
_LAG_SHARE = 0.3
# In the balance that past has this weight, which delays the inputs by the five minutes that steam takes to follow.
_BALANCE_LAG = 0.2
# Doubt begins at this many times the usual squared distance from the centre of the learned operation.
_USUAL_DISTANCES = 2.0
# The target's also follows the predictive deviation, which for any new block is about this much above a learned one's.
_USUAL_DOUBT = 1.22
# At this doubt, as on new ground or in a trip, a relation says nothing.
_MOST_DOUBT = 2.5
# A tag this many standard deviations out has no relation to speak of. If it is alone, the others can do without it.
_OUTLYING = 4.0
_WHOLE_TURN = 0.9  # of the blocks that a tag has in the next turn, since any may miss a few


class Residuals(NamedTuple):
    """In the unit of the tag concerned; NaN where there is none."""

    relation: Floats  # each tag against all the others but its twins
    twin: Floats  # each tag against its twins
    # The target against the lasting effects of the inputs. A controller hides a drifting thermocouple from the
    # relation, because the reading stays at its set point while the actuators move.
    balance: Floats
    doubts: Floats  # 1 within the operation that has been learned; each relation has been divided by its own


class Reference(Stateful):
    STATE = ("origin", "lagged", "moments", "known", "process", "gains", "baseline", "baseline_blocks")
    SYMMETRIC = ("moments",)

    def __init__(self, config: SensorConfig) -> None:
        self._count = count = len(config.all_tags)
        self._configured_twins, self._causes = twins_of(config), causes_of(config)
        self.origin = np.full(count, np.nan)  # each tag's first value, which keeps the sums small
        self.lagged = np.full(count, np.nan)
        # By stage, the sums of products of 1 and the blocks' means; and the blocks with each tag.
        self.moments = np.zeros((3, 1 + count, 1 + count))
        self.known = np.zeros((3, count))
        self.process = GaussianProcess(count)
        self.gains = np.full(count, np.nan)
        self.baseline = np.full(count, np.nan)
        self.baseline_blocks = 0.0
        self.fit()

    @property
    def blocks(self) -> float:
        return float(self.moments[LEARNED, 0, 0])

    def restore(self, state: State) -> None:
        super().restore(state)
        self.fit()

    def follow(self, means: Floats) -> Floats:
        """Take the next block, and return it as a row of means and one of lagged means, with its gaps filled."""
        block = np.empty((2, self._count))
        block[0] = self.filled(means)
        _lag(block, self.lagged)
        return block

    def filled(self, values: Floats) -> Floats:
        """A tag without a value gets the one that the others imply, or its mean.

        Only its twins are filled in from the target, or a lost input would explain any drift away.
        """
        missing = np.isnan(values)
        if not np.count_nonzero(missing):
            return values
        filled = values.copy()
        for group, unknown in (
            (~self._is_target, missing | self._is_target),
            (self._is_target, missing & self._is_target),
        ):
            if (gaps := missing & group).any():
                centred = np.where(unknown | ~self._is_live, 0.0, filled - self._mean)
                implied = -np.linalg.solve(self._inverse[unknown][:, unknown], self._inverse[unknown] @ centred)
                filled[gaps] = self._mean[gaps] + implied[gaps[unknown]]
        return filled

    def residuals(self, block: Floats, means: Floats) -> Residuals:
        """Shrunk by the reference's doubt, which grows as the plant leaves the operation that has been learned."""
        count, missing = self._count, np.isnan(means)
        is_usable = self._is_judged & ~missing
        if np.count_nonzero(outlying := (np.abs(means - self._mean) > self._reach)) == 1:
            familiar = np.where(outlying, self.filled(np.where(outlying, np.nan, means)), block)
        else:
            familiar = block
        curvature, doubt = self.process.predict(familiar) if is_usable[0] else (0.0, 1.0)
        doubts = np.full(count, _distance(self._whitener, familiar, self._mean))
        doubts[0] = max(doubts[0], doubt / _USUAL_DOUBT)
        every = _residuals(self._weights, block, familiar, self.baseline, is_usable, curvature, doubts)
        if is_usable[0] and np.count_nonzero(missing):
            widening = self._widening(missing)
            every[[0, -1]] /= widening
            doubts[0] *= widening
        return Residuals(every[:count], every[count:-1], every[-1:], doubts)

    def effect_of(self, errors: Floats) -> Floats:
        """What these errors of the tags add to each one's relation."""
        effects: Floats = self._weights[: self._count, : self._count] @ errors
        return effects

    def note(self, block: Floats, means: Floats, blocks_a_turn: int) -> None:
        """Keep a block for learning."""
        _add(self.moments[RECENT], self.known[RECENT], self.origin, block[0], means)
        self.process.note(block, blocks_a_turn)

    def turn_over(self, to_baseline: bool, gains: Floats | None) -> None:
        """Learn the blocks that have been vetted, and begin to vet the recent ones."""
        vetted = self.moments[VETTING]
        if self.blocks and (newcomers := (self.known[LEARNED] == 0) & (self.known[VETTING] > 0)).any():
            self._admit(newcomers)
        if to_baseline and vetted[0, 0]:
            mean = self.origin + vetted[0, 1 : 1 + self._count] / vetted[0, 0]
            if not self.baseline_blocks:
                self.baseline = np.where(self.known[VETTING] > 0, mean, np.nan)
                self._move_learned(np.nan_to_num(mean - self._mean))
            self.baseline_blocks += vetted[0, 0]
            self.baseline += (mean - self.baseline) * vetted[0, 0] / self.baseline_blocks
        for stages in (self.moments, self.known):
            stages[LEARNED] += stages[VETTING]
            stages[VETTING], stages[RECENT] = stages[RECENT], 0.0
        self.gains[:] = np.nan if gains is None else gains
        self.fit()
        self.process.turn_over(to_baseline)

    def discard_unvetted(self) -> None:
        self.moments[:LEARNED] = self.known[:LEARNED] = 0.0
        self.process.discard_unvetted()

    def rebaseline(self, most_blocks: float) -> None:
        """Keep the relations, at no more weight than so many blocks, but take the levels from the blocks to come."""
        self.discard_unvetted()
        self.moments *= min(1.0, most_blocks / max(self.blocks, 1))
        self.baseline_blocks = 0.0
        self.process.forget_rows()
        self.fit()

    def fit(self) -> None:
        count, moments, blocks = self._count, self.moments[LEARNED], max(self.blocks, 1)
        self.is_ready = self.blocks >= FEWEST_BLOCKS
        mean = moments[0, 1:] / blocks
        covariance = moments[1:, 1:] / blocks - np.outer(mean, mean)
        variance = np.diag(covariance)
        self._is_live = (self.known[LEARNED] >= FEWEST_BLOCKS) & (variance > 1e-12 * (1 + mean**2))
        self._is_judged = self._is_live & (self.baseline_blocks > 0)
        covariance *= np.outer(self._is_live, self._is_live)
        self._mean = np.where(self.known[LEARNED] > 0, self.origin + mean, np.nan)
        self.spread = np.sqrt(np.diag(covariance))
        self.twins = self._find_twins(covariance)
        self._is_target = np.isin(np.arange(count), [0, *self.twins[0]])

        # Few blocks for many tags call for a stiffer fit.
        caution = 0.1 * (count / blocks) ** 2
        self._inverse = precision(covariance, _INPUT_RIDGE + caution)
        self._weights = np.zeros((2 * count + 1, 2 * count))
        self._weights[count:-1] = np.nan
        for index, twins in enumerate(self.twins):
            # No input is judged by the target, or a fault of that would get others the blame.
            without = sorted({0, *self.twins[0], *twins} - {index})
            self._weights[index, :count] = residual_weights(self._inverse, index, without)
            if twins:
                self._weights[count + index] = np.eye(1, 2 * count, index)
                self._weights[count + index, twins] = -1 / len(twins)
        self._fit_target(covariance, _TARGET_RIDGE + caution)
        # The standard deviation of what each tag's relation leaves unexplained.
        lines = self._weights[:count, :count]
        self.unexplained = np.sqrt(np.abs(np.sum(lines @ covariance * lines, axis=1)))
        self._weights[-1] = np.eye(1, 2 * count) - np.kron([1 - _BALANCE_LAG, _BALANCE_LAG], self.gains * self._is_live)
        balance = np.eye(1, count)[0] - self.gains * self._is_live
        self.balance_spread = float(np.sqrt(np.abs(np.nan_to_num(balance @ covariance @ balance))))
        # A tag that has joined since gets the baseline that the others imply.
        self.baseline = self.filled(self.baseline)

    def _widening(self, missing: Flags) -> float:
        """How many times noisier the target's residuals are while these tags are filled in."""
        unknown = missing | self._is_target
        weights = np.where(self._is_target, 0.0, self._weights[0, : self._count])[unknown]
        added = weights @ np.linalg.solve(self._inverse[unknown][:, unknown], weights)
        return float(np.sqrt(1 + added / self.unexplained[0] ** 2))

    def _admit(self, newcomers: Flags) -> None:
        """Give the learned blocks the values that the vetted ones imply for tags that have joined since."""
        vetted, learned, known = self.moments[VETTING], self.moments[LEARNED], self.known
        # One that joined in the middle of that turn waits for the next.
        is_early = newcomers & (
            known[VETTING] * self.moments[RECENT, 0, 0] < _WHOLE_TURN * known[RECENT] * vetted[0, 0]
        )
        early, new = 1 + np.flatnonzero(is_early), 1 + np.flatnonzero(newcomers & ~is_early)
        vetted[early] = vetted[:, early] = known[VETTING, is_early] = 0.0
        mean = vetted[0] / vetted[0, 0]
        inverse = precision(vetted / vetted[0, 0] - np.outer(mean, mean), _INPUT_RIDGE)
        scatter = np.linalg.inv(inverse[np.ix_(new, new)])
        implying = np.eye(len(mean))
        implying[new] -= scatter @ inverse[new]
        implying[new, 0] += mean[new] - implying[new] @ mean
        implied = implying @ learned @ implying.T
        implied[np.ix_(new, new)] += scatter * learned[0, 0]
        learned[:] = (implied + implied.T) / 2

    def _fit_target(self, covariance: Floats, ridge: float) -> None:
        is_regressor = self._is_live & ~self._is_target
        self._reach = np.where(is_regressor, _OUTLYING * self.spread, np.inf)
        columns = np.flatnonzero(is_regressor)
        among = covariance[np.ix_(columns, columns)]
        inverse = precision(among, ridge)
        self._weights[0] = np.eye(1, 2 * self._count)
        self._weights[0, columns] = -inverse @ covariance[columns, 0]
        inverse_scale = np.divide(1, self.spread, out=np.zeros(self._count), where=is_regressor)
        self.process.set_scaling(self._mean, inverse_scale, self._weights[0, : self._count])
        # Hotelling's T squared over its usual size is the squared length of the whitened block.
        self._whitener = np.zeros((len(columns), 2 * self._count))
        usual = _USUAL_DISTANCES * max(np.sum(inverse * among), 1.0)
        self._whitener[:, columns] = np.linalg.cholesky((inverse + inverse.T) / (2 * usual)).T

    def _find_twins(self, covariance: Floats) -> list[list[int]]:
        """A second instrument on the target is its twin, whether the configuration says so or not."""
        twins = [list(group) for group in self._configured_twins]
        for index in np.flatnonzero(self._is_live & self._is_live[0])[1:].tolist():
            pair = [0, index]
            correlation = covariance[0, index] / self.spread[pair].prod()
            is_free = not twins[index] and index not in self._causes
            if is_free and are_twins(correlation, self._mean[pair], self.spread[pair]):
                twins[index] = [0, *twins[0]]
                for other in twins[index]:
                    twins[other].append(index)
        return twins

    def _move_learned(self, shift: Floats) -> None:
        """As if every block that has been learned had been this much higher."""
        moving = np.eye(len(shift) + 1)
        moving[1:, 0] = shift
        moved = moving @ self.moments[LEARNED] @ moving.T
        self.moments[LEARNED] = (moved + moved.T) / 2


@compiled()
def _lag(block: Floats, lagged: Floats) -> None:
    for tag, mean in enumerate(block[0]):
        lagged[tag] = mean if np.isnan(lagged[tag]) else lagged[tag] + _LAG_SHARE * (mean - lagged[tag])
        block[1, tag] = lagged[tag]


@compiled()
def _add(moments: Floats, known: Floats, origin: Floats, filled: Floats, means: Floats) -> None:
    row = np.ones(len(moments))
    for tag, mean in enumerate(means):
        known[tag] += not np.isnan(mean)
        if np.isnan(origin[tag]):
            origin[tag] = mean
        value = filled[tag] - origin[tag]
        row[1 + tag] = 0.0 if np.isnan(value) else value
    for i in range(len(row)):
        for j in range(len(row)):
            moments[i, j] += row[i] * row[j]


@compiled()
def _product(weights: Floats, block: Floats, point: Floats) -> float:
    total, count = 0.0, len(point)
    for layer in range(2):
        for tag in range(count):
            if weights[layer * count + tag] != 0:
                total += weights[layer * count + tag] * (block[layer, tag] - point[tag])
    return total


@compiled()
def _distance(whitener: Floats, block: Floats, mean: Floats) -> float:
    squared = 0.0
    for row in whitener:
        squared += _product(row, block, mean) ** 2
    return float(np.sqrt(max(squared, 1.0)))


@compiled()
def _residuals(
    weights: Floats,
    block: Floats,
    familiar: Floats,
    baseline: Floats,
    is_usable: Flags,
    curvature: float,
    doubts: Floats,
) -> Floats:
    residuals, count = np.full(len(weights), np.nan), len(baseline)
    for line, row in enumerate(weights):
        tag, is_twin = line % count, count <= line < 2 * count  # twins agree wherever the plant is
        if is_usable[tag] and not np.isnan(row[0]) and (is_twin or doubts[tag] < _MOST_DOUBT):
            residual = _product(row, block, baseline) if line else _product(row, familiar, baseline) - curvature
            residuals[line] = residual / doubts[tag] if line < count else residual
    return residuals
