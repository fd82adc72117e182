"""A GRBL turntable, which turns the phones, in the bench file."""

import contextlib
from typing import Literal

from pydantic import Field

from micbench.rig.drivers.devices import Axis
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import AxisSettings, Finding
from micbench_instruments import GrblTurntable


class GrblTurntableSettings(AxisSettings):
    """A turntable with a GRBL 1.1 controller, as the axis `angle_deg`."""

    port: str = Field(min_length=1, description='its serial port, such as "COM5" or "/dev/ttyUSB2"')
    zero_deg: float = Field(default=0.0, ge=-360, le=360)
    direction: Literal[-1, 1] = 1
    feed_deg_per_s: float = Field(default=20.0, ge=0.1, le=360)

    def open(self, parts: OpenParts) -> Axis:
        """It turns to 0° at once: a take that names no angle is meant to face the emitter."""
        with contextlib.ExitStack() as on_failure:
            keys = self.model_dump(include={"zero_deg", "direction", "feed_deg_per_s"})
            turntable = on_failure.enter_context(
                GrblTurntable(self.port, parts.operator, clock=parts.clock, **keys)
            )
            turntable.move(0)
            on_failure.pop_all()
        return turntable

    def check(self, parts: OpenParts, value: float = 0.0) -> Finding:
        with contextlib.closing(self.open(parts)) as turntable:
            return Finding(f"turned to {turntable.move(value):g}°", turntable.identity)
