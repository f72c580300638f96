import numba
import numpy as np
import pytest

from softsensor.config import parse_config
from softsensor.errors import UserError
from softsensor.model.kalman import KalmanParameters, KalmanRegression
from softsensor.model.ridge import BayesianRidge
from softsensor.model.scaling import Scaler, standardise
from softsensor.model.stacker import Stacker
from softsensor.model.svr import WindowedSvr

# Only compiled code may call these methods.
learn = numba.njit(lambda part, *arguments: part.learn(*arguments))
predict = numba.njit(lambda part, *arguments: part.predict(*arguments))
mark = numba.njit(lambda svr, index: svr.mark(index))
convert = numba.njit(lambda scaler, weights, sample: (scaler.convert_weights(weights), scaler.convert_sample(sample)))


def teach(svr, point, label, tick):
    learn(svr, point.copy(), label, tick)
    if svr.is_due:
        svr.solve()
    if svr.wants_refit():
        svr.refit()
    elif svr.wants_tuning():
        svr.improve_kernel()


def samples(count, size):
    features = np.random.default_rng(0).normal(size=(count, size))
    features[:, 0] = 1
    return features


def test_a_new_scaling_changes_no_prediction():
    scaler, weights = Scaler(2, memory=100, layers=2), np.array([1.0, 2.0, -3.0, 0.5, 4.0])

    def standard_features():
        features = np.ones(5)
        standardise(np.array([5.5, 120.0, 4.5, 110.0]), np.tile(scaler.scaling, 2), features[1:])
        return features

    for values in ([4.0, 100.0], [6.0, 120.0]):
        learn(scaler, np.array(values))
    features = standard_features()
    prediction = weights @ features
    assert learn(scaler, np.array([20.0, 30.0]))
    convert(scaler, weights, features)
    assert features == pytest.approx(standard_features())
    assert weights @ features == pytest.approx(prediction)


def test_the_filter_without_drift_or_bias_is_ridge_regression():
    features = samples(40, 6)
    labels = features @ np.arange(6.0) + np.random.default_rng(1).normal(size=40)
    model = KalmanRegression(6, KalmanParameters(prior=0.5, drift=0.0, bias_variance=0.0, bias_time=1.0))
    for row, label in zip(features, labels, strict=True):
        learn(model, row, label, 1.0)
    expected = np.linalg.solve(features.T @ features + np.diag([0] + [2.0] * 5), features.T @ labels)
    assert model.state[:-1] == pytest.approx(expected, abs=1e-5)


def test_the_ridge_silences_features_that_do_not_matter():
    features, truth = samples(150, 60), np.zeros(60)
    truth[:3] = 7.0, 2.0, -1.0
    labels = features @ truth + np.random.default_rng(1).normal(0, 0.5, 150)
    ridge = BayesianRidge(60, memory=1e6)
    for row, label in zip(features, labels, strict=True):
        learn(ridge, row, label, 1.0, 1.0)
        ridge.solve()
    least_squares = np.linalg.lstsq(features, labels)[0]
    assert np.linalg.norm(ridge.weights - truth) < 0.5 * np.linalg.norm(least_squares - truth)


def test_the_mix_weighs_members_by_their_precision():
    errors = np.random.default_rng(0).normal(size=(4000, 4)) * [1.0, 2.0, 1.0, 30.0]
    stacker = Stacker(4, bands=2, memory=2000, scale_memory=2000)
    for row in errors:
        learn(stacker, 0, 10 + row, 10.0)
    assert stacker.weights[0] == pytest.approx([0.8, 0.2, 5 / 9, 4 / 9, 0], abs=0.05)
    assert (stacker.weights[1] == stacker.weights[0]).all()


def test_a_mark_answers_without_what_came_later_also_after_a_refit():
    svr, points = WindowedSvr(np.zeros(1), 2, window=120, marks=1), samples(125, 3)[:, 1:]
    for tick, point in enumerate(points):
        if tick == 105:
            mark(svr, 0)
        teach(svr, point, point[0] + 0.3 * np.sin(tick**2) + 2.0 * (tick >= 105), tick)
    assert svr.held < 105
    predict(svr, np.array([0.5, 0.0]), 125)
    now, at_mark = svr.answers
    assert now > 1.2 and at_mark == pytest.approx(0.5, abs=0.2)


def test_the_window_keeps_rare_operating_points_and_the_latest_samples():
    svr, points = WindowedSvr(np.zeros(1), 2, window=80), samples(700, 3)[:, 1:]
    points[60:] *= 0.01
    for tick, point in enumerate(points):
        teach(svr, point, float(np.sin(point).sum()), tick)
    ticks = svr.ticks[: svr.held]
    assert (ticks < 60).sum() > 5 and ticks[-15:].tolist() == list(range(685, 700))


def test_the_settings_of_the_fixed_kernel_are_still_accepted():
    text = '[sensor.model]\nkernel = "poly"\nC = 1.0\nepsilon = 0.1\ngamma = 0.5\nwindow = 500'
    assert parse_config(f'[[sensor]]\nname = "a"\ntarget = "y"\ninputs = ["x"]\n{text}').sensors[0].model.window == 500


@pytest.mark.parametrize(
    "line",
    ["lags = []", 'lags = ["5min", "1min"]', 'lags = ["0s"]', "window = 5"],
)
def test_a_bad_setting_is_named(line):
    with pytest.raises(UserError, match=rf"model: {line.split()[0]} must"):
        parse_config(f'[[sensor]]\nname = "a"\ntarget = "y"\ninputs = ["x"]\n[sensor.model]\n{line}')
