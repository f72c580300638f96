"""A learned function on its own, without the means to learn."""

import ctypes
import math
from typing import Any, Self

import numpy as np

from softsensor.state import Floats, State
from softsensor.svm.inputs import as_floats, unusable
from softsensor.svm.native import batch, stream
from softsensor.svm.native.simd import TILE
from softsensor.svm.native.workspace import Workspace, holding, inputs_of
from softsensor.svm.problem import Problem

# Their sums stay in the nearest cache, beside the tile of samples that they share.
_ROWS_AT_ONCE = 16


class Evaluator:
    """f(x) = Σ weightᵢ k(xᵢ, x) + bias, over the samples in a workspace."""

    def __init__(self, problem: Problem, workspace: Workspace, origin: Floats) -> None:
        problem.install_kernel(workspace)
        workspace.hold("origin", np.array(origin, np.float64))
        self.problem, self.workspace, self._address = problem, workspace, ctypes.addressof(workspace)

    def evaluate(self, x: Floats) -> float:
        value = stream.evaluate(self._address, x)
        if math.isnan(value):
            raise unusable("x", x, self.problem.features)
        return value

    def evaluate_rows(self, rows: Floats) -> Floats:
        values = np.empty(len(rows))
        batch.evaluate_rows(self._address, rows, values, np.zeros((_ROWS_AT_ONCE, TILE)))
        if np.isnan(values).any():
            raise unusable("X", rows, self.problem.features)
        return values


class FrozenModel(Evaluator):
    """A model's function as it was when `freeze` was called. It holds only the support vectors."""

    def __init__(self, problem: Problem, origin: Floats, vectors: Floats, weights: Floats, bias: float) -> None:
        w = holding(vectors)
        super().__init__(problem, w, origin)
        w.hold("weight", np.zeros(w.extent))
        w.weight[: w.held], w.bias = weights, bias

    def predict_one(self, x: Any) -> float:
        return self.evaluate(as_floats("x", x, 1))

    def snapshot(self) -> State:
        w = self.workspace
        return {
            "problem": self.problem.snapshot(),
            "origin": w.origin.copy(),
            "vectors": inputs_of(w, np.arange(w.held)),
            "weights": w.weight[: w.held].copy(),
            "bias": w.bias,
        }

    @classmethod
    def restored(cls, state: State) -> Self:
        problem = Problem.restored(state["problem"])
        return cls(problem, state["origin"], state["vectors"], state["weights"], state["bias"])

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restored, (self.snapshot(),)
