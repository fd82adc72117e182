"""Measurement microphones' calibration files, as miniDSP and Dayton Audio ship them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .errors import SettingError

MAX_FILE_BYTES = 2**22
AUDIBLE_TOP_HZ = 20_000
REFERENCE_HZ = 1000
MAX_RESPONSE_DB = 60
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
_DATE = re.compile(r"\d+([-/.])\d+\1\d{2}")
# A semicolon also separates columns, so within a line it starts a comment only before words.
_COMMENT = re.compile(r"[*#]|^\s*;|\s;(?=\s*[^\W\d])|; (?=[^\W\d])")


@dataclass(frozen=True, eq=False)
class Calibration:
    """The header's sensitivity is not used: what it means depends on the maker and on the input's gain."""

    frequencies_hz: np.ndarray
    responses_db: np.ndarray
    serial: str = ""

    def response_db(self, frequency_hz: ArrayLike) -> np.ndarray:
        """Relative to 1 kHz. The end rows extend over the audible band, but never into ultrasound."""
        frequency_hz, last_hz = np.asarray(frequency_hz, dtype=float), self.frequencies_hz[-1]
        if frequency_hz.max(initial=0) > max(last_hz, AUDIBLE_TOP_HZ):
            raise SettingError(
                f"the microphone's calibration ends at {last_hz:g} Hz, "
                f"and says nothing about {frequency_hz.max():.0f} Hz"
            )
        rows = np.log(self.frequencies_hz), self.responses_db
        return np.interp(np.log(np.maximum(frequency_hz, 1e-9)), *rows) - np.interp(
            np.log(REFERENCE_HZ), *rows
        )


def read_calibration(path: str | Path) -> Calibration:
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SettingError(f"it is over {MAX_FILE_BYTES >> 20} MB")
        return parse_calibration(path.read_text("utf-8-sig", errors="replace"))
    except (OSError, SettingError) as error:
        raise SettingError(f"cannot use {path} as a microphone calibration: {error}") from error


def parse_calibration(text: str) -> Calibration:
    """Header lines, then rows of Hz, dB and perhaps more columns. Comments start with *, # or ;."""
    rows: list[tuple[float, float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        fields = _fields(line)
        if not fields or not (rows or _is_like_a_row(fields)):
            continue
        if len(fields) < 2 or not all(map(_NUMBER.fullmatch, fields[:2])):
            raise SettingError(
                f"line {number}, {line.strip()[:60]!r}, is not a frequency in Hz and a response in dB. "
                "If it is a remark, start it with #"
            )
        frequency_hz, response_db = (float(field.replace(",", ".")) for field in fields[:2])
        if frequency_hz <= (rows[-1][0] if rows else 0):
            raise SettingError(f"frequencies must rise from row to row, but line {number} has {fields[0]}")
        if abs(response_db) > MAX_RESPONSE_DB:
            raise SettingError(f"line {number} has a response of {fields[1]} dB, which should be near 0")
        rows.append((frequency_hz, response_db))
    if not (rows and rows[0][0] < REFERENCE_HZ < rows[-1][0]):
        raise SettingError("it must be UTF-8 text with rows of Hz and dB, on both sides of 1000 Hz")
    serial = re.search(r"SERNO:\s*([\w-]+)", text)
    frequencies_hz, responses_db = np.array(rows).T
    return Calibration(frequencies_hz, responses_db, serial[1] if serial else "")


def _is_like_a_row(fields: list[str]) -> bool:
    """A garbled first row, such as "1O.5 -3.2", must not pass for a header and be dropped."""
    first, *others = fields
    if _NUMBER.match(first) and not re.search(r"[^\W\d]", first):
        return not _DATE.match(first)
    return bool(re.search(r"\d", first) and others and all(map(_NUMBER.fullmatch, others)))


def _fields(line: str) -> list[str]:
    """A comma is a decimal mark where something else separates the fields."""
    row = _COMMENT.split(line)[0].replace('"', "").replace("−", "-").strip().strip(",;")
    fields = [field.rstrip(",") for field in row.replace(";", " ").split()]
    return list(filter(None, row.split(",") if len(fields) == 1 and "," in row else fields))
