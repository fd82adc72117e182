"""A person and a GRBL motor rail, which move the emitter, in the bench file."""

import contextlib
from typing import Literal

from pydantic import Field

from micbench.rig.drivers.devices import Axis
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import Finding, RailSettings
from micbench.signals.units import SignedMetres
from micbench_instruments import Grbl, OperatorRail


class OperatorRailSettings(RailSettings):
    """A person moves the emitter, and reads a rangefinder."""

    needs_operator = True

    def open(self, parts: OpenParts) -> Axis:
        return OperatorRail(parts.operator)


class GrblRailSettings(RailSettings):
    """A motor rail with a GRBL 1.1 controller."""

    port: str = Field(min_length=1, description='its serial port, such as "COM4" or "/dev/ttyUSB1"')
    zero_m: SignedMetres = Field(description="the distance to the phones at the rail's home")
    direction: Literal[-1, 1] = -1
    feed_m_per_s: float = Field(default=0.05, gt=0, le=5)

    def open(self, parts: OpenParts) -> Axis:
        return Grbl(
            self.port,
            zero_m=self.zero_m,
            direction=self.direction,
            feed_m_per_s=self.feed_m_per_s,
            clock=parts.clock,
        )

    def check(self, parts: OpenParts, value: float = 0.0) -> Finding:
        with contextlib.closing(self.open(parts)) as rail:
            return Finding(f"homed, and moved to {rail.move(value):.2f} m", rail.identity)
