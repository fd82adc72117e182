"""Quantities as people type them: 27.2kHz, 27200, 30 cm, 500mVpp."""

import math
import re
from functools import partial
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from micbench.errors import InputError

VPP_PER_VRMS = 2 * math.sqrt(2)  # Of a sine.
# The first unit of each kind is the one that a bare number has.
UNITS: dict[str, dict[str, float]] = {
    "frequency": {"Hz": 1, "kHz": 1e3, "k": 1e3},
    "length": {"m": 1, "cm": 0.01, "mm": 0.001},
    "drive": {"Vpp": 1, "mVpp": 0.001, "Vrms": VPP_PER_VRMS, "mVrms": VPP_PER_VRMS / 1e3},
    "time": {"s": 1, "ms": 0.001, "min": 60},
    "level": {"dB": 1, "dB SPL": 1, "dBA": 1, "dBFS": 1},
    "angle": {"deg": 1, "°": 1, "degrees": 1},
    "impedance": {"ohm": 1, "kohm": 1e3, "k": 1e3, "Mohm": 1e6, "Ω": 1, "kΩ": 1e3, "MΩ": 1e6},
    "number": {"": 1},
}
CARRIER_RANGE_HZ = (16_000, 80_000)
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)([^\d,.]*)")


class Unit(NamedTuple):
    """Marks an `Annotated` quantity with its kind in `UNITS`, for its help and its ranges."""

    kind: str

    @property
    def symbol(self) -> str:
        """The unit of a bare number."""
        return next(iter(UNITS[self.kind]))


def parse_quantity(value: object, kind: str) -> float:
    """A number with any unit of that kind, in the kind's first unit."""
    units, a_kind = UNITS[kind], f"an {kind}" if kind[0] in "ai" else f"a {kind}"
    text = str(value).replace("−", "-")
    match = _QUANTITY.fullmatch(text)
    if not match:
        hint = "; write decimals with a point, and no thousands separator" if "," in text else ""
        raise InputError(f"{value!r} is not {a_kind}{hint}")
    number, unit = match.groups()
    scale = {"": 1, **{_spelling(name): scale for name, scale in units.items()}}.get(_spelling(unit))
    if scale is None:
        raise InputError(f"{value!r} is not {a_kind}: use {', '.join(units) or 'no unit'}")
    quantity = float(f"{float(number) * scale:.15g}")  # So that 27.2 kHz is exactly 27200.
    if not math.isfinite(quantity):
        raise InputError(f"{value!r} is too large")
    return quantity


def _spelling(unit: str) -> str:
    """The same for "dB SPL", "dB(SPL)" and "dbspl", or for "Vpp" and "Vp-p"."""
    return re.sub(r"[\s()]|(?<=p)-(?=p)", "", unit.casefold())


def check_carrier(carrier_hz: float) -> float:
    low_hz, high_hz = CARRIER_RANGE_HZ
    if not low_hz <= carrier_hz <= high_hz:
        hint = f"; did you mean {carrier_hz:g}kHz?" if low_hz <= carrier_hz * 1e3 <= high_hz else ""
        raise InputError(
            f"a carrier of {carrier_hz:g} Hz is outside {low_hz / 1e3:g}-{high_hz / 1e3:g} kHz{hint}"
        )
    return carrier_hz


def _in(kind: str) -> BeforeValidator:
    return BeforeValidator(partial(parse_quantity, kind=kind))


MAX_DISTANCE_M = 20.0


def _check_distance(distance_m: float) -> float:
    if abs(distance_m) > MAX_DISTANCE_M:
        raise InputError(
            f"{distance_m:g} m is over the limit of {MAX_DISTANCE_M:g} m; did you mean {distance_m:g}cm?"
        )
    return distance_m


_ABOVE_ZERO = Field(gt=0)
Hz = Annotated[float, _ABOVE_ZERO, _in("frequency"), Unit("frequency")]
"""A frequency above zero: 27200, or "27.2kHz"."""
CarrierHz = Annotated[float, _in("frequency"), AfterValidator(check_carrier), Unit("frequency")]
"""A carrier frequency, from 16 to 80 kHz."""
SignedMetres = Annotated[float, _in("length"), AfterValidator(_check_distance), Unit("length")]
"""A length that may be negative, such as an offset."""
Metres = Annotated[float, _ABOVE_ZERO, _in("length"), AfterValidator(_check_distance), Unit("length")]
"""A distance above zero, up to 20 m: 0.3, or "30cm"."""
Vpp = Annotated[float, _ABOVE_ZERO, _in("drive"), Unit("drive")]
"""A drive in volts from peak to peak: 0.5, "500mVpp", or "0.7Vrms" for a sine of that RMS."""
Seconds = Annotated[float, _ABOVE_ZERO, _in("time"), Unit("time")]
"""A time above zero: 0.028, or "28ms"."""
Decibels = Annotated[float, _in("level"), Unit("level")]
"""A level, or a difference of levels: 4.4, "4.4dB" or "77 dB SPL"."""
Degrees = Annotated[float, Field(ge=-360, le=360), _in("angle"), Unit("angle")]
"""An angle from -360 to 360: 30, or "30deg"."""
Ohms = Annotated[float, _ABOVE_ZERO, _in("impedance"), Unit("impedance")]
"""An impedance: 50, or "10k"."""
