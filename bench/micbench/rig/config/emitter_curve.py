"""The emitter's response curve, from a CSV file or from the text that Room EQ Wizard (REW) exports."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from micbench.errors import InputError
from micbench.rig.config.bench_file import SENSITIVITY_RANGE_DB_SPL
from micbench.rig.config.bench_reader import read_text
from micbench.signals.units import parse_quantity

FREQUENCY_COLUMNS = {"frequency_hz": "Hz", "frequency_khz": "kHz", "freq_hz": "Hz", "freq_khz": "kHz"}
ABSOLUTE_COLUMN = "sensitivity_db_spl"
# REW's SPL is at a distance and a drive that its file does not give, so it counts as relative.
LEVEL_COLUMNS = (ABSOLUTE_COLUMN, "response_db", "spl_db")
LOWEST_HZ, HIGHEST_HZ = 1_000, 1e6
MAX_FILE_BYTES = 10_000_000
MAX_POINTS, MERGED_HZ = 2_000, 25  # An unsmoothed export has a row for every fraction of a hertz.
_COMMENT = re.compile(r"\*|#(?!N/A|[A-Z/0]+[!?])")  # But no spreadsheet's error, such as #DIV/0!


@dataclass(frozen=True)
class EmitterCurve:
    """The emitter's level against frequency. It has no points if the bench file names no curve."""

    points: tuple[tuple[float, float], ...] = ()  # Hz, dB
    is_absolute: bool = False  # dB SPL at 1 m for 1 Vrms, as the `emitter` experiment measures.


@dataclass(frozen=True)
class _Header:
    line_number: int
    delimiter: str
    names: list[str]
    frequency: str
    level: str


def read_emitter_curve(path: Path | None) -> EmitterCurve:
    if path is None:
        return EmitterCurve()
    lines = read_text(path, MAX_FILE_BYTES).splitlines()
    try:
        header = _find_header(lines)
        points = _points(lines, header)
        if len(points) < 2 or max(points) < 16_000:
            raise InputError(
                "it needs two rows or more, reaching above 16 kHz; "
                "is its frequency unit right, and has it no thousands separators?"
            )
        if header.level == ABSOLUTE_COLUMN:
            _check_sensitivity(max(points.values()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return EmitterCurve(tuple(sorted(_thinned(points).items())), header.level == ABSOLUTE_COLUMN)


def _find_header(lines: list[str]) -> _Header:
    for line_number, line in enumerate(lines, 1):
        # "Frequency (Hz)" is one name, even where spaces separate the columns.
        tight = re.sub(r" +(?=[(\[])", "", line).lstrip("*# ")
        for delimiter in ",;\t " if "freq" in line.lower() else "":
            cells = tight.split() if delimiter == " " else tight.split(delimiter)
            names = [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]
            frequency = next((name for name in FREQUENCY_COLUMNS if name in names), None)
            level = next((name for name in LEVEL_COLUMNS if name in names), None)
            if frequency and level:
                return _Header(line_number, delimiter, names, frequency, level)
    raise InputError(
        f"it needs the columns frequency_hz and {ABSOLUTE_COLUMN} or response_db, "
        "or REW's Freq(Hz) and SPL(dB)"
    )


def _rows(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row under the header that is neither empty nor a comment, with its line's number."""
    body = ["" if _COMMENT.match(line.strip(' "')) else line for line in lines[header.line_number :]]
    if header.delimiter == " ":
        body = [" ".join(line.split()) for line in body]
    reader = csv.reader(map(str.rstrip, body), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line_number = header.line_number + 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line_number, row
            line_number = header.line_number + reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {line_number}: a quote is not closed at the end of its cell") from None


def _points(lines: list[str], header: _Header) -> dict[float, float]:
    rows = []
    for line_number, row in _rows(lines, header):
        try:
            rows.append((line_number, *_point(row, header)))
        except InputError as error:
            raise InputError(f"line {line_number}: {error}") from None
    frequencies_hz = [frequency_hz for _, frequency_hz, _ in rows]
    is_ordered = sorted(frequencies_hz) in (frequencies_hz, frequencies_hz[::-1])
    points: dict[float, float] = {}
    for line_number, frequency_hz, level_db in rows:
        place = f"line {line_number}: {frequency_hz:g} Hz"
        # A full-range measurement has low rows at one end. Among the others, "27.000" is a mistyped 27 kHz.
        if frequency_hz > HIGHEST_HZ or (frequency_hz < LOWEST_HZ and not is_ordered):
            raise InputError(f"{place} is out of place; is its frequency unit right?")
        if frequency_hz >= LOWEST_HZ and not math.isclose(
            points.setdefault(frequency_hz, level_db), level_db
        ):
            raise InputError(f"{place} has two different levels")
    return points


def _point(row: list[str], header: _Header) -> tuple[float, float]:
    cells = {name: cell.strip().replace(",", ".") for name, cell in zip(header.names, row, strict=False)}
    if cells.get("completeness") == "partial":  # Its peak may be missing, and exposure rests on that.
        raise InputError("its run was interrupted. Finish it with `micbench resume`")
    if any(cell.strip() for cell in row[len(header.names) :]):
        raise InputError("it has more cells than the header; write decimals with a point")
    frequency = cells.get(header.frequency, "")
    if frequency and not frequency[-1].isalpha():  # A unit in the cell overrules the column's.
        frequency += f" {FREQUENCY_COLUMNS[header.frequency]}"
    return parse_quantity(frequency, "frequency"), parse_quantity(cells.get(header.level, ""), "level")


def _check_sensitivity(peak_db_spl: float) -> None:
    """The exposure check rests on this peak, so relative values must not pass for it."""
    low, high = SENSITIVITY_RANGE_DB_SPL
    if not low <= peak_db_spl <= high:
        raise InputError(
            f"its {ABSOLUTE_COLUMN} peaks at {peak_db_spl:g}, outside {low} to {high} dB SPL. "
            "If the values are relative, name the column response_db"
        )


def _thinned(points: dict[float, float]) -> dict[float, float]:
    if len(points) <= MAX_POINTS:
        return points
    groups = defaultdict(list)
    for frequency_hz, level_db in points.items():
        groups[float(round(frequency_hz / MERGED_HZ) * MERGED_HZ)].append(level_db)
    return {frequency_hz: fmean(levels_db) for frequency_hz, levels_db in groups.items()}
