import numpy as np
import pytest

from softsensor.config import Duration, SensorConfig
from softsensor.model.forecaster import Forecaster
from softsensor.storage.statefile import decode_state, encode_state
from softsensor.times import MINUTE_MS
from tests.model.plant import NOW, feed, hide, make_forecaster, plant, rms


@pytest.mark.parametrize("cut", [0, 3, 40, 333, 520])
def test_a_restored_forecaster_continues_bit_for_bit(cut):
    inputs, target = plant(800)
    inputs, target = hide(inputs, (slice(320, 350), 1)), hide(target, slice(500, 560))
    original, restored = make_forecaster(window=60), make_forecaster(window=60)
    if cut:
        feed(original, inputs[:cut], target[:cut])
    state = original.snapshot()
    stored = encode_state(state)
    restored.restore(decode_state(stored))
    expected, got = (feed(one, inputs[cut:], target[cut:], cut) for one in (original, restored))
    np.testing.assert_equal(vars(got), vars(expected))
    assert encode_state(restored.snapshot()) == encode_state(original.snapshot())
    assert encode_state(state) == stored


def test_a_restart_at_any_tick_changes_nothing_while_refits_wait_their_turn():
    config = SensorConfig("test", "target", ("a", "b", "c"), horizons=tuple(Duration(n * MINUTE_MS) for n in range(6)))
    (inputs, target), steady, restarted, waited = plant(45), Forecaster(config), Forecaster(config), 0
    inputs[1, 0] = target[2] = -9999.0
    for tick, (row, label) in enumerate(zip(inputs, target.tolist(), strict=True)):
        state, restarted = restarted.snapshot(), Forecaster(config)
        restarted.restore(state)
        assert restarted.step(tick * MINUTE_MS, row, label, True) == steady.step(tick * MINUTE_MS, row, label, True)
        waited += any(model.svr.wants_refit() for model in steady.change_models)
    assert waited


def test_a_smaller_window_keeps_the_learning():
    inputs, target = plant(700)
    original, restored = make_forecaster(), make_forecaster(window=60)
    feed(original, inputs[:600], target[:600])
    restored.restore(original.snapshot())
    answers = feed(restored, inputs[600:], np.full(100, np.nan), 600)
    assert restored.estimator.svr.held < 60 and rms(answers.value[:, NOW] - target[600:]) < 0.2


def test_snapshots_share_their_samples():
    inputs, target = plant(100)
    forecaster = make_forecaster()
    feed(forecaster, inputs[:99], target[:99])
    before = forecaster.snapshot()["estimator"]["svr"]
    feed(forecaster, inputs[99:], target[99:], 99)
    after = forecaster.snapshot()["estimator"]["svr"]
    assert np.shares_memory(after["samples"], before["samples"]) and len(after["labels"]) == len(before["labels"]) + 1


def test_without_learning_the_target_is_followed_but_no_weight_changes():
    inputs, target = plant(900)
    forecaster = make_forecaster()
    feed(forecaster, inputs[:600], target[:600])
    before = forecaster.snapshot()
    answers = feed(forecaster, inputs[600:], target[600:] + 4, 600, learn=False)
    after = forecaster.snapshot()
    assert rms((answers.value[:, NOW] - target[600:] - 4)[100:]) < 0.3
    for state in (before, after):
        del state["estimator"]["outages"]["shifts"], state["estimator"]["outages"]["clocks"]
        del state["estimator"]["read_levels"], state["estimator"]["svr"]["width_factor"]
        del state["estimator"]["read_tick"], state["estimator"]["unanchored"]
        for model in state["change_models"]:
            del model["waiting"]
    for part in ("estimator", "change_models"):
        np.testing.assert_equal(after[part], before[part])
    np.testing.assert_equal(after["inputs"]["scaler"], before["inputs"]["scaler"])


def test_the_state_stops_growing():
    inputs, target = plant(3000)
    forecaster = make_forecaster(window=60)
    feed(forecaster, inputs[:1000], target[:1000])
    size = len(encode_state(forecaster.snapshot()))
    feed(forecaster, inputs[1000:], target[1000:], 1000)
    assert len(encode_state(forecaster.snapshot())) < 1.2 * size
