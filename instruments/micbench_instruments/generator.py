"""What the drivers of all waveform generators share. A driver adds its maker's commands.

Every set-up is read back, and after any failure the output goes off.
"""

import contextlib
import math
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import ClassVar

from numpy.typing import ArrayLike

from . import scpi
from .base import REAL_CLOCK, Clock, Instrument
from .errors import InstrumentError, OutputOffError, SettingError, require_range
from .scpi import Settings
from .tuning import Headers, Tuner
from .visa_link import VisaLink

LIMIT_HEADROOM = 1.005  # So that rounding cannot put a drive of max_vpp over the generator's own limit.
ARMED_S = 3.0
TRIAL_CARRIER_HZ, TRIAL_PROBE_HZ = 25_000, 1_000
TRIAL_STEPS = 5


class Generator(Instrument):
    """One channel. A drive is the real Vpp across `load_ohm`, at the envelope's peak for 100 % AM."""

    family: ClassVar[str]
    model_pattern: ClassVar[str]  # For the second field of its identity.
    headers: ClassVar[Headers]
    idle: ClassVar[Settings] = {}  # Sent before each set-up, once the output is off.
    min_load_ohm: ClassVar[int] = 1
    reports_clamping: ClassVar[bool] = False  # Otherwise each step is read back.
    modulation_in_v: ClassVar[float] = 5.0  # The peak voltage at Modulation In that gives the depth set.
    max_external_depth: ClassVar[float] = 1.2

    has_arb = False
    pace_s: float  # How long a `step` of carrier and probe takes, measured on opening.
    switch_on_s: float  # How long `output_on` takes when armed: an estimate, and then the latest time.
    own_limit_vpp: float | None  # The drive that the generator itself refuses to exceed, if it can.
    earlier_errors: Sequence[str] = ()  # What its error queue held when it was opened.

    def __init__(
        self,
        resource: str,
        *,
        max_vpp: float,
        load_ohm: float = 50,
        channel: int = 1,
        visa_library: str | None = None,
        timeout_s: float = 2,
        clock: Clock = REAL_CLOCK,
    ) -> None:
        self._tuner = Tuner(self.headers, max_vpp, load_ohm, self.min_load_ohm)
        if channel not in (1, 2):
            raise SettingError(f"channel is {channel!r}, but must be 1 or 2")
        self.max_vpp, self.min_vpp = max_vpp, self._tuner.min_vpp
        self._channel, self._clock = int(channel), clock
        self._link = VisaLink(resource, visa_library, timeout_s)
        self._baseline: Settings | None = None  # What `_take_over` set. None when it must run again.
        self._expected: Settings = {}  # What must read back before the output may go on.
        self._armed_s = -math.inf
        self._should_be_on = self._may_be_on = False
        self.identity = ""
        try:
            self.reconnect()
            self._measure_pace()
        except BaseException:
            self._link.close()
            raise

    @classmethod
    def switch_off(
        cls, resource: str, *, channel: int = 1, visa_library: str | None = None, timeout_s: float = 2
    ) -> None:
        """Connect, switch the output off and confirm it. Nothing else is changed."""
        with contextlib.closing(VisaLink(resource, visa_library, timeout_s)) as link:
            link.connect()
            cls._confirm_off(link, channel)

    def set_internal_am(
        self, carrier_hz: float, drive_vpp: float, probe_hz: float, depth: float = 1.0
    ) -> None:
        """Put a probe tone on the carrier. Like every set-up, this leaves the output off."""
        self._set_up(self._internal_am(self._tuner.settings(carrier_hz, probe_hz, drive_vpp, depth)))

    def set_external_am(
        self, carrier_hz: float, drive_vpp: float, depth: float = 1.0, suppressed_carrier: bool = False
    ) -> None:
        """Modulate from Modulation In, where `modulation_in_v` gives `depth`. Above 1 suits a weak source."""
        require_range("depth", depth := round(depth, 4), 0, self.max_external_depth)
        tuning = self._tuner.settings(carrier_hz, None, drive_vpp, None)
        # The generator reckons with a full-scale input, though the source is too weak to give one.
        swing = max(depth if suppressed_carrier else (1 + depth) / 2, 1)
        if swing > 1 and drive_vpp > (most_vpp := self._tuner.top_vpp / swing):
            raise SettingError(
                f"at a depth setting of {depth:.0%}, the generator can drive {most_vpp:.3g} Vpp "
                f"and not {drive_vpp:g}. Lower the drive, and raise the amplifier's gain"
            )
        self._set_up(self._external_am(tuning, depth, suppressed_carrier), drive_vpp * swing)

    def step(
        self, carrier_hz: float, probe_hz: float, drive_vpp: float | None = None, depth: float | None = None
    ) -> None:
        """Retune an internal AM set-up, leaving the output as it is. Only what has changed is sent."""
        with self._off_on_failure():
            tuning = self._tuner.settings(carrier_hz, probe_hz, drive_vpp, depth)
            changes = {
                header: value for header, value in tuning.items() if self._expected.get(header) != value
            }
            # A falling level goes first, so that no carrier sounds louder than was asked.
            levels = [header for header in (self.headers.amplitude, self.headers.depth) if header in changes]
            falling = {key: tuning[key] for key in levels if tuning[key] < float(self._expected.get(key, 0))}
            self._apply(falling | changes, {} if self.reports_clamping else changes)
            self._expected = {**self._expected, **changes}

    def load_waveform(self, samples: ArrayLike, rate_hz: float, drive_vpp: float) -> None:
        """Upload samples in -1..1, to be played once per `trigger()`. Full scale is `drive_vpp`."""
        raise SettingError(f"a {self.model} has no arbitrary waveforms here. Use Modulation In instead")

    def trigger(self) -> None:
        """Play the loaded waveform once."""
        raise SettingError(f"a {self.model} has no arbitrary waveform to trigger")

    def arm(self) -> None:
        """Read the set-up back now, so that an `output_on` within 3 s has only the relay to switch."""
        with self._off_on_failure():
            self._apply({}, self._expected)
            self._armed_s = self._clock.monotonic()

    def output_on(self) -> None:
        """Switch on, unless the generator's settings have changed since they were made."""
        if self._clock.monotonic() > self._armed_s + ARMED_S:
            self.arm()
        with self._off_on_failure():
            self._may_be_on, self._armed_s = True, -math.inf
            began_s = self._clock.monotonic()
            if not self._apply({self.headers.output: True}):
                raise InstrumentError(
                    "the generator's output did not go on. Look for an overload on its screen"
                )
            self.switch_on_s = self._clock.monotonic() - began_s
            self._should_be_on = True

    def output_off(self) -> None:
        """Returns only once the generator has said that it is off."""
        self._should_be_on = False
        if self._link.in_step:
            with contextlib.suppress(InstrumentError):
                self._confirm_off(self._link, self._channel)
                self._may_be_on = False
                return
        self.reconnect()

    def is_output_on(self) -> bool:
        """Raises if the generator reports a fault, such as an overload that switched it off."""
        with self._off_on_failure():
            return scpi.is_on(*self._numbered_exchange({}, [self.headers.output]))

    def reconnect(self) -> None:
        """Open a new connection, check that it is the same generator, and switch its output off."""
        self._baseline, self._armed_s = None, -math.inf  # It may have been power-cycled.
        try:
            self._link.connect()
            identity = self._link.query("*IDN?")
            model = re.match(rf"[^,]*,\s*({self.model_pattern})\s*,", identity)
            if not model or self.identity not in ("", identity):
                wanted = self.identity or f"a {self.family} generator"
                raise SettingError(f"{self._link.resource} is {identity[:100]!r}, not {wanted}")
            self.identity, self.model = identity, model[1]
            if self._channel > self._channel_count():
                raise SettingError(f"a {self.model} has no channel 2")
            self._confirm_off(self._link, self._channel)
            self._may_be_on = False
        except BaseException:
            self._link.close()
            raise

    def close(self) -> None:
        """Switches the output off, and raises if it may still be on."""
        try:
            if self._may_be_on or self._link.in_step:
                self.output_off()
        except InstrumentError:
            if self._may_be_on:
                raise
        finally:
            self._link.close()

    @staticmethod
    @abstractmethod
    def _switch_off(link: VisaLink, channel: int) -> str:
        """Switch the output off, and return the generator's word for its state."""

    @abstractmethod
    def _exchange(self, changes: Settings, asked: Sequence[str]) -> list[str]:
        """Make the changes in order, wait until they sound, and return the settings asked for."""

    @abstractmethod
    def _take_over(self) -> Settings:
        """Undo whatever the last user left on, and return the settings that must hold from now on."""

    @abstractmethod
    def _limit(self, amplitude: float | None) -> tuple[Settings, float | None]:
        """The settings that limit the amplitude, or lift the limit for None, and the limit that they give."""

    @abstractmethod
    def _internal_am(self, tuning: Settings) -> Settings: ...

    @abstractmethod
    def _external_am(self, tuning: Settings, depth: float, suppressed_carrier: bool) -> Settings: ...

    def _channel_count(self) -> int:
        return 2

    @classmethod
    def _confirm_off(cls, link: VisaLink, channel: int) -> None:
        if scpi.is_on(cls._switch_off(link, channel)):
            raise InstrumentError(f"the output of {link.resource} did not go off. Switch it off by hand")

    def _measure_pace(self) -> None:
        self.set_internal_am(
            TRIAL_CARRIER_HZ, min(self.min_vpp * LIMIT_HEADROOM, self.max_vpp), TRIAL_PROBE_HZ
        )
        times_s = []
        for number in range(1, TRIAL_STEPS + 1):
            began_s = self._clock.monotonic()
            self.step(TRIAL_CARRIER_HZ + number, TRIAL_PROBE_HZ + number)
            times_s.append(self._clock.monotonic() - began_s)
        self.pace_s = self.switch_on_s = median(times_s)

    def _set_up(self, settings: Settings, swing_vpp: float = 0.0) -> None:
        with self._off_on_failure():
            standing = self._begin_set_up(swing_vpp)
            self._finish_set_up(standing, settings)

    def _begin_set_up(self, swing_vpp: float = 0.0) -> Settings:
        """Go idle under the voltage limit. Returns the settings that every set-up has."""
        self._should_be_on, self._armed_s = False, -math.inf
        if not self._link.in_step:
            self.reconnect()
        # The output goes off first, because switching AM off doubles the carrier.
        if self._baseline is None:
            self.output_off()
            self._baseline = self._take_over()
        limit_vpp = max(self.max_vpp, swing_vpp) * LIMIT_HEADROOM
        limit, amplitude = self._limit(
            limit_vpp * self._tuner.setting_per_volt if limit_vpp < self._tuner.top_vpp else None
        )
        self.own_limit_vpp = amplitude and amplitude / self._tuner.setting_per_volt
        self._apply({self.headers.output: False, **self.idle, **limit})
        return {**self._baseline, **limit}

    def _finish_set_up(self, standing: Settings, settings: Settings) -> None:
        self._expected = {**standing, **settings}
        self._apply(settings)
        self._apply({}, self._expected)

    def _apply(self, changes: Settings, read_back: Settings | None = None) -> bool:
        """Make the changes and check the settings of `read_back`. Returns whether the output is on."""
        read_back = read_back or {}
        *answers, output = self._numbered_exchange(changes, [*read_back, self.headers.output])
        # An output that went off unnoticed would pass for a phone that does not demodulate.
        if self._should_be_on and not scpi.is_on(output):
            raise OutputOffError("the generator's output went off unasked")
        scpi.confirm(self._numbered_settings(read_back), answers)
        return scpi.is_on(output)

    def _numbered_exchange(self, changes: Settings, asked: Sequence[str]) -> list[str]:
        if not self._link.in_step:
            was_on, self._should_be_on = self._should_be_on, False
            self.reconnect()
            if was_on:
                raise InstrumentError("the link to the generator was lost while its output was on")
        return self._exchange(self._numbered_settings(changes), [self._numbered(header) for header in asked])

    def _numbered(self, header: str) -> str:
        return header.replace("#", str(self._channel))

    def _numbered_settings(self, settings: Settings) -> Mapping[str, float | str]:
        return {self._numbered(header): value for header, value in settings.items()}

    @contextlib.contextmanager
    def _off_on_failure(self) -> Iterator[None]:
        try:
            yield
        except InstrumentError as error:
            self._baseline, self._armed_s = None, -math.inf
            with contextlib.suppress(InstrumentError):
                self.output_off()
            if self._may_be_on:
                error.args = (f"{error}. Its output may still be on: switch it off by hand",)
            raise
