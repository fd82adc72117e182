"""The Keysight 33500B family of waveform generators.

Every setting is checked against the error queue and read back. After any failure the output goes off.
"""

import contextlib
import math
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from . import scpi
from .base import Instrument
from .errors import InstrumentError, SettingError, require_range
from .visa_link import VisaLink

MODELS_WITH_ARB = ("33511B", "33512B", "33521A", "33521B", "33522A", "33522B")
SOURCE_OHM = 50
MAX_LOAD_OHM = 10_000
MAX_FREQUENCY_HZ = 30e6
MIN_DRIVE_VPP = 0.001
DAC_FULL_SCALE = 32767
MIN_POINTS = 8
MAX_EXTERNAL_DEPTH = 1.2
ARB_NAME = "MICBENCH"


def switch_off(resource: str, *, channel: int = 1, visa_library: str = "@py", timeout_s: float = 2) -> None:
    """Connect, switch the output off and confirm it. Nothing else is changed."""
    with contextlib.closing(VisaLink(resource, visa_library, timeout_s)) as link:
        link.connect()
        _switch_off(link, channel)


def _switch_off(link: VisaLink, channel: int) -> None:
    if link.query(scpi.message([f"OUTP{channel:d} OFF", f"OUTP{channel:d}?"])).lstrip("+") != "0":
        raise InstrumentError(f"the output of {link.resource} did not go off. Switch it off by hand")


class Keysight33500B(Instrument):
    """One channel. A drive is the real Vpp across `load_ohm`, at the envelope's peak for 100 % AM."""

    pace_s = 0.006  # How long one `step` takes.

    def __init__(
        self,
        resource: str,
        *,
        max_vpp: float,
        load_ohm: float = 50,
        channel: int = 1,
        visa_library: str = "@py",
        timeout_s: float = 2,
    ) -> None:
        require_range("max_vpp", max_vpp, MIN_DRIVE_VPP, math.inf)
        require_range("load_ohm", load_ohm, 1, math.inf)
        if channel not in (1, 2):
            raise SettingError(f"channel is {channel!r}, but must be 1 or 2")
        self.max_vpp = max_vpp
        self._channel = int(channel)
        self._source, self._output = f"SOUR{self._channel}", f"OUTP{self._channel}"
        # The load setting only rescales the instrument's numbers, and stops at 10 kohm.
        self._load_ohm = min(round(load_ohm), MAX_LOAD_OHM) if load_ohm < math.inf else MAX_LOAD_OHM
        self._setting_per_volt = (1 + SOURCE_OHM / load_ohm) / (1 + SOURCE_OHM / self._load_ohm)
        self._link = VisaLink(resource, visa_library, timeout_s)
        self._expected: dict[str, float | str] = {}  # What must read back before the output may go on.
        self._limited = self._should_be_on = self._may_be_on = False
        self.identity = ""
        try:
            self.reconnect()
            (self.options,) = self._ask("*OPT?")
            self._set_limits()
        except BaseException:
            self._link.close()
            raise
        self.has_arb = self.model in MODELS_WITH_ARB or "ARB" in self.options

    def set_internal_am(
        self, carrier_hz: float, drive_vpp: float, probe_hz: float, depth: float = 1.0
    ) -> None:
        """Put a probe tone on the carrier. Like every set-up, this leaves the output off."""
        require_range("depth", depth, 0, 1)
        source = {"AM:SOUR": "INT", "AM:INT:FUNC": "SIN", **self._probe(probe_hz), "AM:DSSC": 0}
        self._set_am(carrier_hz, drive_vpp, depth, source)

    def set_external_am(
        self, carrier_hz: float, drive_vpp: float, depth: float = 1.0, suppressed_carrier: bool = False
    ) -> None:
        """Modulate from Modulation In, where 5 V peak gives `depth`. Above 1 is for a weaker source."""
        require_range("depth", round(depth, 4), 0, MAX_EXTERNAL_DEPTH)
        self._set_am(carrier_hz, drive_vpp, depth, {"AM:SOUR": "EXT", "AM:DSSC": suppressed_carrier})

    def step(
        self, carrier_hz: float, probe_hz: float, drive_vpp: float | None = None, depth: float | None = None
    ) -> None:
        """Send what has changed in one message, leaving the output as it is."""
        with self._off_on_failure():
            drive = {} if drive_vpp is None else self._amplitude(drive_vpp)
            am = {} if depth is None else {"AM:DEPT": round(100 * depth, 2)}
            settings = self._on_channel(self._carrier(carrier_hz) | self._probe(probe_hz) | drive | am)
            changed = {
                header: value for header, value in settings.items() if self._expected.get(header) != value
            }
            self._verify({}, *scpi.commands(changed))  # A value that it refuses shows in the error queue.
            self._expected |= changed

    def load_waveform(self, samples: ArrayLike, rate_hz: float, drive_vpp: float) -> None:
        """Upload samples in -1..1, to be played once per `trigger()`. Full scale is `drive_vpp`."""
        if not self.has_arb:
            raise SettingError(f"a {self.model} has no arbitrary waveforms. Use Modulation In instead")
        require_range("rate_hz", rate_hz, 1, 250e6)
        self._amplitude(drive_vpp)
        codes, peak = _dac_codes(samples)
        amplitude = self._amplitude(drive_vpp * peak)
        with self._off_on_failure():
            self._begin_set_up()
            self._ask(f"{self._source}:FUNC SIN", f"{self._source}:DATA:VOL:CLE", "FORM:BORD SWAP")
            free = scpi.number(*self._ask(f"{self._source}:DATA:VOL:FREE?"))
            if len(codes) > free:
                raise SettingError(
                    f"the waveform has {len(codes):,} points, but the generator holds {free:,.0f}. "
                    "Shorten it, or use Modulation In"
                )
            scpi.upload(self._link, f"{self._source}:DATA:ARB:DAC {ARB_NAME},", codes.tobytes())
            self._verify(
                self._on_channel({"FUNC:ARB:POIN": len(codes)}), f"{self._source}:FUNC:ARB {ARB_NAME}"
            )
            # Selecting a waveform may change rate, filter and amplitude, so these follow it. The default
            # filter would cut at 0.13 of the rate, and the default trigger would repeat for ever.
            shape = self._on_channel(
                {"FUNC:ARB": ARB_NAME, "FUNC": "ARB", "FUNC:ARB:SRAT": rate_hz, "FUNC:ARB:FILT": "NORM"}
            )
            burst = self._on_channel({"BURS:MODE": "TRIG", "BURS:NCYC": 1, "BURS:PHAS": 0, "BURS:STAT": 1})
            trigger = {f"TRIG{self._channel}:SOUR": "BUS"}
            self._set_up({**shape, **self._on_channel({**amplitude, "VOLT:OFFS": 0}), **trigger, **burst})

    def trigger(self) -> None:
        with self._off_on_failure():
            self._verify({self._output: 1}, "*TRG")

    def output_on(self) -> None:
        with self._off_on_failure():
            self._verify(self._expected)
            self._may_be_on = True
            self._verify({self._output: 1}, f"{self._output} 1")
            self._should_be_on = True

    def output_off(self) -> None:
        """Returns only once the generator has said that it is off."""
        self._should_be_on = False
        if self._link.in_step:
            with contextlib.suppress(InstrumentError):
                _switch_off(self._link, self._channel)
                self._may_be_on = False
                return
        self.reconnect()

    def is_output_on(self) -> bool:
        """Raises if the generator reports a fault, such as an overload that switched it off."""
        with self._off_on_failure():
            return bool(scpi.number(*self._ask(f"{self._output}?")))

    def reconnect(self) -> None:
        """Open a new connection, check that it is the same generator, and switch its output off."""
        self._limited = False  # It may have been power-cycled.
        try:
            self._link.connect()
            identity = self._link.query("*CLS;*IDN?")
            model = re.match(r"[^,]*,\s*(335\d\d[AB])\s*,", identity)
            if not model or self.identity not in ("", identity):
                wanted = self.identity or "a 33500B generator"
                raise SettingError(f"{self._link.resource} is {identity[:100]!r}, not {wanted}")
            self.identity, self.model = identity, model[1]
            if self._channel == 2 and self.model[2:5] in ("509", "511", "519", "521"):
                raise SettingError(f"a {self.model} has no channel 2")
            _switch_off(self._link, self._channel)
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

    def _set_limits(self) -> None:
        self._apply(self._idle() | self._on_channel({"VOLT:LIM:STAT": 0}))  # Limits lock the load.
        scale = {f"{self._output}:LOAD": self._load_ohm, **self._on_channel({"VOLT:UNIT": "VPP"})}
        self._apply({**scale, f"{self._output}:POL": "NORM", f"{self._source}:FUNC": "SIN"})
        volt = f"{self._source}:VOLT"
        (most,) = self._ask(f"{volt}:RANG:AUTO ON", f"{volt} MIN", f"{volt}:OFFS 0", f"{volt}? MAX")
        peak_v = min(self.max_vpp * self._setting_per_volt, scpi.number(most)) / 2
        limits = self._on_channel({"VOLT:LIM:HIGH": peak_v, "VOLT:LIM:LOW": -peak_v, "VOLT:LIM:STAT": 1})
        self._apply(limits)
        self._limits = scale | limits
        self._expected = dict(self._limits)
        self._limited = True

    def _idle(self) -> dict[str, float | str]:
        # The output goes first, because switching AM off doubles the carrier.
        return {self._output: 0} | self._on_channel({"AM:STAT": 0, "BURS:STAT": 0, "FREQ:MODE": "CW"})

    def _begin_set_up(self) -> None:
        self._should_be_on = False
        if not self._link.in_step:
            self.reconnect()
        if self._limited:
            self._ask("*CLS", *scpi.commands(self._idle()))
        else:
            self._set_limits()

    def _set_am(self, carrier_hz: float, drive_vpp: float, depth: float, source: dict) -> None:
        carrier, amplitude = self._carrier(carrier_hz), self._amplitude(drive_vpp)
        with self._off_on_failure():
            self._begin_set_up()
            am = {**source, "AM:DEPT": round(100 * depth, 2), "AM:STAT": 1}
            self._set_up(self._on_channel({"FUNC": "SIN", **carrier, **amplitude, "VOLT:OFFS": 0, **am}))

    def _set_up(self, settings: scpi.Settings) -> None:
        self._expected = {**self._limits, **settings}
        self._ask(*scpi.commands(settings))
        self._verify(self._expected)

    def _carrier(self, carrier_hz: float) -> dict[str, float]:
        require_range("carrier_hz", carrier_hz, 1e-6, MAX_FREQUENCY_HZ)
        return {"FREQ": carrier_hz}

    def _probe(self, probe_hz: float) -> dict[str, float]:
        require_range("probe_hz", probe_hz, 1e-6, MAX_FREQUENCY_HZ)
        return {"AM:INT:FREQ": probe_hz}

    def _amplitude(self, drive_vpp: float) -> dict[str, float]:
        if drive_vpp > self.max_vpp:
            raise SettingError(f"a drive of {drive_vpp:g} Vpp is above max_vpp, {self.max_vpp:g} Vpp")
        require_range("drive_vpp", drive_vpp, MIN_DRIVE_VPP, self.max_vpp)
        return {"VOLT": drive_vpp * self._setting_per_volt}

    def _on_channel(self, settings: scpi.Settings) -> dict[str, float | str]:
        return {f"{self._source}:{header}": value for header, value in settings.items()}

    def _apply(self, settings: scpi.Settings) -> None:
        self._verify(settings, *scpi.commands(settings))

    def _verify(self, settings: scpi.Settings, *commands: str) -> None:
        # An output that went off unnoticed would pass for a phone that does not demodulate.
        *answers, output = self._ask(*commands, *scpi.queries(settings), f"{self._output}?")
        if self._should_be_on and not scpi.number(output):
            raise InstrumentError("the generator's output went off unasked, or its link was lost meanwhile")
        scpi.confirm(settings, answers)

    def _ask(self, *units: str) -> list[str]:
        if not self._link.in_step:
            self.reconnect()
        return scpi.ask(self._link, units)

    @contextlib.contextmanager
    def _off_on_failure(self) -> Iterator[None]:
        try:
            yield
        except InstrumentError as error:
            self._limited = False
            with contextlib.suppress(InstrumentError):
                self.output_off()
            if self._may_be_on:
                error.args = (f"{error}. Its output may still be on: switch it off by hand",)
            raise


def _dac_codes(samples: ArrayLike) -> tuple[np.ndarray, float]:
    """Little-endian codes that span the DAC's range, and the peak that they were divided by."""
    wave = np.asarray(samples, dtype=float)
    peak = float(np.abs(wave).max(initial=0))
    if wave.ndim != 1 or not 0 < peak <= 1:
        raise SettingError("a waveform must be one channel of samples in -1..1, and not all zero")
    lead = int(wave[0] != 0)  # The output rests at the first sample between triggers.
    wave = np.pad(wave, (lead, max(MIN_POINTS - lead - len(wave), 0)))
    return np.rint(wave * (DAC_FULL_SCALE / peak)).astype("<i2"), peak
