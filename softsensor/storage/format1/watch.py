"""The watch of format 1. Its ranges, scatter matrices and deviations seed today's, so nothing warms up again."""

import numpy as np

from softsensor.config import SensorConfig
from softsensor.state import State
from softsensor.watch.chart import FAST, LEARNED, SLOW
from softsensor.watch.detectors import Detectors
from softsensor.watch.drift import DriftMonitor
from softsensor.watch.innovations import BATCH_BEATS
from softsensor.watch.limits import BASELINE_BLOCKS
from softsensor.watch.screen import Screen
from softsensor.watch.steps import StepDetector
from softsensor.watch.watch import Watch


def convert_watch(old: State, config: SensorConfig) -> tuple[State, State]:
    """The snapshot and the facts. `config` has the tags and twins of then, and defaults for all else."""
    stored, detectors = old["detectors"], Detectors(config)
    _seed_steps(detectors.steps, stored["steps"])
    _seed_screen(detectors.screen, stored)
    _seed_reference(detectors.drift, stored["drift"])
    _seed_charts(detectors.drift, stored["drift"])
    detectors.calibrate_steps()
    if (culprit := stored["culprit"]) is not None:
        onsets_ms = stored["drift"]["fast"]["onset_ms"][[culprit, len(config.all_tags) + culprit]]
        detectors.correct_ramp(culprit, stored["culprit_error"], int(onsets_ms.min()) or stored["last_beat_ms"])

    experience, stopped_ms = stored["drift"]["experience"], old["operating"]["stopped_ms"]
    excursion = old["excursion"] | {"since_ms": stored["last_beat_ms"]}
    facts = {key: old[key] for key in ("table", "learning_frozen")} | {
        "operation": old["operating"] | {"starting_ms": stopped_ms or 0},
        "conditions": {"excursion": excursion, "lost_since_ms": old["lost_since_ms"]},
        "unfamiliar_since_ms": experience["since_ms"] if experience["outside"] else None,
    }
    blank, learned = Watch(config).facts(), detectors.facts()
    return detectors.snapshot(), blank | learned | facts | {"baseline": blank["baseline"] | learned["baseline"]}


def _seed_steps(steps: StepDetector, old: State) -> None:
    model, tags = old["model"], steps.tags
    steps.model.row, steps.model.batch, steps.model.scatter = model["row"], model["rows"], model["scatter"]
    steps.model.filled, steps.model.batches = model["filled"], model["batches"]
    steps.model.weights = np.ascontiguousarray(model["weights"].T)
    for name in ("squares", "moves", "peak"):
        tags[name][:] = model[name]
    tags["offset"][:], tags["onset_ms"][:], tags["habit"][:] = old["offset"], old["onset_ms"], old["limits"]["habit"]
    for trial in old["trials"]:
        tag = tags.records[trial["index"]]
        tag["jump"], tag["jump_ms"], tag["heard"] = trial["left"], trial["onset_ms"], len(trial["shares"])
    tags["level"][:] = old["previous"] - tags["offset"] - tags["jump"]


def _seed_screen(screen: Screen, old: State) -> None:
    frozen, experience, model = old["frozen"], old["drift"]["experience"], old["steps"]["model"]
    for name in ("value", "since_ms", "repeats", "longest", "changes", "frozen"):
        screen.lines[name][:] = frozen[name]
    screen.lines["readings"][:] = frozen["changes"] * (1 + model["moves"].max()) / (1 + model["moves"])
    # The experience was of ten-minute means, which single readings pass; their own extremes may be wild.
    low, high, is_read = experience["low"], experience["high"], np.isfinite(frozen["lowest"])
    screen.envelope["low"][:] = np.where(is_read, np.fmax(frozen["lowest"], low - (high - low) / 4), np.nan)
    screen.envelope["high"][:] = np.where(is_read, np.fmin(frozen["highest"], high + (high - low) / 4), np.nan)
    screen.envelope["latest"][:] = frozen["value"] - old["steps"]["offset"]
    screen.tags["pending"][:] = old["pending"]
    screen.envelope["age"][:] = model["batches"] * BATCH_BEATS * is_read
    screen.last_beat_ms = old["last_beat_ms"]


def _seed_reference(drift: DriftMonitor, old: State) -> None:
    reference, stored, count = drift.reference, old["reference"], len(old["means"])
    drift.spacing = max(old["seen"], 1) / max(old["labelled"], 1)
    if blocks := stored["blocks"]:
        scatter = stored["scatter"][0] * blocks / stored["scatter_weight"]
        is_seen = (np.diag(scatter) > 0) | (stored["mean"][0] != 0)
        reference.origin = np.where(is_seen, stored["mean"][0], np.nan)
        reference.moments[LEARNED, 0, 0], reference.moments[LEARNED, 1:, 1:] = blocks, scatter
        reference.known[LEARNED] = blocks * is_seen
        reference.baseline = reference.origin.copy()
        reference.baseline_blocks = min(old["age"] / drift.spacing, stored["mean_weight"])
    if not np.isnan(stored["weights"][2 * count, 0]):
        reference.gains = np.append(0.0, -stored["weights"][2 * count, 1:])
    reference.fit()


def _seed_charts(drift: DriftMonitor, old: State) -> None:
    """Its residuals were one vector: the relations, the twins and the balance."""
    count = len(old["means"])
    weight = min(drift.reference.blocks, BASELINE_BLOCKS) / 2
    for chart, part in zip(drift.charts, (slice(count), slice(count, -1), slice(-1, None)), strict=True):
        for speed, stored in ((FAST, old["fast"]), (SLOW, old["slow"])):
            for name in ("level", "onset_ms", "beyond"):
                chart[name][speed] = stored[name][part]
            chart["squares"][speed, :, LEARNED] = weight * stored["squares"][part]
            chart["weight"][speed, :, LEARNED] = weight * stored["samples"][part]
            chart["peak"][speed, :, LEARNED] = stored["peak"][part]
        # A departure stands against the limit that it passed, or a lower one that keeps it standing.
        chart["calibrated"][:] = np.fmin(old["limits"]["calibrated"][:, part], np.abs(chart["level"]) + 1e-9)
    drift.departed = any(chart.beyond.any() for chart in drift.charts)
    drift.calibrate()
