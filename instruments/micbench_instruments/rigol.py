"""Rigol's DG1000Z, DG800 and DG900 waveform generators."""

import math
from collections.abc import Sequence

from . import scpi
from .generator import TRIAL_CARRIER_HZ, TRIAL_PROBE_HZ
from .scpi import Settings
from .scpi_generator import ScpiGenerator
from .visa_link import VisaLink

# A setting reaches the output after it reads back, and a command that comes within 50 ms can cancel it.
SETTLE_S = 0.1
IDLE: Settings = {"SOUR#:AM:STAT": False}
OTHER_MODES: Settings = {"SOUR#:MOD:STAT": False, "SOUR#:SWE:STAT": False, "SOUR#:BURS:STAT": False}
LIMITED = "OUTP#:VOLL:STAT"
# Not every model has these.
OPTIONAL: Settings = {
    "SOUR1:TRAC": "OFF",
    "COUP:FREQ:STAT": False,
    "COUP:AMPL:STAT": False,
    "SOUR#:SUM:STAT": False,
    "SOUR#:HARM:STAT": False,
    "OUTP#:MODE": "NORM",
    LIMITED: False,
}


class RigolDg(ScpiGenerator):
    """A Rigol DG1000Z, DG800 or DG900. It is slow, and two commands in one message hang it."""

    family, model_pattern = "Rigol DG1000Z, DG800 or DG900", r"DG(?:10\d\dZ|[89]\d\d)"
    idle = IDLE
    _has_limit: bool
    _settled_s = -math.inf  # When the last command can no longer be cancelled.

    def output_off(self) -> None:
        super().output_off()
        self._settled_s = self._clock.monotonic() + SETTLE_S

    @staticmethod
    def _switch_off(link: VisaLink, channel: int) -> str:
        link.write(f":OUTP{channel:d} OFF")
        return link.query(f":OUTP{channel:d}?")

    def _exchange(self, changes: Settings, asked: Sequence[str]) -> list[str]:
        answers = {}
        for header, value in changes.items():
            answers[header] = self._link.query(f":{header}?")  # Asking is quick, and changing is slow.
            if not scpi.is_exactly(answers[header], value):
                answers[header] = self._change(header, value, f"{header}?")
        if changes.keys() - {self._numbered(self.headers.output)}:  # That one is answered after its relay.
            self._settle()
        values = [answers.get(header) or self._link.query(f":{header}?") for header in asked]
        scpi.raise_errors(scpi.drain_errors(self._link), "; ".join(scpi.commands(changes)))
        return values

    def _take_over(self) -> Settings:
        self.earlier_errors = [*self.earlier_errors, *scpi.drain_errors(self._link)]
        accepted = {header: value for header, value in OPTIONAL.items() if self._accepts(header, value)}
        self._has_limit = accepted.pop(LIMITED, None) is not None
        scale = self._scale()
        self._apply({**OTHER_MODES, **scale, "SOUR#:FUNC": "SIN", "SOUR#:VOLT:OFFS": 0}, OTHER_MODES)
        # Only a real change mends a setting that reads back rightly but was cancelled.
        least_vpp = 1.1 * self.min_vpp * self._tuner.setting_per_volt
        for factor in (2, 1):
            values = (factor * TRIAL_CARRIER_HZ, factor * TRIAL_PROBE_HZ, factor * least_vpp, 100 / factor)
            self._apply(dict(zip(self.headers[1:], values, strict=True)))
        return {**accepted, **scale}

    def _accepts(self, header: str, value: float | str) -> bool:
        _, error, _ = scpi.split_reply(self._change(self._numbered(header), value, scpi.ERROR_QUERY))
        return not (scpi.drain_errors(self._link) or error)

    def _change(self, header: str, value: float | str, query: str) -> str:
        """Returns the answer to `query`, which shows that the command has been taken."""
        self._settle()
        self._link.write(f":{scpi.command(header, value)}")
        answer = self._link.query(f":{query}")
        self._settled_s = self._clock.monotonic() + SETTLE_S
        return answer

    def _settle(self) -> None:
        self._clock.sleep(max(self._settled_s - self._clock.monotonic(), 0))

    def _limit(self, amplitude: float | None) -> tuple[Settings, float | None]:
        if not self._has_limit:
            return {}, None
        if amplitude is None:
            return {LIMITED: False}, None
        return {"OUTP#:VOLL:HIGH": amplitude / 2, "OUTP#:VOLL:LOW": -amplitude / 2, LIMITED: True}, amplitude

    def _channel_count(self) -> int:
        return 1 if self.model.endswith("1") else 2


switch_off = RigolDg.switch_off
