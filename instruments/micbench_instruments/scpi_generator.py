"""The SCPI commands for AM that Keysight's and Rigol's generators have in common."""

from .generator import Generator
from .scpi import Settings
from .tuning import Headers


class ScpiGenerator(Generator):
    headers = Headers("OUTP#", "SOUR#:FREQ", "SOUR#:AM:INT:FREQ", "SOUR#:VOLT", "SOUR#:AM:DEPT")

    def _internal_am(self, tuning: Settings) -> Settings:
        return _am(tuning, {"SOUR#:AM:SOUR": "INT", "SOUR#:AM:INT:FUNC": "SIN", "SOUR#:AM:DSSC": False})

    def _external_am(self, tuning: Settings, depth: float, suppressed_carrier: bool) -> Settings:
        percent = round(100 * depth, 2)
        return _am(
            tuning, {"SOUR#:AM:SOUR": "EXT", "SOUR#:AM:DSSC": suppressed_carrier, "SOUR#:AM:DEPT": percent}
        )

    def _scale(self) -> Settings:
        """The settings that fix what an amplitude means."""
        return {"OUTP#:LOAD": self._tuner.load_setting_ohm, "SOUR#:VOLT:UNIT": "VPP", "OUTP#:POL": "NORM"}


def _am(tuning: Settings, source: Settings) -> Settings:
    return {"SOUR#:FUNC": "SIN", **source, **tuning, "SOUR#:VOLT:OFFS": 0, "SOUR#:AM:STAT": True}
