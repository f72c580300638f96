import numpy as np
import pytest
from msgspec.structs import replace

from softsensor.offline.report.verdict import Tone, judge
from softsensor.offline.report.wording import figure, percent
from softsensor.offline.summary import Standing, summarise
from tests.offline.report.replays import episode, made_up_replay, replay_of, wandering, with_readings


@pytest.mark.parametrize(
    ("settings", "tone", "words"),
    [
        ({}, Tone.GOOD, "beats every simple guess"),
        ({"interval": 0.5}, Tone.WARNING, "too narrow"),
        ({"errors": [(0, 0.56), (5, 0.3)]}, Tone.WARNING, "only for 5\u00a0min ahead"),
        ({"errors": [(0, 2.0), (5, 0.3)]}, Tone.WARNING, "loses for the present value"),
        ({"errors": [(5, 1.25)]}, Tone.WARNING, "no better than “no change”"),
        ({"errors": [(5, 3.0)]}, Tone.BAD, "Do not rely on it"),
        ({"ticks": 200}, Tone.WARNING, "only 195 readings"),
        ({"ticks": 40}, Tone.NEUTRAL, "too little data"),
        ({"ticks": 0}, Tone.NEUTRAL, "too little data"),
    ],
)
def test_the_headline_follows_the_figures(settings, tone, words):
    verdict = judge(summarise(made_up_replay(**settings)))
    assert verdict.tone is tone
    assert words in verdict.headline


@pytest.mark.parametrize(("every", "delay_ms", "is_said"), [(20, 0, True), (20, 60_000, False), (2, 0, False)])
def test_a_laboratory_value_that_was_known_at_once_is_pointed_out(every, delay_ms, is_said):
    replayed = replace(made_up_replay(2000, every=every), label_delay_ms=delay_ms)
    assert ("known when it is sampled" in judge(summarise(replayed)).headline) == is_said


@pytest.mark.parametrize(("memory", "guess"), [(0.0, "mean"), (0.5, "own past")])
def test_the_best_that_can_be_done_without_inputs_is_not_praised(memory, guess):
    readings = wandering(np.random.default_rng(3), 3000, memory)
    summary = summarise(replay_of(readings, {1: (memory * readings, 1.6)}))
    assert summary.horizons[0].against["no_change"].standing == "better"
    verdict = judge(summary)
    assert verdict.tone is Tone.WARNING
    assert f"no better than the target’s {guess}: its inputs add nothing" in verdict.headline


@pytest.mark.parametrize(
    ("changes", "tone", "words"),
    [
        ({"commissioning_ticks": 600}, Tone.NEUTRAL, "cannot judge the sensor"),
        ({"commissioning_ticks": 60}, Tone.WARNING, "commissioned on 10% of this data"),
        ({"quality": {"good": 300, "failure": 300}}, Tone.WARNING, "failed 50% of the time"),
        ({"quality": {"good": 300, "failure": 0}}, Tone.WARNING, "good only 50% of the time"),
        ({"distrusted_readings": 1}, Tone.GOOD, "leave out 1 distrusted reading"),
        ({"distrusted_readings": 200}, Tone.WARNING, "leave out 200 distrusted readings"),
    ],
)
def test_every_caveat_reaches_the_headline(changes, tone, words):
    verdict = judge(replace(summarise(made_up_replay()), **changes))
    assert verdict.tone is tone
    assert words in verdict.headline


def test_a_lead_that_comes_from_one_upset_is_called_luck():
    readings = np.random.default_rng(4).normal(size=3000)
    values = np.zeros(3000)
    readings[1500:1600:2] += 12
    values[1499:1599:2] = 12
    assert "could be luck" in judge(summarise(replay_of(readings, {1: (values, 1.7)}))).claim


def test_an_uneven_lead_over_a_far_worse_guess_takes_nothing_from_the_verdict():
    summary = summarise(made_up_replay())
    against = summary.horizons[0].against
    against["mean"] = replace(against["mean"], standing=Standing.LEVEL)
    assert judge(summary).tone is Tone.GOOD


def test_hours_without_data_are_not_counted_as_good():
    whole = made_up_replay(1440)
    minutes = np.r_[:600, 960:1440]
    gapped = replay_of(whole.measured[minutes], {5: (whole.horizons[0].value[minutes], 0.5)}, minutes=minutes)
    verdict = judge(summarise(gapped))
    assert verdict.tone is Tone.WARNING and "no data for 25% of the time" in verdict.headline
    assert "Marked good 75% of the time." in [finding.text for finding in verdict.findings]


def test_a_sensor_is_not_praised_for_answering_seldom_or_missing_wildly():
    silent, wild = made_up_replay(2000), made_up_replay(2000)
    silent.horizons[0].value[::2] = np.nan
    assert "no answer 50% of the time" in judge(summarise(silent)).headline
    wild.horizons[0].value[1000] = -9999
    verdict = judge(summarise(with_readings(wild, 1000, -9999)))
    assert verdict.tone is not Tone.GOOD and "a few large misses" in verdict.headline


def test_alarms_are_counted_by_episode():
    verdict = judge(summarise(made_up_replay(alarms=episode(10, 20) + episode(50))))
    assert verdict.findings[-1].text.startswith("2 for sensor fault")


@pytest.mark.parametrize(
    ("value", "text"), [(0.29876, "0.299"), (-12.34, "−12.3"), (12345.6, "12,346"), (0, "0"), (None, "–")]
)
def test_figures_keep_three_digits(value, text):
    assert figure(value) == text


def test_a_share_is_not_rounded_to_all_or_nothing():
    assert [percent(share) for share in (0, 0.0001, 0.9, 0.9999, 1)] == ["0%", "0.1%", "90%", "99.9%", "100%"]
