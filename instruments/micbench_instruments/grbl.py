"""A linear rail and a turntable, each on the X axis of a GRBL 1.1 controller."""

import contextlib

from .base import REAL_CLOCK, Clock, Instrument, Operator, Rail
from .errors import InstrumentError, SettingError, require_range
from .grbl_axis import GrblAxis

ZERO_BY_HAND = "Turn the turntable by hand until the phones' microphones face the emitter, then press Enter."


class Grbl(Rail):
    """A rail. `zero_m` is the distance at home; `direction` is -1 if home is the near end, or else 1."""

    def __init__(
        self,
        port: str,
        *,
        zero_m: float,
        direction: int = -1,
        feed_m_per_s: float = 0.05,
        clock: Clock = REAL_CLOCK,
    ) -> None:
        require_range("feed_m_per_s", feed_m_per_s, 1e-4, 100)
        self._zero_m, self._m_per_mm = zero_m, -_sign(direction) / 1000
        self._axis = GrblAxis("the rail", port, 1000 * feed_m_per_s, clock)
        self.identity = self._axis.identity

    def move(self, distance_m: float) -> float:
        """The last millimetres of travel are kept clear for a limit switch, so it stops short of them."""
        axis, from_home_mm = self._axis, (distance_m - self._zero_m) / self._m_per_mm
        if not -1e-6 <= from_home_mm <= axis.travel_mm + 1e-6:
            near, far = sorted((self._zero_m, self._zero_m + self._m_per_mm * axis.travel_mm))
            raise SettingError(f"the rail reaches from {near:g} to {far:g} m, and not {distance_m:g} m")
        if not axis.knows_home:
            axis.find_home()
        return round(self._zero_m + self._m_per_mm * axis.move(min(from_home_mm, axis.span_mm)), 6)

    def close(self) -> None:
        self._axis.close()


class GrblTurntable(Instrument):
    """A turntable whose controller has $100 set to steps per degree. At 0° the microphones face the emitter.

    With a home switch, `zero_deg` is the angle at home, and `direction` is 1 if the angle grows away from it.
    With none, `operator` is asked to set 0° by hand.
    """

    needs_operator = False

    def __init__(
        self,
        port: str,
        operator: Operator,
        *,
        zero_deg: float = 0.0,
        direction: int = 1,
        feed_deg_per_s: float = 20.0,
        clock: Clock = REAL_CLOCK,
    ) -> None:
        require_range("feed_deg_per_s", feed_deg_per_s, 0.1, 3600)
        self._operator, self._zero_deg, self._direction = operator, zero_deg, _sign(direction)
        self._axis = GrblAxis("the turntable", port, feed_deg_per_s, clock)
        self.identity = self._axis.identity

    def move(self, angle_deg: float) -> float:
        """Turn to an angle from -360° to 360°, and return the angle at which it really stands."""
        require_range("angle_deg", angle_deg, -360, 360)
        axis = self._axis
        from_home_deg = self._direction * angle_deg
        if axis.can_home:
            from_home_deg = round(self._direction * (angle_deg - self._zero_deg), 3) % 360
            if from_home_deg > axis.span_mm:
                end_deg = self._zero_deg + self._direction * axis.span_mm
                raise SettingError(
                    f"the turntable turns from {self._zero_deg:g}° to {end_deg:g}°, and not to {angle_deg:g}°"
                )
        if not axis.knows_home:
            if not axis.can_home:
                self._operator.ask(ZERO_BY_HAND, "set_axis", axis="angle_deg", value=0)
            axis.find_home(by_switch=axis.can_home)
        return round(angle_deg + self._direction * (axis.move(from_home_deg) - from_home_deg), 3)

    def close(self) -> None:
        """With no home switch it first turns back to 0°, to spare the next user."""
        with contextlib.closing(self._axis), contextlib.suppress(InstrumentError):
            if self._axis.knows_home and not self._axis.can_home:
                self._axis.move(0)


def _sign(direction: int) -> int:
    if direction not in (-1, 1):
        raise SettingError(f"direction is {direction!r}, but must be 1 or -1")
    return direction
