import numpy as np
import pytest

from softsensor.config import SensorConfig
from softsensor.history import Series
from softsensor.offline.commissioning.dataset import Dataset, held_out_from_ms, ranking_part, training_part
from softsensor.offline.commissioning.ranking import MOST_INPUTS, best_inputs
from softsensor.offline.commissioning.timing import default_horizons_ms, find_period_ms, max_age_ms
from softsensor.times import MINUTE_MS
from tests.model.plant import hide, plant, wandering


def series(time_ms):
    return Series(np.asarray(time_ms, np.int64), np.zeros(len(time_ms)))


def by_the_minute(inputs, labels):
    return Dataset(np.arange(len(labels)) * MINUTE_MS, inputs, labels)


def test_the_period_is_exact_for_regular_stamps_and_round_for_irregular_ones():
    assert find_period_ms([series(np.arange(100) * 7000)], ()) == 7000
    jittered = series(np.arange(100) * MINUTE_MS + np.random.default_rng(0).integers(0, 900, 100))
    assert find_period_ms([jittered], ()) == MINUTE_MS
    assert find_period_ms([jittered], (0, 90_000)) == 30_000


@pytest.mark.parametrize(("period_ms", "ticks"), [(100, (200, 400)), (7000, (43, 86)), (600_000, (1, 2))])
def test_default_horizons_are_whole_periods(period_ms, ticks):
    horizons_ms = default_horizons_ms(period_ms, series(np.arange(9) * period_ms))
    assert horizons_ms == (0, *(count * period_ms for count in ticks))


def test_a_compressed_tag_is_held_through_its_long_waits():
    stamps = np.arange(2000) * MINUTE_MS
    stored = stamps[np.random.default_rng(0).random(2000) < 0.2]
    assert max_age_ms(series(stored), stamps, MINUTE_MS) > np.diff(stored).max()


def test_one_outage_does_not_stretch_the_age_of_a_regular_tag():
    stamps = np.arange(2000) * MINUTE_MS
    assert max_age_ms(series(np.delete(stamps, range(500, 900))), stamps, MINUTE_MS) is None


def test_the_ranking_sees_a_bounded_part_of_a_long_history_and_none_of_its_end():
    labels = hide(np.zeros(500_000), slice(100_000, 200_000))
    dataset = by_the_minute(np.zeros((500_000, 1)), labels)
    from_ms = held_out_from_ms(training_part(dataset))
    ranked = ranking_part(dataset, from_ms)
    assert len(ranked.labels) == len(ranked.labelled) < 4000
    assert np.ptp(ranked.time_ms) > 200_000 * MINUTE_MS and ranked.time_ms[-1] < from_ms < dataset.time_ms[-1]


def test_the_inputs_that_matter_come_first_and_a_copy_does_not():
    inputs, labels = plant(1500)
    candidates = np.column_stack([wandering(np.random.default_rng(1), 1500, 25), inputs[:, :2], 2 * inputs[:, 0]])
    config = SensorConfig("test", "target", (*map("idle{}".format, range(25)), "first", "second", "copy"))
    chosen = best_inputs(config, by_the_minute(candidates, labels))
    assert len(chosen) == MOST_INPUTS and set(chosen[:2]) in ({"first", "second"}, {"copy", "second"})
