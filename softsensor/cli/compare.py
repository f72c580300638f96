"""`softsensor compare`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from softsensor.cli import options
from softsensor.cli.history_options import HistoryOptions, optional_history_options
from softsensor.cli.terminal import plain_console, progress_bar
from softsensor.errors import require_extra
from softsensor.times import SECOND_MS, format_duration

if TYPE_CHECKING:
    from softsensor.offline.comparison import CandidateResult


@click.command()
@optional_history_options
@options.config_option
@click.option("--candidate", "candidates", type=options.EXISTING_FILE, multiple=True, help="Its file. Repeatable.")
@click.option("--state", type=options.FOLDER, help="Compare on the record in the daemon's state folder.")
@options.sensors_option
@options.label_delay_option
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@options.scheduler_option
def compare(
    history: HistoryOptions,
    config_path: Path,
    candidates: tuple[Path, ...],
    state: Path | None,
    names: tuple[str, ...],
    label_delay: int | None,
    as_json: bool,
    scheduler: str | None,
) -> None:
    """Score candidates and shadows beside the running sensor.

    All are scored on the same readings, which none of them was trained on.
    """
    require_extra("history")
    import msgspec

    from softsensor.api.retraining import RowSources, plan_contests, run_contests

    rows = RowSources(history.read() if history.paths else None, state, history.within)
    contests = plan_contests(config_path, candidates, names, rows, label_delay)
    with progress_bar("Comparing", sum(len(contest.jobs) for contest in contests)) as advance:
        results = run_contests(contests, scheduler, advance)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(results)))
    else:
        for result in results:
            _print_result(result)


def _print_result(result: CandidateResult) -> None:
    from rich.table import Table

    table = Table("Horizon", "Running", "Candidate", "Standing", "Scored", box=None)
    for one in result.horizons:
        errors = ("-" if rmse is None else f"{rmse:.3g}" for rmse in (one.running_rmse, one.rmse))
        table.add_row(format_duration(round(one.horizon_s * SECOND_MS)), *errors, one.standing, f"{one.count:,}")
    console = plain_console()
    console.print(f"{result.sensor} beside {result.candidate}", style="bold")
    console.print(f"RMS error from {result.start} to {result.end}:")
    console.print(table)
    console.print(f"Alarms in that time: {result.running_alarms} running, {result.alarms} candidate")
    console.print(f"{result.verdict}\n", soft_wrap=True)
