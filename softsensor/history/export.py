"""What the tables of one export show only together.

The file of the 13th explains the dates of the 1st, and a good day shows that another day's quality of 0 is bad.
"""

from collections import Counter, defaultdict

import numpy as np

from softsensor.history import quality
from softsensor.history.instants import date_order
from softsensor.history.layout.roles import QualityColumn
from softsensor.history.scan import Scan
from softsensor.state import Flags

_ROWS_PER_COUNT = 2**20  # bincount widens what it is given to 8 bytes a row


def exports_of(scans: list[Scan]) -> list[list[Scan]]:
    """Tables of one file, or with mostly the same header, belong together."""
    exports: list[list[Scan]] = []
    for scan in scans:
        kin = next((export for export in exports if _are_kin(export[-1], scan)), None)
        if kin is None:
            exports.append(kin := [])
        kin.append(scan)
    return exports


def _are_kin(first: Scan, second: Scan) -> bool:
    names, others = set(first.layout.names), set(second.layout.names)
    alike = first.table.separator == second.table.separator and 2 * len(names & others) > min(len(names), len(others))
    return alike or first.file == second.file


class Export:
    """How some tables write dates, numbers and qualities."""

    def __init__(self, scans: list[Scan], day_first: bool | None, decimal_comma: bool | None) -> None:
        self.date_order, self.decimal_comma = date_order(scans, day_first), decimal_comma
        self.decimal_marks = sum((reader.marks for scan in scans for reader in scan.readers.values()), Counter[str]())
        self.tags = {tag for scan in scans for tag in scan.tags.texts()}
        self._counts: dict[tuple[quality.Marks, str], Counter[str]] = defaultdict(Counter)
        for scan in scans:
            texts = scan.marks.texts()
            for index, column in scan.qualities.items():
                ids = scan.get("marks", index)
                for part in np.array_split(ids, 1 + len(ids) // _ROWS_PER_COUNT):
                    counts = enumerate(np.bincount(part).tolist())
                    self._counts[_scheme(scan, column)].update({texts[at]: count for at, count in counts if count})
        self._good = {scheme: quality.good_marks(scheme[0], counts) for scheme, counts in self._counts.items()}

    def are_good(self, scan: Scan, column: QualityColumn) -> Flags:
        """For each of the scan's quality marks, whether it means good in this column."""
        scheme = _scheme(scan, column)
        present, good = [*self._counts[scheme]], self._good[scheme]
        name = next(one.name for one in scan.qualities.values() if _scheme(scan, one) == scheme)
        if present and not good and quality.are_other_words(present):
            scan.notes.append(f"column {name!r} was ignored: {present[0][:60]!r} is not known to mean good or bad")
            good = {*present}
        if (codes := good & {"0", "1", "3"}) and column.marks in (quality.Marks.QUALITY, quality.Marks.STATUS):
            scan.notes.append(f"in column {name!r}, {min(codes)} was taken to mean good, since most rows have it")
        return np.array([text in good for text in scan.marks.texts()], np.bool_)


def _scheme(scan: Scan, column: QualityColumn) -> tuple[quality.Marks, str]:
    """A wide table's columns of one kind share their codes, so that a tag that is bad throughout is seen to be."""
    return column.marks, column.name if scan.layout.tag_columns else ""
