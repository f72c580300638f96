"""The checked parameters of one optimisation problem."""

import math
import os
from typing import Any, NamedTuple, Self

import numpy as np

from softsensor.state import Floats, State
from softsensor.svm.errors import InvalidInput
from softsensor.svm.inputs import number, whole_number
from softsensor.svm.kernels import Kernel, restored_kernel, saved_kernel
from softsensor.svm.native.kernels import LARGEST
from softsensor.svm.native.workspace import KERNELS, Workspace, bytes_needed

# Each degree costs a multiplication for every kernel value, and far lower ones already exhaust a double's precision.
MAX_DEGREE = 64
# Where no window is asked for, it is this or the largest batch learned, so that no row of a batch is dropped.
USUAL_WINDOW = 1000


class Problem(NamedTuple):
    kernel: str | Kernel
    gamma: float
    degree: int
    coef0: float
    epsilon: float
    window: int
    features: int

    def install_kernel(self, w: Workspace) -> None:
        if isinstance(self.kernel, Kernel):
            self.kernel.install(w)
        else:
            w.kernel, w.gamma, w.degree, w.coef0 = KERNELS.index(self.kernel), self.gamma, self.degree, self.coef0

    def snapshot(self) -> State:
        return self._asdict() | {"kernel": saved_kernel(self.kernel)}

    @classmethod
    def restored(cls, state: State) -> Self:
        return cls(**state | {"kernel": restored_kernel(state["kernel"])})


def checked_problem(params: dict[str, Any], rows: Floats, sample_weight: Floats, least_window: int) -> Problem:
    """The problem that an estimator's parameters pose for inputs like `rows`."""
    kernel, window = params["kernel"], params["window"]
    if not isinstance(kernel, Kernel) and not (isinstance(kernel, str) and kernel in KERNELS):
        raise InvalidInput(f"kernel must be one of {', '.join(KERNELS)} or from softsensor.svm.kernels, not {kernel!r}")
    window = max(USUAL_WINDOW, least_window) if window is None else whole_number("window", window, 1, math.inf)
    return Problem(
        kernel=kernel if isinstance(kernel, Kernel) else str(kernel),
        gamma=_gamma(params["gamma"], rows[-window:], sample_weight[-window:]),
        degree=whole_number("degree", params["degree"], 0, MAX_DEGREE),
        coef0=number("coef0", params["coef0"], -LARGEST),
        epsilon=number("epsilon", params.get("epsilon", 0.0), 0.0),
        window=window,
        features=rows.shape[1],
    )


def check_memory(problem: Problem) -> None:
    needed = bytes_needed(problem.window, problem.features)
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    if needed > installed:
        raise too_large(problem, f"this machine has {installed / 1e9:,.1f} GB")


def too_large(problem: Problem, reason: str) -> InvalidInput:
    needed = bytes_needed(problem.window, problem.features) / 1e9
    return InvalidInput(f"a window of {problem.window} can need {needed:,.1f} GB, and {reason}: choose a smaller one")


def _gamma(gamma: Any, rows: Floats, sample_weight: Floats) -> float:
    if not isinstance(gamma, str):
        return number("gamma", gamma, 0.0)
    if gamma not in ("scale", "auto"):
        raise InvalidInput(f"gamma must be 'scale', 'auto' or a number, not {gamma!r}")
    # One row says nothing of how inputs vary, so a stream's inputs are taken to be standardised.
    variance = 1.0
    if gamma == "scale" and np.count_nonzero(sample_weight) > 1:
        shares = sample_weight / sample_weight.sum() / rows.shape[1]
        variance = float((shares @ (rows - (shares @ rows).sum()) ** 2).sum())
        variance *= rows.min() < rows.max()  # the mean of equal values is rounded
    return 1.0 / (int(rows.shape[1]) * (variance if variance > 1 / LARGEST else 1.0))
