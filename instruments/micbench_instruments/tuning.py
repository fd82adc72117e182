"""From a carrier, a probe and a drive to the numbers that a generator is sent, within its limits."""

import math
from typing import NamedTuple

from .errors import SettingError, require_range

SOURCE_OHM = 50
MAX_LOAD_OHM = 10_000
MAX_FREQUENCY_HZ = 30e6
MIN_OPEN_CIRCUIT_VPP, MAX_OPEN_CIRCUIT_VPP = 0.002, 20.0
MIN_DRIVE_VPP = 0.001  # Into 50 ohm.


class Headers(NamedTuple):
    """How a maker names the settings that change within a take. `#` stands for the channel's number."""

    output: str
    carrier: str
    probe: str
    amplitude: str
    depth: str


class Tuner:
    """For one generator and the load that it drives. A drive is the real Vpp across that load."""

    def __init__(self, headers: Headers, max_vpp: float, load_ohm: float, min_load_ohm: int) -> None:
        require_range("max_vpp", max_vpp, MIN_DRIVE_VPP, math.inf)
        require_range("load_ohm", load_ohm, 1, math.inf)
        self._headers, self._max_vpp = headers, max_vpp
        divider = 1 + SOURCE_OHM / load_ohm
        self.min_vpp, self.top_vpp = MIN_OPEN_CIRCUIT_VPP / divider, MAX_OPEN_CIRCUIT_VPP / divider
        # The load setting only rescales the instrument's numbers, so a load beyond its range is scaled here.
        self.load_setting_ohm = round(min(max(load_ohm, min_load_ohm), MAX_LOAD_OHM))
        self.setting_per_volt = divider / (1 + SOURCE_OHM / self.load_setting_ohm)

    def settings(
        self, carrier_hz: float, probe_hz: float | None, drive_vpp: float | None, depth: float | None
    ) -> dict[str, float]:
        """The settings for those values that are given."""
        require_range("carrier_hz", carrier_hz, 1e-6, MAX_FREQUENCY_HZ)
        tuning = {self._headers.carrier: carrier_hz}
        if probe_hz is not None:
            require_range("probe_hz", probe_hz, 1e-6, MAX_FREQUENCY_HZ)
            tuning[self._headers.probe] = probe_hz
        if drive_vpp is not None:
            tuning[self._headers.amplitude] = self.amplitude(drive_vpp)
        if depth is not None:
            require_range("depth", depth, 0, 1)
            tuning[self._headers.depth] = round(100 * depth, 2)
        return tuning

    def amplitude(self, drive_vpp: float) -> float:
        if drive_vpp > self._max_vpp:
            raise SettingError(f"a drive of {drive_vpp:g} Vpp is above max_vpp, {self._max_vpp:g} Vpp")
        require_range("drive_vpp", drive_vpp, self.min_vpp, self._max_vpp)
        return drive_vpp * self.setting_per_volt
