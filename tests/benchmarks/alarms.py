"""Drift alarms on the closed-loop simulator, beside River's detectors and a timer: python -m tests.benchmarks.alarms

Each unit is commissioned on a month and then runs untouched for two. Faults start from that run, so the only
difference is the fault and what the controls make of it.
"""

import argparse
import copy
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from softsensor.config.values import Duration
from softsensor.events import AlarmKind, Prediction
from softsensor.sensor.sensor import Sensor
from softsensor.simulator import INPUTS, START_MS, TARGET, TWIN, Fault, FaultKind, simulate
from softsensor.times import DAY_MS, HOUR_MS, MINUTE_MS
from softsensor.watch.watch import Watch
from tests.benchmarks.alarm_peers import Oracle, Peer, Residuals, Timer, tune
from tests.watch.rig import DRIFT, commissioned, raised, restored, state_of, table_of, unit_config

DAY = DAY_MS // MINUTE_MS
MONTH = 30 * DAY
COMMISSIONED, END = MONTH, 3 * MONTH
STEP_K, STEP_MINUTES = 5.0, 10
DRIFT_K_A_DAY, DRIFT_LIMIT_K, DRIFT_DAYS = 0.5, 5.0, 20
YOUNG_DAYS, YOUNG_K_A_DAY, YOUNG_LIMIT_K = 5, 2.0, 6.0
MODEL_TAGS = 1 + len(INPUTS)


@dataclass
class Score:
    false_alarms: int = 0
    step_minutes: list = field(default_factory=list)
    drift_k: list = field(default_factory=list)


@dataclass
class Leg:
    """The untouched residuals up to the start of some faults, and those that each fault gives from there."""

    untouched: list
    steps: list = field(default_factory=list)
    drifts: list = field(default_factory=list)


def spoiled(seed, config, start, rows, kind, size, tag=TARGET):
    fault = Fault(kind, start * MINUTE_MS - MINUTE_MS // 2, size, tag)
    run = simulate(seed, (start + rows) * MINUTE_MS, faults=[fault], redundant=bool(config.redundant))
    return run.time_ms[start:], table_of(run, config)[start:]


def episodes(alarms):
    """The kind of each. An alarm that is raised again while it stands counts once."""
    return list({alarm.id: alarm.kind for alarm in alarms}.values())


def first(config, state, data, kinds):
    """The first alarm of these kinds, and the minutes until it."""
    for alarm in raised(restored(config, state), *data):
        if alarm.kind in kinds:
            return alarm, (alarm.time_ms - data[0][0]) / MINUTE_MS
    return None, math.inf


def untouched_legs(seed, config, ends):
    """Runs to each end, and on until no drift alarm stands. Yields that row, the watch, the rows and their alarms."""
    run = simulate(seed, END * MINUTE_MS, redundant=bool(config.redundant))
    time_ms, values, row = run.time_ms, table_of(run, config), COMMISSIONED
    watch = commissioned(config, time_ms[:row], values[:row])
    for end in ends:
        begin, alarms = row, []
        while row < END and (row < end or any(alarm.kind in DRIFT for alarm in watch.active_alarms())):
            stop = min(max(end, row + DAY), END)
            alarms += raised(watch, time_ms[row:stop], values[row:stop])
            row = stop
        yield row, state_of(watch), values[begin:row], alarms


def fault_starts(seed):
    return sorted(COMMISSIONED + np.random.default_rng(seed).integers(DAY, 40 * DAY, 2))


def one_thermocouple(seed, score, notes):
    config, legs = unit_config(), []
    svr = Residuals(table_of(simulate(seed, COMMISSIONED * MINUTE_MS), config)[:, :MODEL_TAGS])
    for start, state, values, alarms in untouched_legs(seed, config, [*fault_starts(seed), END]):
        score.false_alarms += sum(kind in DRIFT for kind in episodes(alarms))
        notes["untouched"] += episodes(alarms)
        notes["raised again"] += [None] * (len(alarms) - len(episodes(alarms)))
        legs.append(leg := Leg(svr.follow(values[:, :MODEL_TAGS]) if len(values) else []))
        if start == END:
            break
        for sign in (1, -1):
            step = spoiled(seed, config, start, STEP_MINUTES + 1, FaultKind.STEP, sign * STEP_K)
            alarm, minutes = first(config, state, step, {AlarmKind.SENSOR_DRIFT})
            score.step_minutes.append(minutes if alarm and alarm.tag == TARGET else math.inf)
            leg.steps.append(copy.deepcopy(svr).follow(step[1][:, :MODEL_TAGS]))
            drift = spoiled(seed, config, start, DRIFT_DAYS * DAY, FaultKind.DRIFT, sign * DRIFT_K_A_DAY)
            score.drift_k.append(first(config, state, drift, DRIFT)[1] / DAY * DRIFT_K_A_DAY)
            leg.drifts.append(copy.deepcopy(svr).follow(drift[1][:, :MODEL_TAGS]))
        for kind in (FaultKind.FOULING, FaultKind.COAL_CHANGE) if len(legs) == 1 else ():
            notes[kind].append(first(config, state, spoiled(seed, config, start, DRIFT_DAYS * DAY, kind, None), DRIFT))
    return legs


def two_thermocouples(seed, notes):
    config = unit_config(redundant=True)
    start, state, _, _ = next(untouched_legs(seed, config, fault_starts(seed)))
    for tag in (TARGET, TWIN):
        data = spoiled(seed, config, start, 30 * DAY, FaultKind.DRIFT, DRIFT_K_A_DAY * (-1) ** seed, tag)
        alarm, minutes = first(config, state, data, {AlarmKind.SENSOR_DRIFT})
        notes["twin alarmed"].append(first(config, state, data, DRIFT)[1] / DAY * DRIFT_K_A_DAY)
        notes["twin named"].append(minutes / DAY * DRIFT_K_A_DAY)
        notes["twin verdict"].append("none" if alarm is None else "right" if alarm.tag == tag else "wrong")


def young_watch(seed, notes):
    """Commissioned on five days, or started cold that long ago."""
    config, start = unit_config(), YOUNG_DAYS * DAY
    run = simulate(seed, MONTH * MINUTE_MS + YOUNG_DAYS * DAY_MS)
    time_ms, values = run.time_ms, table_of(run, config)
    state = state_of(commissioned(config, time_ms[:start], values[:start]))
    notes["young"] += episodes(raised(restored(config, state), time_ms[start:], values[start:]))
    cold = Watch(config)
    list(raised(cold, time_ms[:start], values[:start]))
    for sign in (1, -1):
        drift = spoiled(seed, config, start, 10 * DAY, FaultKind.DRIFT, sign * YOUNG_K_A_DAY)
        notes["young drift"].append(first(config, state, drift, DRIFT)[1] / DAY * YOUNG_K_A_DAY)
        notes["cold drift"].append(first(config, state_of(cold), drift, DRIFT)[1] / DAY * YOUNG_K_A_DAY)


def cold_start(seed, notes):
    config, run = unit_config(), simulate(seed, MONTH * MINUTE_MS)
    notes["cold"] += episodes(raised(Watch(config), run.time_ms, table_of(run, config)))


def estimate_during_fault(seed, notes):
    """A whole sensor, two days after a cold start."""
    for kind, size in ((FaultKind.STEP, STEP_K), (FaultKind.FREEZE, None)):
        run = simulate(seed, 2 * DAY_MS + 6 * HOUR_MS, faults=[Fault(kind, 2 * DAY_MS, size)])
        sensor = Sensor(unit_config(horizons=(Duration(0),)))
        for output in (output for readings in run.readings() for output in sensor.feed(readings)):
            if isinstance(output, Prediction) and (row := (output.time_ms - START_MS) // MINUTE_MS) >= 2 * DAY:
                truth = run.true_temp[row]
                notes[f"errors {kind}"].append((output.forecasts[0].value - truth, run.tags[TARGET][row] - truth))


def score_peer(make, units):
    score = Score()
    for number, legs in enumerate(units):
        peer = make(number)
        for leg in legs:
            score.false_alarms += len(list(peer.firings(leg.untouched)))
            score.step_minutes += [next(peer.fork().firings(step), math.inf) for step in leg.steps]
            score.drift_k += [next(peer.fork().firings(drift), math.inf) / DAY * DRIFT_K_A_DAY for drift in leg.drifts]
    return score


def peers(units, false_alarms):
    streams = [[residual for leg in legs for residual in leg.untouched] for legs in units]
    for kind in ("ADWIN", "Page-Hinkley"):
        for name, dullness in (("defaults", 1.0), ("tuned", tune(kind, streams, false_alarms))):
            yield f"{kind}, {name}", score_peer(lambda _, kind=kind, dullness=dullness: Peer(kind, dullness), units)
    every = sum(map(len, streams)) // max(false_alarms, 1)
    yield "Timer", score_peer(lambda number: Timer(every, (number + 0.5) / len(units)), units)


def oracle(seeds, units, false_alarms):
    """The most sensitive oracle that raises no more false alarms, on faults that start at the same times."""
    baselines, told = [], []
    ramp = np.arange(DRIFT_DAYS * DAY) / DAY * DRIFT_K_A_DAY
    for seed, legs in zip(seeds, units, strict=True):
        hidden = sum(simulate(seed, (END + len(ramp)) * MINUTE_MS).hidden.values())
        baselines.append(hidden[:COMMISSIONED])
        told.append([])
        row = COMMISSIONED
        for leg in legs:
            begin, row = row, row + len(leg.untouched)
            drifts = [hidden[row : row + len(ramp)] + sign * ramp for sign in (1, -1) if leg.drifts]
            told[-1].append(Leg(hidden[begin:row], drifts=drifts))
    for spreads in np.arange(0.5, 4, 0.02):
        score = score_peer(lambda number, spreads=spreads: Oracle(baselines[number], spreads), told)
        if score.false_alarms <= false_alarms:
            break
    return score


def young_oracle(seeds, false_alarms):
    """Likewise after five days: its false alarms in the next month, and the size of each drift at its alarm."""
    start, ramp = YOUNG_DAYS * DAY, np.arange(10 * DAY) / DAY * YOUNG_K_A_DAY
    hidden = [sum(simulate(seed, (start + MONTH) * MINUTE_MS).hidden.values()) for seed in seeds]
    for spreads in np.arange(0.3, 4, 0.02):
        if (count := sum(len(list(Oracle(h[:start], spreads).firings(h[start:]))) for h in hidden)) <= false_alarms:
            break
    drifts = [(Oracle(h[:start], spreads), h[start:][: len(ramp)] + sign * ramp) for h in hidden for sign in (1, -1)]
    return count, [next(oracle.firings(sums), math.inf) / DAY * YOUNG_K_A_DAY for oracle, sums in drifts]


def describe_sizes(sizes_k, limit_k=DRIFT_LIMIT_K):
    def kelvin(size):
        return f"{size:.1f} K" if math.isfinite(size) else "never"

    early = sum(size < limit_k for size in sizes_k)
    return f"{early} of {len(sizes_k)} | {kelvin(np.median(sizes_k))} | {kelvin(max(sizes_k))}"


def print_score(name, score, months):
    caught = f"{sum(minutes <= STEP_MINUTES for minutes in score.step_minutes)} of {len(score.step_minutes)}"
    caught = caught if score.step_minutes else "-"
    print(f"| {name} | {score.false_alarms / months:.2f} | {caught} | {describe_sizes(score.drift_k)} |", flush=True)


def print_notes(notes, units, months):
    for name, span in (("untouched", months), ("cold", units), ("young", units)):
        print(f"Alarms a month, {name}:", {str(kind): round(n / span, 2) for kind, n in Counter(notes[name]).items()})
    print(f"Raised again a month, untouched: {len(notes['raised again']) / months:.2f}")
    for kind in (FaultKind.FOULING, FaultKind.COAL_CHANGE):
        verdicts = Counter(str(alarm.kind) if alarm else "none" for alarm, _ in notes[kind])
        print(f"{kind}: {dict(verdicts)}, after a median of {np.median([m for _, m in notes[kind]]) / DAY:.1f} days")
    young = describe_sizes(notes["young drift"], YOUNG_LIMIT_K)
    print("2 K a day after five days, alarmed before 6 K | median | largest:", young)
    print("The same after a cold start:", describe_sizes(notes["cold drift"], YOUNG_LIMIT_K))
    print("With a twin, alarmed before 5 K | median | largest:", describe_sizes(notes["twin alarmed"]))
    print("With a twin, named:", describe_sizes(notes["twin named"]), dict(Counter(notes["twin verdict"])))
    for kind in (FaultKind.STEP, FaultKind.FREEZE):
        estimate, reading = np.sqrt(np.mean(np.square(notes[f"errors {kind}"]), axis=0))
        print(f"RMS error over six hours of a {kind}: estimate {estimate:.1f} K, thermocouple {reading:.1f} K")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--units", type=int, default=10)
    arguments = parser.parse_args()
    score, notes, units = Score(), defaultdict(list), []
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.units)
    for seed in seeds:
        units.append(one_thermocouple(seed, score, notes))
        two_thermocouples(seed, notes)
        cold_start(seed, notes)
        young_watch(seed, notes)
        estimate_during_fault(seed, notes)
    months = len(units) * (END - COMMISSIONED) / MONTH
    print("| Detector | False alarms a month | Steps within 10 min | Drifts before 5 K | Median drift | Largest |")
    print("|---|---|---|---|---|---|")
    print_score("softsensor", score, months)
    for name, peer_score in peers(units, score.false_alarms):
        print_score(name, peer_score, months)
    print_score("Oracle", oracle(seeds, units, score.false_alarms), months)
    print("Slowest step:", max(score.step_minutes), "min")
    print_notes(notes, len(units), months)
    for allowed in (sum(kind in DRIFT for kind in notes["young"]), 4 * len(units)):
        count, sizes_k = young_oracle(seeds, allowed)
        print(f"Oracle after five days, at {count / len(units):.1f} a month:", describe_sizes(sizes_k, YOUNG_LIMIT_K))


if __name__ == "__main__":
    main()
