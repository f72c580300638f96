"""The cases of `tests.benchmarks.commands` that are Python calls, and the files that all its cases read.

Each prints the time of the calls themselves, without imports and without reading its frame.
"""

import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.commands import TARGET

INPUTS = 20
# The sensors that are replayed were commissioned on these rows, which come before the history.
EARLIER_ROWS = 2000


@contextmanager
def timed(name):
    began = time.perf_counter()
    yield
    print(f"{name} {time.perf_counter() - began:.2f} s")


def frame():
    import pandas as pd

    return pd.read_pickle("unit.pickle")


def prepare(rows, seed):
    from softsensor import SoftSensor

    unit = simulated_unit(EARLIER_ROWS + int(rows), int(seed))
    earlier, history = unit[:EARLIER_ROWS], unit[EARLIER_ROWS:]
    write_histories(history)
    for name, horizons in (("one", ["5min"]), ("three", ["0s", "5min", "10min"])):
        sensor = SoftSensor.commission(earlier, TARGET, inputs=unit.columns[1:], horizons=horizons)
        sensor.save(f"{name}.toml")
    sensor.replay(history[:500])  # so that no case has to compile
    shutil.copy("three.toml", "running.toml")
    write_records(sensor, history)


def simulated_unit(rows, seed):
    """The simulator has fewer than 20 inputs, so second instruments on some of them make up the rest."""
    import numpy as np
    import pandas as pd

    from softsensor.simulator import simulate
    from softsensor.times import MINUTE_MS

    run, random = simulate(seed, rows * MINUTE_MS), np.random.default_rng(seed)
    unit = pd.DataFrame(run.tags, pd.to_datetime(run.time_ms, unit="ms").rename("time"))
    for tag in unit.columns[1 : 2 + INPUTS - unit.shape[1]]:
        unit[f"{tag}_b"] = (unit[tag] + random.normal(0, 0.05 * unit[tag].std(), rows)).round(3)
    return unit


def write_histories(history):
    import gzip

    import polars as pl

    history.to_pickle("unit.pickle")
    table = pl.DataFrame({name: column.to_numpy() for name, column in history.reset_index().items()})
    table.write_parquet("unit.parquet")
    table.write_csv("unit.csv", datetime_format="%FT%TZ")
    Path("unit.csv.gz").write_bytes(gzip.compress(Path("unit.csv").read_bytes(), 1))
    for folder, rows in (("days", 1440), ("hours", 60)):
        Path(folder).mkdir()
        for number, part in enumerate(table.iter_slices(rows)):
            part.write_csv(f"{folder}/{number:06}.csv", datetime_format="%FT%TZ")
    shutil.make_archive("days", "zip", "days")


def write_records(sensor, history):
    """A state folder whose sensor has served the whole history with "no change", and a model that carries it."""
    import numpy as np
    from msgspec.structs import replace

    from softsensor import SoftSensor
    from softsensor.record import Record
    from softsensor.storage.record import RecordStore
    from softsensor.storage.spells import bounded, ticks_to_learn
    from softsensor.times import DAY_MS

    config = sensor.config.edited(record=3650 * DAY_MS)
    record = Record.of_readings(config.all_tags, config.period, *ticks_of(history[list(config.all_tags)]))
    model = sensor.model() | {"record": bounded(record, ticks_to_learn(config)).to_state()}
    SoftSensor(sensor.config, model).save("full.toml")
    published = record.readings[:, :1, None] + np.tile([0.0, -1.0, 1.0], (len(config.horizons), 1))
    served = replace(record, horizons_ms=config.horizons, published=published, quality=np.zeros(len(record), np.int64))
    Path("state/sensors").mkdir(parents=True)
    RecordStore(Path("state/sensors", config.name)).take_in(served, config)


def ticks_of(history):
    return history.index.to_numpy().astype("datetime64[ms]").astype("int64"), history.to_numpy(copy=True)


def read_csv(path):
    import pandas as pd

    files = sorted(Path(path).iterdir()) if Path(path).is_dir() else [path]
    pd.concat(pd.read_csv(file, parse_dates=["time"]) for file in files).describe()


def read_parquet(path):
    import polars as pl

    pl.read_parquet(path).describe()


def to_csv():
    frame().to_csv("pandas.csv")


def commission():
    from softsensor import SoftSensor

    history = frame()
    with timed("commission"):
        sensor = SoftSensor.commission(history, TARGET, horizons="5min")
    with timed("save"):
        sensor.save("python.toml")
    with timed("load"):
        SoftSensor.load("python.toml")


def retrain():
    from softsensor import SoftSensor

    sensor, history = SoftSensor.load("one.toml"), frame()
    with timed("retrain"):
        sensor.retrain(history)


def replay():
    from softsensor import SoftSensor

    sensor, history = SoftSensor.load("one.toml"), frame()
    with timed("replay"):
        result = sensor.replay(history)
    for part in ("predictions", "alarms", "summary"):
        with timed(part):
            getattr(result, part)
    with timed("save"):
        result.save("python")


def step():
    from softsensor import SoftSensor

    sensor, history = SoftSensor.load("one.toml"), frame()
    with timed("rows of iterrows"):
        for stamp, row in history.iterrows():
            sensor.step(stamp, row)
    with timed("save"):
        sensor.save("stepped.toml")


def river_step():
    from river import linear_model, preprocessing

    model, history = preprocessing.StandardScaler() | linear_model.LinearRegression(), frame()
    with timed("rows of iterrows"):
        for _, row in history.iterrows():
            values = row.to_dict()
            label = values.pop(TARGET)
            model.predict_one(values)
            model.learn_one(values, label)


def effects():
    from softsensor.offline.effects import estimate_effects
    from softsensor.record import Record
    from softsensor.times import MINUTE_MS

    history = frame()
    record = Record.of_readings(list(history), MINUTE_MS, *ticks_of(history))
    with timed("effects"):
        estimate_effects(record, TARGET, list(history)[1:])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
