import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from softsensor import OnlineSVC, OnlineSVR
from softsensor.storage.statefile import decode_state, encode_state
from softsensor.svm import FrozenModel, InvalidInput
from tests.svm.optimality import decisions, learn_all, violation
from tests.svm.streams import flawed_stream, smooth_stream

X, Y = flawed_stream("near duplicates", 900)


def through_a_file(model, compact=False):
    restored = type(model)()
    restored.restore(decode_state(encode_state(model.snapshot(compact))))
    return restored


def outputs_while_learning(model, x, y):
    outputs = []
    for row, target in zip(x, y, strict=True):
        outputs.append(decisions(model, [row])[0])
        model.learn_one(row, target)
    return outputs


@pytest.mark.parametrize("duplicate", [through_a_file, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@pytest.mark.parametrize("begin", [learn_all, lambda model, x, y: model.fit(x, y)])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (OnlineSVR(C=10.0, gamma=0.1, window=60), Y),
        (OnlineSVR(C=1.0, gamma=2.0, window=600), Y),
        (OnlineSVR(kernel="linear", C=1e6, window=60), Y),
        (OnlineSVR(kernel="poly", coef0=1.0, window=350), Y),
        (OnlineSVC(kernel="sigmoid", class_weight={True: 2.0}, window=100), Y > 0),
    ],
)
def test_a_restored_model_continues_bit_for_bit(model, y, begin, duplicate):
    original = begin(copy.deepcopy(model), X[:500], y[:500])
    for start in (500, 700):
        restored, rows = duplicate(original), slice(start, start + 200)
        assert outputs_while_learning(restored, X[rows], y[rows]) == outputs_while_learning(original, X[rows], y[rows])
        np.testing.assert_equal(restored.snapshot(), original.snapshot())
        for index in (0, 17, -1):
            original.forget(index)


def test_a_snapshot_changes_nothing_and_shares_nothing():
    observed, untouched = (learn_all(OnlineSVR(window=50), X[:100], Y[:100]) for _ in range(2))
    state = observed.snapshot()
    kept = copy.deepcopy(state)
    restored = OnlineSVR()
    restored.restore(state)
    for model in (observed, untouched, restored):
        learn_all(model, X[100:200], Y[100:200])
    np.testing.assert_equal(state, kept)
    np.testing.assert_equal(observed.snapshot(), untouched.snapshot())


def test_a_compact_snapshot_is_small_and_restores_to_the_optimum_the_same_way_every_time():
    original = learn_all(OnlineSVR(C=10.0, gamma=1.0, window=400), X[:500], Y[:500])
    assert len(encode_state(original.snapshot(compact=True))) < 400 * (X.shape[1] + 7) * 8
    first, second = through_a_file(original, compact=True), through_a_file(original, compact=True)
    assert first.predict(X) == pytest.approx(original.predict(X), abs=1e-12)
    assert outputs_while_learning(first, X[500:520], Y[500:520]) == outputs_while_learning(
        second, X[500:520], Y[500:520]
    )
    assert violation(first, X[120:520], Y[120:520]) <= 1e-6


def test_models_pickled_by_the_first_release_load_and_go_on():
    """Each had learned the first 60 samples, under the parameters that it still has."""
    pickled = pickle.loads((Path(__file__).parent / "models-0.1.0.pickle").read_bytes())
    x, y, regressor = pickled["x"], pickled["y"], OnlineSVR()
    regressor.restore(pickled["compact snapshot"])
    assert pickled["frozen"].predict_one(x[0]) == pytest.approx(pickled["regressor"].predict_one(x[0]))
    for model, targets in [(pickled["regressor"], y), (regressor, y), (pickled["classifier"], y > 0)]:
        assert violation(model, x[20:60], targets[20:60]) <= 1e-6
        assert violation(learn_all(model, x[60:], targets[60:]), x[-40:], targets[-40:]) <= 1e-6


def test_restoring_an_untrained_model_forgets_everything():
    model = OnlineSVR().fit(X[:20], Y[:20])
    model.restore(OnlineSVR(C=3.0).snapshot())
    assert (model.C, model.n_samples_held_, model.predict_one(X[0])) == (3.0, 0, 0.0)


def test_another_kind_of_snapshot_is_refused():
    with pytest.raises(InvalidInput, match="not a snapshot of an online regressor"):
        OnlineSVR().restore(OnlineSVC().snapshot())


@pytest.mark.parametrize("params", [{"kernel": "linear"}, {"kernel": "rbf"}, {"epsilon": 99.0}])
def test_a_frozen_copy_keeps_the_function_as_it_was(params):
    model = learn_all(OnlineSVR(window=50, **params), X[:100], Y[:100])
    frozen, expected = model.freeze(), model.predict_one(X[0])
    learn_all(model, X[100:200], Y[100:200])
    assert frozen.predict_one(X[0]) == pytest.approx(expected, abs=1e-12)
    for restored in (FrozenModel.restored(decode_state(encode_state(frozen.snapshot()))), copy.deepcopy(frozen)):
        assert restored.predict_one(X[0]) == frozen.predict_one(X[0])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_no_prediction_from_any_thread_changes_what_is_learned(kernel):
    x, y = smooth_stream(150, features=4, seed=3)
    asked, unasked = (OnlineSVR(kernel=kernel, window=70) for _ in range(2))
    with ThreadPoolExecutor(3) as threads:
        for row in range(len(y)):
            points = [[x[row]], [x[row - 1]], [x[row], x[row - 1]] * 3][row % 3]
            assert list(threads.map(asked.predict_one, points)) == list(map(copy.deepcopy(unasked).predict_one, points))
            for model in (asked, unasked):
                if row % 7 == 6:
                    model.forget(2)
                for _ in range(1 + (row % 5 == 0)):
                    model.learn_one(x[row], y[row])
    assert asked.dual_coef_.tobytes() == unasked.dual_coef_.tobytes()
