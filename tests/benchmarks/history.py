"""The reader beside pandas.read_csv, on simulated minutes of 20 tags.

    python -m tests.benchmarks.history [--years 10] [--shapes wide]

Each read runs in a process of its own, so its time includes its imports and its memory is its own.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from softsensor.history import read_history
from softsensor.times import MINUTE_MS
from tests.offline.report.replays import START_MS

TAGS = 20
MINUTES_A_DAY = 1440
MINUTES_A_YEAR = 525_600
# What pandas must be told about each shape.
SHAPES = {
    "wide": "date_format='ISO8601'",
    "german": "date_format='%d.%m.%Y %H:%M', sep=';', decimal=','",
    "long": "date_format='ISO8601'",
}
READERS = {
    "softsensor": "from softsensor.history import read_history; read_history({path!r})",
    "pandas": "import pandas; pandas.read_csv({path!r}, parse_dates=['time'], {options})",
}
# Linux's own count of the peak, since getrusage's is inherited from the parent.
PRINT_PEAK = "print(open('/proc/self/status').read())"


def write_export(path, shape, minutes):
    random = np.random.default_rng(0)
    spelling = "%d.%m.%Y %H:%M" if shape == "german" else "%Y-%m-%d %H:%M:%S"
    with path.open("wb") as file:
        for start in range(0, minutes, MINUTES_A_YEAR):
            time_ms = START_MS + MINUTE_MS * np.arange(start, min(minutes, start + MINUTES_A_YEAR))
            tags = {f"tag{tag}": np.round(random.normal(50 * tag, 5, len(time_ms)), 3) for tag in range(TAGS)}
            table = pl.DataFrame({"time": pl.Series(time_ms).cast(pl.Datetime("ms")).dt.to_string(spelling), **tags})
            if shape == "long":
                table = table.unpivot(index="time", variable_name="tag").sort("time").with_columns(quality=192)
            german = shape == "german"
            table.write_csv(file, include_header=not start, separator=";" if german else ",", decimal_comma=german)


def time_readers(folder, shape, minutes):
    path = folder / "export.csv"
    write_export(path, shape, minutes)
    for name, code in READERS.items():
        program = f"{code.format(path=str(path), options=SHAPES[shape])}; {PRINT_PEAK}"
        began = time.perf_counter()
        status = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
        seconds = time.perf_counter() - began
        peak_mb = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        size_mb = path.stat().st_size / 2**20
        print(f"{shape:6} {minutes:>9,} minutes {size_mb:7.1f} MB  {name:10} {seconds:6.2f} s {peak_mb:6.0f} MB peak")


def time_daily_files(folder, minutes):
    write_export(folder / "export.csv", "wide", minutes)
    header, *rows = (folder / "export.csv").read_text().splitlines(keepends=True)
    (folder / "days").mkdir()
    for start in range(0, minutes, MINUTES_A_DAY):
        (folder / f"days/{start:09}.csv").write_text("".join([header, *rows[start : start + MINUTES_A_DAY]]))
    began = time.perf_counter()
    read_history(folder / "days")
    print(f"a file a day, {minutes:,} minutes: {time.perf_counter() - began:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--years", type=float, default=1)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()
    minutes = round(arguments.years * MINUTES_A_YEAR)
    with tempfile.TemporaryDirectory() as folder:
        time_readers(Path(folder), "wide", 120)
        for shape in arguments.shapes:
            time_readers(Path(folder), shape, minutes)
        time_daily_files(Path(folder), minutes)


if __name__ == "__main__":
    main()
