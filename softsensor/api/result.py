"""What a replay gives a Python caller."""

import html
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from softsensor.offline.replayed import Replayed
from softsensor.offline.report import report_html
from softsensor.offline.report.verdict import judge
from softsensor.offline.results import ColumnArrays, alarm_columns, polars_frame, prediction_columns, write_results
from softsensor.offline.summary import Summary, summarise


class ReplayResult:
    """Its frames are pandas' if the history was, and otherwise polars'. A notebook shows it as the report."""

    def __init__(self, replayed: Replayed, as_pandas: bool = False) -> None:
        self._replayed = replayed
        self._as_pandas = as_pandas

    @cached_property
    def predictions(self) -> Any:
        """The columns of predictions.csv: a row for each tick and horizon."""
        return self._frame(prediction_columns(self._replayed))

    @cached_property
    def alarms(self) -> Any:
        """The columns of alarms.csv: a row for each event."""
        return self._frame(alarm_columns(self._replayed.alarms))

    @cached_property
    def summary(self) -> Summary:
        """The figures of summary.json."""
        return summarise(self._replayed)

    @property
    def verdict(self) -> str:
        return judge(self.summary).headline

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes predictions.csv, alarms.csv, summary.json and report.html."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_results(Path(folder), self._replayed, self.summary)

    def __repr__(self) -> str:
        return f"<ReplayResult of {self.summary.sensor}, {self.summary.ticks:,} ticks. {self.verdict}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the report's styles and scripts keep out of the notebook.
        page = html.escape(report_html(self._replayed, self.summary))
        style = "width: 100%; height: 80vh; min-height: 600px; border: 0"
        return f'<iframe title="Replay report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def _frame(self, columns: ColumnArrays) -> Any:
        if not self._as_pandas:
            return polars_frame(columns)
        import pandas as pd  # type: ignore[import-untyped]

        times = {name: pd.DatetimeIndex(one, tz="UTC") for name, one in columns.items() if one.dtype.kind == "M"}
        return pd.DataFrame(columns | times)
