"""The emitter's response curve, from a CSV file."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

from micbench.errors import InputError
from micbench.rig.config.bench_reader import read_text
from micbench.signals.units import parse_quantity

FREQUENCY_COLUMNS = {"frequency_hz": 1, "frequency_khz": 1e3}
LEVEL_COLUMNS = ("sensitivity_db_spl", "response_db")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # But no spreadsheet's error, such as #DIV/0!


@dataclass(frozen=True)
class EmitterCurve:
    points: tuple[tuple[float, float], ...] = ()  # Hz, dB
    is_absolute: bool = False  # dB SPL at 1 m for 1 Vrms, as the `emitter` experiment measures.


def _column_name(cell: str) -> str:
    return re.sub(r"\W+", "_", cell.lower()).strip("_")


def read_emitter_curve(path: Path | None) -> EmitterCurve:
    if path is None:
        return EmitterCurve()
    lines = read_text(path).splitlines()
    start = next(
        (at for at, line in enumerate(lines) if re.search("frequency.*hz.*db|db.*frequency", line, re.I)), 0
    )
    delimiter = max(",;\t", key="".join(lines[start : start + 1]).count)
    header, *rows = list(csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)) or [[]]
    names = [_column_name(cell) for cell in header]
    frequency = next((name for name in FREQUENCY_COLUMNS if name in names), None)
    level = next((name for name in LEVEL_COLUMNS if name in names), None)
    if not frequency or not level:
        raise InputError(f"{path} needs the columns frequency_hz and {' or '.join(LEVEL_COLUMNS)}")

    points: dict[float, float] = {}
    for line_number, row in enumerate(rows, start + 2):
        if not "".join(row).strip() or _COMMENT.match(row[0]):
            continue
        cells = {name: cell.replace(",", ".") for name, cell in zip(names, row, strict=False)}
        try:
            if cells.get("completeness") == "partial":  # Its peak may be missing, and exposure rests on that.
                raise InputError("its run was interrupted. Finish it with `micbench resume`")
            if any(cell.strip() for cell in row[len(names) :]):
                raise InputError("it has more cells than the header; write decimals with a point")
            frequency_hz = (
                parse_quantity(cells.get(frequency, ""), "frequency") * FREQUENCY_COLUMNS[frequency]
            )
            level_db = parse_quantity(cells.get(level, ""), "level")
            if not 1_000 <= frequency_hz <= 1e6:
                raise InputError(
                    f"{frequency_hz:g} Hz is outside 1 kHz to 1 MHz; is its frequency unit right?"
                )
            if not math.isclose(points.setdefault(frequency_hz, level_db), level_db):
                raise InputError(f"{frequency_hz:g} Hz has two different levels")
        except InputError as error:
            raise InputError(f"{path}, line {line_number}: {error}") from None
    if len(points) < 2 or max(points) < 16_000:
        raise InputError(f"{path} needs two rows or more, reaching above 16 kHz")
    return EmitterCurve(tuple(sorted(points.items())), level == "sensitivity_db_spl")
