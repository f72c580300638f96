"""Times each batch command and Python method, on simulated histories of the usual size and ten times that.

python -m tests.benchmarks.commands [--rows 10000 100000] [--only inspect SoftSensor.step] [--seed N]

Each case runs in a process of its own. This one imports nothing heavy, since a child inherits its peak of memory.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = "rh_temp"
DERIVED = "--derive air_fuel=air_flow/coal_flow --derive spray_share=spray_flow/steam_flow"
# A command line, with its files in the folder that `calls.prepare` fills; or a function of `calls`.
CASES = {
    "simulate": "softsensor simulate --out simulated.csv --duration {rows}min --seed {seed}",
    "inspect": "softsensor inspect unit.csv",
    "inspect: pandas.read_csv": "read_csv unit.csv",
    "inspect, a file a day": "softsensor inspect days",
    "inspect, a file a day: pandas.read_csv": "read_csv days",
    "inspect, a file an hour": "softsensor inspect hours",
    "inspect, a file an hour: pandas.read_csv": "read_csv hours",
    "inspect, a zip of the days": "softsensor inspect days.zip",
    "inspect, gzip": "softsensor inspect unit.csv.gz",
    "inspect, gzip: pandas.read_csv": "read_csv unit.csv.gz",
    "inspect, Parquet": "softsensor inspect unit.parquet",
    "inspect, Parquet: polars.read_parquet": "read_parquet unit.parquet",
    "init": f"softsensor init unit.csv --target {TARGET} --out new.toml",
    "init, two derived tags": f"softsensor init unit.csv --target {TARGET} --out derived.toml {DERIVED}",
    "replay, one horizon": "softsensor replay unit.csv --config one.toml --out one",
    "replay, three horizons": "softsensor replay unit.csv --config three.toml --out three",
    "drill": "softsensor drill unit.csv --config three.toml",
    "retrain": "softsensor retrain --config three.toml --state state --out retrained.toml",
    "compare": "softsensor compare --config three.toml --state state --candidate one.toml",
    "shadow": "softsensor shadow --config running.toml --candidate full.toml",
    "switch": "softsensor switch --config running.toml --candidate full.toml",
    "export, CSV": "softsensor export --state state --out record.csv",
    "export, CSV: pandas.to_csv": "to_csv",
    "export, Parquet": "softsensor export --state state --out record.parquet",
    "SoftSensor.commission, save and load": "commission",
    "SoftSensor.retrain": "retrain",
    "SoftSensor.replay, and its result": "replay",
    "SoftSensor.step": "step",
    "SoftSensor.step: River's linear model": "river_step",
    "effects": "effects",
}


def run(command, folder):
    """Its output, wall seconds, processor seconds and peak megabytes."""
    words = command.split()
    module = [] if words[0] == "softsensor" else ["tests.benchmarks.calls"]
    settings = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", *module, *words], cwd=folder, env=settings, stdout=subprocess.PIPE, text=True
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return output, time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def time_cases(cases, rows, seed):
    with tempfile.TemporaryDirectory() as folder:
        run(f"prepare {rows} {seed}", folder)
        for name, command in cases.items():
            output, wall_s, processor_s, megabytes = run(command.format(rows=rows, seed=seed), folder)
            calls = "" if command.startswith("softsensor") else "; ".join(output.splitlines())
            figures = f"{wall_s:6.1f} s ({processor_s:5.1f} busy) {megabytes:5.0f} MB"
            print(f"{rows:7} rows  {name:40}{figures}  {calls}".rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--only", nargs="+", default=[""], metavar="START", help="the cases whose names start so")
    parser.add_argument("--seed", type=int, default=random.randrange(1000, 10**6))
    arguments = parser.parse_args()
    cases = {name: command for name, command in CASES.items() if name.startswith(tuple(arguments.only))}
    if not cases:
        parser.error(f"--only takes the start of any of: {'; '.join(CASES)}")
    print(f"seed {arguments.seed}; --help {min(run('softsensor --help', '.')[1] for _ in range(5)):.2f} s")
    for rows in arguments.rows:
        time_cases(cases, rows, arguments.seed)


if __name__ == "__main__":
    main()
