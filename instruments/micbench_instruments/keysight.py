"""The Keysight 33500B family of waveform generators."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import scpi
from .errors import InstrumentError, SettingError, require_range
from .scpi import Settings
from .scpi_generator import ScpiGenerator
from .visa_link import VisaLink

MODELS_WITH_ARB = ("33511B", "33512B", "33521A", "33521B", "33522A", "33522B")
DAC_FULL_SCALE = 32767
MIN_POINTS = 8
MAX_PHASED_POINTS = 1_000_000  # A longer waveform has no burst phase, and setting one is an error.
ARB_NAME = "MICBENCH"
IDLE: Settings = {"SOUR#:AM:STAT": False, "SOUR#:BURS:STAT": False, "SOUR#:FREQ:MODE": "CW"}
OTHER_MODES: Settings = {f"SOUR#:{mode}:STAT": False for mode in ("FM", "PM", "FSK", "BPSK", "PWM", "SUM")}
PLAIN_OUTPUT: Settings = {"OUTP#:MODE": "NORM", "SOUR#:VOLT:RANG:AUTO": True}
SEPARATE_CHANNELS: Settings = {"SOUR#:COMB:FEED": "NONE", "SOUR#:VOLT:COUP": False, "SOUR#:FREQ:COUP": False}
NO_TRACKING: Settings = {"SOUR1:TRAC": "OFF", "SOUR2:TRAC": "OFF"}  # The guide gives it no query.


class Keysight33500B(ScpiGenerator):
    """A Keysight or Agilent 33500B. Each message carries several commands and its own error check."""

    family, model_pattern = "33500B", r"335\d\d[AB]"
    idle = IDLE
    reports_clamping = True

    def load_waveform(self, samples: ArrayLike, rate_hz: float, drive_vpp: float) -> None:
        if not self.has_arb:
            super().load_waveform(samples, rate_hz, drive_vpp)
        require_range("rate_hz", rate_hz, 1, 250e6)
        self._tuner.amplitude(drive_vpp)
        codes, peak = _dac_codes(samples)
        amplitude = self._tuner.amplitude(drive_vpp * peak)
        with self._off_on_failure():
            standing = self._begin_set_up()
            self._upload(codes)
            # A waveform brings its own amplitude, and the generator complains as it lowers that to the limit.
            self._send_unchecked({"SOUR#:FUNC": "ARB"})
            # Selecting it may also change rate and filter. The default filter would cut at 0.13 of the rate,
            # and the default trigger would repeat for ever.
            shape: Settings = {"ADV": "SRAT", "SRAT": rate_hz, "FILT": "NORM"}
            trigger: Settings = {"TRIG#:SOUR": "BUS", "TRIG#:DEL": 0, "INIT#:CONT": True}
            phase = {"PHAS": 0} if len(codes) <= MAX_PHASED_POINTS else {}
            burst: Settings = {"MODE": "TRIG", "NCYC": 1, **phase, "STAT": True}
            self._finish_set_up(
                {**standing, "SOUR#:FUNC:ARB": ARB_NAME, "SOUR#:FUNC": "ARB"},
                {
                    **{f"SOUR#:FUNC:ARB:{name}": value for name, value in shape.items()},
                    **{"SOUR#:VOLT": amplitude, "SOUR#:VOLT:OFFS": 0, **trigger},
                    **{f"SOUR#:BURS:{name}": value for name, value in burst.items()},
                },
            )

    def trigger(self) -> None:
        with self._off_on_failure():
            self._apply({"*TRG": ""}, {self.headers.output: True})

    @staticmethod
    def _switch_off(link: VisaLink, channel: int) -> str:
        return link.query(scpi.message([f"OUTP{channel:d} OFF", f"OUTP{channel:d}?"]))

    def _exchange(self, changes: Settings, asked: Sequence[str]) -> list[str]:
        return scpi.ask(self._link, [*scpi.commands(changes), *(f"{header}?" for header in asked)])

    def _take_over(self) -> Settings:
        self.earlier_errors = [*self.earlier_errors, *scpi.drain_errors(self._link)]
        (self.options,) = self._exchange({}, ["*OPT"])
        self.has_arb = self.model in MODELS_WITH_ARB or "ARB" in self.options
        has_two = self._channel_count() == 2
        plain = {**(SEPARATE_CHANNELS if has_two else {}), **OTHER_MODES, **PLAIN_OUTPUT, **self._scale()}
        # Leaving another user's state can raise conflicts that do no harm, so the read-back is the check.
        self._send_unchecked({**(NO_TRACKING if has_two else {}), **IDLE, "SOUR#:VOLT:LIM:STAT": False})
        self._send_unchecked({**plain, "SOUR#:FUNC": "SIN", "SOUR#:PHAS": 0})
        self._apply({"SOUR#:VOLT": "MIN", "SOUR#:VOLT:OFFS": 0}, plain)
        return {header: value for header, value in plain.items() if header not in OTHER_MODES}

    def _limit(self, amplitude: float | None) -> tuple[Settings, float | None]:
        if amplitude is None:
            return {"SOUR#:VOLT:LIM:STAT": False}, None
        peak_v = amplitude / 2
        limit = {"SOUR#:VOLT:LIM:HIGH": peak_v, "SOUR#:VOLT:LIM:LOW": -peak_v, "SOUR#:VOLT:LIM:STAT": True}
        return limit, amplitude

    def _channel_count(self) -> int:
        return 1 if self.model[2:5] in ("509", "511", "519", "521") else 2

    def _upload(self, codes: np.ndarray) -> None:
        changes = {"SOUR#:FUNC": "SIN", "SOUR#:DATA:VOL:CLE": "", "FORM:BORD": "SWAP"}
        free = scpi.number(*self._numbered_exchange(changes, ["SOUR#:DATA:VOL:FREE"]))
        if len(codes) > free:
            raise SettingError(
                f"the waveform has {len(codes):,} points, but the generator holds {free:,.0f}. "
                "Shorten it, or use Modulation In"
            )
        scpi.upload(self._link, self._numbered(f"SOUR#:DATA:ARB:DAC {ARB_NAME},"), codes.tobytes())
        self._apply({"SOUR#:FUNC:ARB": ARB_NAME}, {"SOUR#:FUNC:ARB:POIN": len(codes)})

    def _send_unchecked(self, changes: Settings) -> None:
        """Make changes whose only errors should be conflicts with what was set before."""
        errors = scpi.drain_errors(self._link, scpi.commands(self._numbered_settings(changes)))
        if faults := [error for error in errors if not error.startswith(scpi.SETTINGS_CONFLICT)]:
            raise InstrumentError(f"the generator reported {', '.join(faults)}")


switch_off = Keysight33500B.switch_off


def _dac_codes(samples: ArrayLike) -> tuple[np.ndarray, float]:
    """Little-endian codes that span the DAC's range, and the peak that they were divided by."""
    wave = np.asarray(samples, dtype=float)
    peak = float(np.abs(wave).max(initial=0))
    if wave.ndim != 1 or not 0 < peak <= 1:
        raise SettingError("a waveform must be one channel of samples in -1..1, and not all zero")
    lead = int(wave[0] != 0)  # The output rests at the first sample between triggers.
    wave = np.pad(wave, (lead, max(MIN_POINTS - lead - len(wave), 0)))
    return np.rint(wave * (DAC_FULL_SCALE / peak)).astype("<i2"), peak
