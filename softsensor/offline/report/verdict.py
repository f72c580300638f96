"""What a replay's figures mean, in plain words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from softsensor.events import AlarmKind, Quality
from softsensor.history.wording import counted
from softsensor.offline.report.wording import GUESS_NAMES, KIND_NAMES, figure, horizon_name, percent, with_and
from softsensor.offline.summary import CLEAR_MARGIN, MIN_SCORED, Comparison, HorizonSummary, Standing, Summary

HONEST_COVERAGE = (0.85, 0.95)  # a 90% interval's share moves this much by chance, since its misses come in runs
# A caveat about more than this share of a replay costs it the green verdict. A smaller one is only mentioned.
_MATERIAL_SHARE = 0.05
# Every plant has spells of unfamiliar operation; more than a quarter of the time, the quality mark is no help.
_MOSTLY_GOOD = 0.75
# With fewer readings an error may be beyond luck, but the plant has shown little of what it can do.
_AMPLE_SCORED = 500
# The worst hundredth of normal errors make 8% of the squared error, and those of a plant's ramps about a third.
_DOMINANT_SHARE = 0.75


class Tone(StrEnum):
    GOOD = "good"
    WARNING = "warning"
    BAD = "bad"
    NEUTRAL = "muted"


TONES = {
    Standing.BETTER: Tone.GOOD,
    Standing.LEVEL: Tone.WARNING,
    Standing.WORSE: Tone.BAD,
    Standing.UNKNOWN: Tone.NEUTRAL,
}


@dataclass(frozen=True)
class Remark:
    tone: Tone
    topic: str
    text: str
    clause: str = ""  # how the headline says it


@dataclass(frozen=True)
class ReplayVerdict:
    tone: Tone
    claim: str
    reservation: str  # every caveat, in one sentence
    findings: list[Remark]

    @property
    def headline(self) -> str:
        return f"{self.claim} {self.reservation}".strip()


def judge(summary: Summary) -> ReplayVerdict:
    doubts = caveats(summary)
    tone, claim = _claim(summary)
    if tone is Tone.GOOD and any(one.tone is not Tone.NEUTRAL for one in doubts):
        tone = Tone.WARNING
    clauses = "; ".join(one.clause for one in doubts if one.clause)
    doubt = clauses and f"{'But' if claim.startswith('The sensor beats') else 'Note that'} {clauses}."
    accuracy = [_accuracy(horizon, summary.unit) for horizon in summary.horizons]
    others = [finding for finding in _intervals_and_quality(summary) if not finding.clause]
    return ReplayVerdict(tone, claim, doubt, accuracy + doubts + others + ([_alarms(summary)] if summary.ticks else []))


def caveats(summary: Summary) -> list[Remark]:
    """What the reader must know before believing the errors."""
    doubts = [finding for finding in _intervals_and_quality(summary) if finding.clause]
    return [*_data_caveats(summary), *_score_caveats(summary), *doubts]


def comparison(compared: Comparison) -> str:
    """The sensor's error beside that of a guess."""
    ratio = compared.ratio
    if ratio is None:
        return "more error" if compared.standing is Standing.WORSE else "no less error"
    if ratio >= 2:
        return f"{figure(ratio)} times more error"
    return f"{percent(abs(1 - ratio))} {'less' if ratio <= 1 else 'more'} error"


def qualification(compared: Comparison) -> str:
    """Why a comparison does not count, as the end of its sentence."""
    if compared.standing is Standing.UNKNOWN:
        return ", on too few readings to tell"
    if compared.standing is not Standing.LEVEL:
        return ""
    return ", which could be luck" if abs(1 - (compared.ratio or 1)) > CLEAR_MARGIN else ", which is no real difference"


def _claim(summary: Summary) -> tuple[Tone, str]:
    judged = _judged(summary)
    if not judged:
        return Tone.NEUTRAL, "There is too little data to judge this sensor."
    winning = [horizon for horizon in judged if _outcome(horizon)[0] is Tone.GOOD]
    losing = [horizon for horizon in judged if _outcome(horizon)[0] is Tone.BAD]
    if losing and not winning:
        return Tone.BAD, f"The sensor does worse than {_deciding_guesses(losing)}. Do not rely on it yet."
    if _is_mostly_known(summary):
        return Tone.NEUTRAL, "This replay cannot judge the sensor, which was commissioned on the same data."
    if not winning:
        if leading := [horizon for horizon in judged if all(map(_leads, _rivals(horizon).values()))]:
            return Tone.WARNING, f"The sensor’s lead over {_deciding_guesses(leading)} could be luck."
        return Tone.WARNING, f"The sensor does no better than {_deciding_guesses(judged)}: its inputs add nothing here."
    if losing:
        return Tone.WARNING, f"The sensor beats simple guesses for {_names(winning)}, and loses for {_names(losing)}."
    if len(winning) < len(summary.horizons):
        return Tone.WARNING, f"The sensor beats simple guesses only for {_names(winning)}."
    return Tone.GOOD, "The sensor beats every simple guess."


def _judged(summary: Summary) -> list[HorizonSummary]:
    return [horizon for horizon in summary.horizons if horizon.overall.count >= MIN_SCORED]


def _is_mostly_known(summary: Summary) -> bool:
    return 2 * summary.commissioning_ticks > summary.ticks


def _rivals(horizon: HorizonSummary) -> dict[str, Comparison]:
    """The best guess and those as good, simplest first. Beating them is beating all."""
    ratios = {name: math.inf if one.ratio is None else one.ratio for name, one in horizon.against.items()}
    least = (1 - CLEAR_MARGIN) * max(ratios.values())
    return {name: horizon.against[name] for name in GUESS_NAMES if ratios[name] >= least}


def _outcome(horizon: HorizonSummary) -> tuple[Tone, str]:
    """With the name of the guess that decides it. The own past is fitted with hindsight, so losing to it is a draw."""
    for name in ("no_change", "mean"):
        if horizon.against[name].standing is Standing.WORSE:
            return Tone.BAD, name
    rivals = _rivals(horizon)
    if unbeaten := [name for name, compared in rivals.items() if compared.standing is not Standing.BETTER]:
        return Tone.WARNING, unbeaten[0]
    return Tone.GOOD, next(iter(rivals))


def _deciding_guesses(horizons: list[HorizonSummary]) -> str:
    return " or ".join(dict.fromkeys(GUESS_NAMES[_outcome(horizon)[1]] for horizon in horizons))


def _leads(compared: Comparison) -> bool:
    return compared.ratio is not None and compared.ratio < 1 - CLEAR_MARGIN


def _accuracy(horizon: HorizonSummary, unit: str) -> Remark:
    errors, topic = horizon.overall, horizon_name(horizon.horizon_s).capitalize()
    if errors.count < MIN_SCORED:
        scored = counted(errors.count, "prediction")
        return Remark(Tone.NEUTRAL, topic, f"{scored} could be checked against a reading; it takes {MIN_SCORED}.")
    tone, name = _outcome(horizon)
    text = (
        f"RMS error {figure(errors.rmse, unit)}: {comparison(horizon.against[name])} than {GUESS_NAMES[name]}"
        f"{qualification(horizon.against[name])}. Half the errors are within {figure(horizon.median_error, unit)}."
    )
    return Remark(tone, topic, text)


def _tone_of_share(share: float) -> Tone:
    return Tone.WARNING if share > _MATERIAL_SHARE else Tone.NEUTRAL


def _data_caveats(summary: Summary) -> Iterator[Remark]:
    if known := summary.commissioning_ticks:
        text = (
            f"The model was commissioned on {known:,} of these {summary.ticks:,} ticks, which flatters its errors "
            "and its alarms. Judge it on a later export."
        )
        share = known / summary.ticks
        clause = "" if _claim(summary)[0] is Tone.NEUTRAL else f"it was commissioned on {percent(share)} of this data"
        yield Remark(_tone_of_share(share), "Known data", text, clause)
    if summary.lacks_label_delay:
        text = (
            f"Each reading of {summary.target} was known at its sampling time. If it comes from a laboratory, the "
            "errors will be larger in service: replay with --label-delay and how late it comes, such as 8h."
        )
        yield Remark(Tone.NEUTRAL, "No delay", text, "it assumes that each reading is known when it is sampled")
    for part, reason in summary.relearned.items():
        text = f"The {part} was learned again from the record, since {reason}. A daemon would do the same."
        yield Remark(Tone.NEUTRAL, "Edited", text)
    if missing := summary.missing_ticks:
        share = missing / (missing + summary.ticks)
        text = f"{counted(missing, 'period')} had no readings, and so no prediction and no score."
        yield Remark(_tone_of_share(share), "No data", text, f"there is no data for {percent(share)} of the time")
    if faulty := summary.distrusted_readings:
        readings = counted(faulty, "reading")
        text = (
            f"The errors leave out {readings} of {summary.target}: those far beyond its range or held back, and those "
            "from the onset of an alarm on its instrument until that cleared."
        )
        clause = f"the errors leave out {counted(faulty, 'distrusted reading')}"
        yield Remark(_tone_of_share(faulty / summary.readings), "Not scored", text, clause)


def _score_caveats(summary: Summary) -> Iterator[Remark]:
    if not (judged := _judged(summary)):
        return
    if (fewest := min(horizon.overall.count for horizon in judged)) < _AMPLE_SCORED:
        text = f"{fewest} readings show little of a plant. Replay a longer history, with its changes of load."
        yield Remark(Tone.WARNING, "Short", text, f"this rests on only {fewest} readings")
    unanswered = max(one.unanswered / (one.unanswered + one.overall.count) for one in judged)
    if unanswered > _MATERIAL_SHARE:
        text = f"For {percent(unanswered)} of the readings there was no prediction to score."
        yield Remark(Tone.WARNING, "No answer", text, f"it gave no answer {percent(unanswered)} of the time")
    uneven = max(judged, key=lambda horizon: horizon.worst_share or 0)
    if (uneven.worst_share or 0) > _DOMINANT_SHARE:
        text = (
            f"For {_names([uneven])}, one prediction in a hundred makes {percent(uneven.worst_share)} of the squared "
            f"error. The worst was off by {figure(uneven.worst_error, summary.unit)} at {uneven.worst_time}."
        )
        yield Remark(Tone.WARNING, "Large misses", text, "a few large misses make most of the error")


def _intervals_and_quality(summary: Summary) -> Iterator[Remark]:
    if judged := _judged(summary):
        yield _intervals(judged)
    if summary.ticks:
        yield _quality(summary)


def _intervals(judged: list[HorizonSummary]) -> Remark:
    shares = [horizon.coverage or 0 for horizon in judged]
    held = " to ".join(dict.fromkeys([percent(min(shares)), percent(max(shares))]))
    text = f"The 90% interval held {held} of the readings"
    if narrow := [horizon for horizon, share in zip(judged, shares, strict=True) if share < HONEST_COVERAGE[0]]:
        text += f". It is too narrow for {_names(narrow)}."
        return Remark(Tone.WARNING, "Intervals", text, "its intervals are too narrow")
    ending = ", so it is wider than it need be." if min(shares) > HONEST_COVERAGE[1] else ", as it should."
    return Remark(Tone.GOOD, "Intervals", text + ending)


def _quality(summary: Summary) -> Remark:
    periods = summary.ticks + summary.missing_ticks
    good, failed = (summary.quality[quality] / periods for quality in (Quality.GOOD, Quality.FAILURE))
    text = f"Marked good {percent(good)} of the time" + (f", and as failed {percent(failed)}." if failed else ".")
    if failed > _MATERIAL_SHARE:
        return Remark(Tone.WARNING, "Quality", text, f"it failed {percent(failed)} of the time")
    if summary.quality[Quality.GOOD] < _MOSTLY_GOOD * summary.ticks:
        return Remark(Tone.WARNING, "Quality", text, f"it was marked good only {percent(good)} of the time")
    return Remark(Tone.GOOD if good >= 1 - _MATERIAL_SHARE else Tone.NEUTRAL, "Quality", text)


def _alarms(summary: Summary) -> Remark:
    if not summary.alarms:
        return Remark(Tone.GOOD, "Alarms", "None was raised.")
    kinds = with_and([f"{count:,} for {KIND_NAMES[AlarmKind(kind)]}" for kind, count in summary.alarms.items()])
    return Remark(Tone.NEUTRAL, "Alarms", f"{kinds}. Check them against the plant's log.")


def _names(horizons: list[HorizonSummary]) -> str:
    return with_and([horizon_name(one.horizon_s) if one.horizon_s else "the present value" for one in horizons])
