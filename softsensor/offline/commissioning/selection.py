"""Which of a history's tags a sensor gets, when it is first commissioned and when it is retrained."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

import numpy as np

from softsensor.config import SensorConfig
from softsensor.config.derived import Formula, parse_formula
from softsensor.errors import UserError
from softsensor.history import History, Series
from softsensor.offline.commissioning.plan import Job, Request, plan
from softsensor.offline.commissioning.survey import survey

# An engineer picks up to about this many tags for one sensor. A wider export is a dump of the historian, most of
# which the plant will never publish, and each watched tag that it does not publish raises an alarm.
MOST_PICKED_TAGS = 40


@dataclass(frozen=True)
class Selection:
    exclude: tuple[str, ...] = ()  # names, or patterns with * and ?
    watch: tuple[str, ...] = ()  # likewise; watched, and never inputs
    derived: Mapping[str, str] = field(default_factory=dict)


def first_jobs(history: History, request: Request, selection: Selection) -> list[Job]:
    formulas = _formulas(history, selection.derived)
    whole = _with_derived(history, formulas)
    excluded = _matching(whole, selection.exclude)
    if asked := excluded & set(map(whole.find, (*request.targets, *request.inputs))):
        raise UserError(f"{min(asked)!r} is excluded, and also a target or an input: remove one of the two")
    watch = _matching(whole, selection.watch) - excluded
    jobs = plan(whole.drop(excluded), request)
    return [_reading_from(whole, _narrowed(job, formulas, selection.derived, watch)) for job in jobs]


def retraining_job(
    history: History, running: SensorConfig, inputs: tuple[str, ...], selection: Selection, choose: bool
) -> Job:
    """With the running sensor's settings. To `choose` is to try its watched tags as inputs too."""
    known = _named_as(history, running)
    derived = {**running.derived, **selection.derived}
    # A tag that the plant no longer has can be excluded although the history lacks it.
    names = History(dict.fromkeys([*running.all_tags, *derived], _NO_READINGS) | known.tags)
    excluded, watch = _matching(names, selection.exclude), _matching(names, selection.watch)
    if needed := excluded & {running.target, *running.operating, *running.alarms.tags}.union(*running.redundant):
        raise UserError(f"{min(needed)!r} cannot be excluded while the settings of {running.name!r} name it: edit them")
    named = tuple(dict.fromkeys(map(names.find, inputs)))
    new = [tag for tag in selection.derived if tag != running.target]
    chosen = named or tuple(tag for tag in dict.fromkeys([*running.inputs, *new]) if tag not in excluded | watch)
    others = dict.fromkeys([*running.watched, *running.inputs, *new, *sorted(watch)])
    watched = tuple(tag for tag in others if tag not in excluded and tag not in (running.target, *chosen))
    config = running.edited(inputs=chosen, watched=watched, derived=derived, commissioned=None)

    try:
        sources = history.subset(config.source_tags)
    except UserError as error:
        raise UserError(f"sensor {config.name!r}: {error}\nAdd a file with that tag, or --exclude it") from error
    whole = _with_derived(_named_as(sources, config), config.formulas)
    silent = [tag for tag in config.all_tags[1 + len(chosen) :] if not len(whole.tags[tag].values)]
    offered = History({tag: whole.tags[tag] for tag in config.all_tags if tag not in silent})
    found = survey(offered, config.target, config.inputs)
    # The survey speaks of what `init` would set or leave out. Here the running sensor's settings decide that.
    found.notes = [note for note in found.notes if not re.search("`operating`|`redundant`|^left out", note)]
    if found.operating and not config.operating:
        stops = " or ".join(f"{tag!r} is under {bounds.min:g}" for tag, bounds in found.operating.items())
        found.notes.append(f"the unit looks stopped while {stops}: set `operating` to pause the alarms then")
    if silent:
        found.notes.append(f"watched, but without a reading: {', '.join(map(repr, silent))}. --exclude drops a tag")
    if choose and not named:
        barred = watch | _giveaways(config.target, config.formulas)
        more = [tag for tag in survey(offered, config.target, ()).candidates if tag in watched and tag not in barred]
        config = config.edited(inputs=(*chosen, *more), watched=tuple(tag for tag in watched if tag not in more))
    return _reading_from(whole, Job(config, found, choose_inputs=choose and not named))


_NO_READINGS = Series(np.empty(0, np.int64), np.empty(0))


def _narrowed(job: Job, formulas: Mapping[str, Formula], derived: Mapping[str, str], watch: Collection[str]) -> Job:
    config, notes = job.config, list(job.survey.notes)
    barred = {*watch, *_giveaways(config.target, formulas)} if job.choose_inputs else set()
    inputs = tuple(tag for tag in config.inputs if tag not in barred)
    watched = [tag for tag in (*config.watched, *config.inputs) if tag not in inputs]
    is_picked = len(config.all_tags) <= MOST_PICKED_TAGS
    if not is_picked:
        watched = [tag for tag in watched if tag in watch or tag in derived or tag in job.survey.copies]
        notes.append(
            f"the history has {len(config.all_tags)} usable tags, more than a plant publishes for one sensor, "
            "so those that are no inputs are not watched: name any that should be with --watch"
        )
    config = config.edited(inputs=inputs, watched=tuple(watched), derived=dict(derived))
    return replace(job, config=config, survey=replace(job.survey, notes=notes), watch_unchosen=is_picked)


def _giveaways(target: str, formulas: Mapping[str, Formula]) -> set[str]:
    """What is computed from the target, and what the target is computed from."""
    sources = set(formulas[target].operands) if target in formulas else {target}
    return sources | {tag for tag, formula in formulas.items() if sources & set(formula.operands)}


def _reading_from(whole: History, job: Job) -> Job:
    """The survey has cleaned the tags that it saw. Operands and tags without readings come as they are."""
    tags = {tag: whole.tags[tag] for tag in (*job.config.all_tags, *job.config.source_tags)}
    cleaned = {tag: job.survey.history.tags.get(tag, series) for tag, series in tags.items()}
    return replace(job, survey=replace(job.survey, history=History(cleaned)))


def _matching(history: History, patterns: tuple[str, ...]) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        if pattern in history.tags or not set(pattern) & set("*?"):
            found.add(history.find(pattern))
            continue
        # Brackets stand for themselves, since they hold units.
        literal = pattern.strip().casefold().replace("[", "[[]")
        if not (matches := [tag for tag in history.tags if fnmatchcase(tag.casefold(), literal)]):
            raise UserError(f"no tag matches {pattern!r}: `softsensor inspect` lists the history's tags")
        found.update(matches)
    return found


def _named_as(history: History, config: SensorConfig) -> History:
    """The history, with the configuration's spelling for the tags that both have."""
    spelling = {}
    for tag in config.source_tags:
        try:
            spelling[history.find(tag)] = tag
        except UserError:
            continue
    return History({spelling.get(name, name): series for name, series in history.tags.items()})


def _formulas(history: History, derived: Mapping[str, str]) -> dict[str, Formula]:
    try:
        formulas = {tag: parse_formula(tag, derived) for tag in derived}
    except ValueError as error:
        raise UserError(str(error)) from error
    for tag, formula in formulas.items():
        for operand in formula.operands:
            if (name := history.find(operand)) != operand:
                raise UserError(f"derived tag {tag!r}: write {operand!r} as the history does, in quotes: {name!r}")
    return formulas


def _with_derived(history: History, formulas: Mapping[str, Formula]) -> History:
    """Good enough to judge a derived tag by. The sensor computes its own from the operands at each tick."""
    tags = dict(history.tags)
    for tag, formula in formulas.items():
        time_ms = history.stamps(formula.operands)
        held = (history.tags[operand].held_at(time_ms).tolist() for operand in formula.operands)
        values = np.fromiter(map(formula.evaluate, zip(*held, strict=True)), np.float64)
        tags[tag] = Series(time_ms[~np.isnan(values)], values[~np.isnan(values)])
    return History(tags)
