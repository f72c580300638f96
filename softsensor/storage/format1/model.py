"""The forecaster of format 1.

Its scales, filters, linear models and intervals carry on. Its estimator's SVR hands over its samples, and the mixes
keep what they knew of that one. The SVRs of the horizons start empty, with no weight.
"""

import math

import numpy as np

from softsensor.config import SensorConfig
from softsensor.config.model import ModelConfig
from softsensor.config.values import Duration
from softsensor.model.estimator import Estimator
from softsensor.model.forecaster import Forecaster
from softsensor.model.hampel import SCREENED
from softsensor.model.outages import LIVE
from softsensor.model.stacker import LATE_MEMBERS, LINEAR_MIX
from softsensor.state import Floats, State

# The estimator had a row for the mean, three Kalman filters, two ridge regressions and the SVR. Each gave two members.
_KEPT_ROWS = [2, 3, 4, 5, 6]
_KEPT_MEMBERS = [2 * row + shifted for row in _KEPT_ROWS for shifted in (0, 1)]
_ALL, _LINEAR = range(2)  # the mixes with and without the SVR
_SAMPLE_TICKS = 4  # the usual time between the SVR's samples
_LAGGED_LOG_WEIGHT = -2.0  # those samples have no past, so the filtered inputs must earn their place from new ones
_LABELLED_DEVIATIONS = 3.0  # the inputs' ranges were not kept, and ordinary running stays within so many
_UNPROVEN = 2.0  # an empty SVR is taken to err so many times as much as "no change", in squares


def convert_settings(old: State) -> ModelConfig:
    """Only the lags still shape the model."""
    return ModelConfig(lags=old["lags"] and tuple(map(Duration, old["lags"])))


def convert_model(old: State, config: SensorConfig) -> State:
    forecaster = Forecaster(config, [int(lag) for lag in config.model.lags or _default_lags(config.period)])
    _convert_estimator(old["estimator"], forecaster.estimator, old["record"]["spacing"])
    state = forecaster.snapshot()
    for model, was in zip(state["change_models"], old["change_models"], strict=True):
        model |= {name: was[name] for name in ("momentum", "ridge", "usual_start_variance", "waiting")}
        model["scaler"] = _scaler(was["scaler"])
        model |= {"calibration": was["calibrator"]["table"], "stacker": _change_stacker(was["mixer"])}
    same = {name: old[name] for name in ("target_lags", "scorecards", "tick", "time_ms")}
    inputs = state["inputs"] | old["inputs"] | {"scaler": _scaler(old["inputs"]["scaler"])}
    count, mean, variance = old["inputs"]["scaler"]["moments"]
    spread = np.where(count > 0, _LABELLED_DEVIATIONS * np.sqrt(variance), -np.inf)
    inputs["labelled_range"] = np.array([mean - spread, mean + spread])
    screen = state["screen"] | {"counts": np.full_like(state["screen"]["counts"], SCREENED)}
    target = {"wild_for" if name == "doubted" else name: value for name, value in old["record"].items()}
    return state | same | {"screen": screen, "inputs": inputs, "target": state["target"] | target}


def _scaler(old: State) -> State:
    return {"moments": old["moments"], "scaling": old["frame"]}


def _default_lags(period_ms: int) -> list[int]:
    ratio = (max(36, 36 * 60_000 / period_ms) / 1.5) ** (1 / 3)
    periods = [2 / 3, 1.5, *(round(1.5 * ratio**rung) for rung in (1, 2, 3))]
    return sorted({math.ceil(period_ms * count) for count in periods})


def _convert_estimator(old: State, estimator: Estimator, spacing: float) -> None:
    _, smooth, changing, gls, static = old["linear_models"]
    gls = {"ridge": gls["ridge"], "recent": np.append(gls["recent_features"], gls["recent_label"])}
    for model, state in zip(estimator.linear_models, (smooth, changing, gls, static), strict=True):
        model.restore(state)
    estimator.origin, estimator.count, estimator.learned_tick = old["origin"], old["count"], old["learned_tick"]
    formula, outages = old["formula"], estimator.outages
    outages.weights[LIVE] = formula["weights"][_KEPT_ROWS[:-1]]
    outages.shifts[LIVE] = [formula[name][_KEPT_ROWS] for name in ("biases", "residuals", "trends")]
    estimator.read_tick = formula["tick"]
    outages.clocks[LIVE, :2] = formula["tick"], formula["interval"]
    outages.calibration[:] = old["calibrator"]["table"]
    mixer = old["mixer"]
    products = _square(mixer["products"])[:, _KEPT_MEMBERS][:, :, _KEPT_MEMBERS]
    outages.stacker.restore(_stacker(mixer, products, mixer["weights"][..., _KEPT_MEMBERS]))
    _convert_svr(old, estimator, max(spacing, _SAMPLE_TICKS))


def _convert_svr(old: State, estimator: Estimator, spacing: float) -> None:
    samples, svr = old["support"]["samples"][: old["support"]["held"]], estimator.svr
    if not len(samples):
        return
    layers = len(estimator.read_levels)
    values, labels = np.tile(samples[:, :-2], layers), old["origin"] + samples[:, -1]
    ticks = old["learned_tick"] + spacing * np.arange(1.0 - len(samples), 1)
    for _ in svr.tune(values, ticks, labels, count=0):
        pass
    by_layer = svr.kernel.split(svr.kernel.logs)[3]
    by_layer[:, 0] += math.log(layers) / 2  # the present inputs take over what their copies did
    by_layer[:, 1:] += _LAGGED_LOG_WEIGHT
    svr.fit(values, ticks, labels)


def _change_stacker(mixer: State) -> State:
    products, weights = _square(mixer["products"]), mixer["weights"].copy()
    products[:, -1] = products[:, :, -1] = products[:, 0]
    products[:, -1, -1] = _UNPROVEN * products[:, 0, 0]
    products[:, -2], products[:, :, -2] = products[:, 2], products[:, :, 2]  # the ridge takes the estimate's place
    products[:, -2, -2] = products[:, 2, 2]
    weights[..., -2], weights[..., -1] = weights[..., -1], 0.0
    return _stacker(mixer, products, weights)


def _stacker(mixer: State, products: Floats, weights: Floats) -> State:
    """From one mix of all members to two levels."""
    bands, count = len(products), products.shape[-1] - LATE_MEMBERS
    linear = weights[:, _LINEAR, :count] + 1e-9  # all of a band's weight may have been on members that are gone
    linear /= linear.sum(axis=1, keepdims=True)
    svr = weights[:, _ALL, count:]
    # Each row gives a member of the new stacker in terms of the old.
    members = np.tile(np.insert(np.eye(count + LATE_MEMBERS), count, 0.0, axis=0), (bands, 1, 1))
    members[:, LINEAR_MIX, :count] = linear
    converted = members @ products @ members.swapaxes(1, 2)
    return {
        "products": converted[:, np.tri(converted.shape[-1], dtype=bool)],
        "counts": mixer["counts"],
        "scales": mixer["scales"],
        "weights": np.column_stack([linear, np.maximum(1 - svr.sum(axis=1), 0.0), svr]),
    }


def _square(triangles: Floats) -> Floats:
    size = math.isqrt(2 * triangles.shape[-1])
    matrices, lower = np.zeros((len(triangles), size, size)), np.tri(size, dtype=bool)
    matrices[:, lower] = matrices.swapaxes(1, 2)[:, lower] = triangles
    return matrices
