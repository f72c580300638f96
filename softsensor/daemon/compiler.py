"""Loads the numerical loops before the daemon reports ready, so that no live tick waits for them.

They are compiled in a process of their own, because numba keeps over 100 MB once it has compiled. Installers run
`python -m softsensor.daemon.compiler`, with NUMBA_CACHE_DIR set to the folder `compiled` of the virtual environment,
so that the first start need not wait.
"""

import logging
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
from numba.core import event
from numba.core.registry import cpu_target

from softsensor.config import Duration, SensorConfig
from softsensor.config.model import MIN_WINDOW, ModelConfig
from softsensor.daemon.memory import release_compiler, without_scipy
from softsensor.events import Readings
from softsensor.model.forecaster import Forecaster
from softsensor.record import Record
from softsensor.sensor.sensor import Sensor, finish
from softsensor.times import MINUTE_MS
from softsensor.watch.screen import BLOCK_MS, Screen

log = logging.getLogger(__name__)

_INSTALLED = Path(sys.prefix, "compiled")
_TICKS = 200  # enough to fill the smallest window, and for a kernel to be tuned in advance
# An estimate and a forecast between them use all the loops, whatever the real sensors' settings.
_THROWAWAY = SensorConfig(
    "throwaway",
    "target",
    ("a", "b"),
    Duration(MINUTE_MS),
    (Duration(0), Duration(MINUTE_MS)),
    model=ModelConfig(window=MIN_WINDOW),
)


class _NotCached(BaseException):
    """No `except Exception` between numba and us may take it for a sensor's fault."""

    def __init__(self, can_cache: bool) -> None:
        self.can_cache = can_cache


class _CompileGuard(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: event.Event) -> None:
        raise _NotCached(can_cache=compilation.data["dispatcher"].stats.cache_path is not None)

    def on_end(self, compilation: event.Event) -> None:
        pass


def load_compiled_code() -> None:
    """Importing numba, setting it up and loading each run their own part of LLVM, so no two need be in memory."""
    with without_scipy():
        release_compiler()
        cpu_target.target_context.refresh()
        release_compiler()
        _load_or_compile()
    release_compiler()


def _load_or_compile() -> None:
    """What the other process fails to leave in the cache is compiled here."""
    miss = _load()
    if miss and numba.config.CACHE_DIR and _INSTALLED.is_dir():
        _copy_installed_code(Path(numba.config.CACHE_DIR))
        miss = _load()
    if not miss:
        return
    if miss.can_cache:
        log.info("compiling, because the compile cache is missing, out of date or damaged; this takes a while")
        # With -P and our own path it imports this very copy of the package, whatever the current folder holds.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run([sys.executable, "-P", "-m", __name__], env=environment, check=False)
    else:
        log.warning("compiling, as at every start until NUMBA_CACHE_DIR names a folder that can be written")
    warm_up()


def _load() -> _NotCached | None:
    try:
        with event.install_listener("numba:compile", _CompileGuard()):
            warm_up()
    except _NotCached as miss:
        return miss.with_traceback(None)
    return None


def _copy_installed_code(cache: Path) -> None:
    """numba reads only a cache that it can write, and a service cannot write to its own installation."""
    with suppress(OSError):
        for folder in _INSTALLED.iterdir():
            shutil.copytree(folder, cache / folder.name, copy_function=shutil.copyfile, dirs_exist_ok=True)


def warm_up() -> None:
    """Runs a throwaway sensor on noise."""
    try:
        _exercise(_THROWAWAY)
    except Exception:  # a real sensor meets the same fault under supervision
        log.debug("the warm-up failed", exc_info=True)


def _exercise(config: SensorConfig) -> None:
    tags, time_ms = config.all_tags, config.period * np.arange(_TICKS)
    rows = np.random.default_rng(0).normal(size=(_TICKS, len(tags)))
    record = Record.of_readings(tags, config.period, time_ms, rows)
    next(Forecaster(config).tune(record))
    # With a block at every tick, the watch gets as far as its Gaussian process.
    slow = config.edited(period=Duration(BLOCK_MS), horizons=(Duration(0),))
    finish(Sensor(slow).vet(Record.of_readings(tags, BLOCK_MS, BLOCK_MS * np.arange(_TICKS), rows)))
    Screen(config).is_wild(0, 0.0)  # as for a late laboratory value
    sensor = Sensor(config)
    for tick_ms, row in zip(time_ms.tolist(), rows.tolist(), strict=True):
        sensor.feed(Readings(tick_ms, dict(zip(tags, row, strict=True))))


if __name__ == "__main__":
    with without_scipy():
        warm_up()
