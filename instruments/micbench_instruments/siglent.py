"""Siglent's SDG1000X and SDG2000X waveform generators."""

import re
from collections.abc import Sequence

from . import scpi
from .errors import InstrumentError, SettingError
from .generator import Generator
from .scpi import Settings
from .tuning import Headers
from .visa_link import VisaLink

# A setting is named by its command up to the value, as in "C1:MDWV AM,FRQ".
CEILING = "C#:BSWV MAX_OUTPUT_AMP"
MIN_CEILING_VPP, MAX_CEILING_VPP = 1, 20
MODULATIONS = ("AM", "DSBAM", "FM", "PM", "PWM", "ASK", "FSK", "PSK")
PLAIN_SINE: Settings = {
    "COUP TRACE": "OFF",
    "COUP FCOUP": "OFF",
    "COUP ACOUP": "OFF",
    "C#:CMBN": "OFF",
    "C#:MDWV STATE": "OFF",
    "C#:SWWV STATE": "OFF",
    "C#:BTWV STATE": "OFF",
    "C#:BSWV WVTP": "SINE",
    "C#:BSWV OFST": 0,
    "C#:HARM HARMSTATE": "OFF",
}
_UNIT = re.compile(r"(?<=\d)(HZ|V|S)$")


def parse_reply(reply: str) -> dict[str, str]:
    """The settings in a reply such as "C1:MDWV STATE,ON,AM,FRQ,100HZ,CARR,FRQ,1000HZ", without units."""
    header, _, listed = reply.partition(" ")
    words = iter(word.strip() for word in listed.upper().split(","))
    settings, section = {}, ""
    for word in words:
        if word in (*MODULATIONS, "ON", "OFF"):  # These stand alone.
            settings[header] = word
        if word in (*MODULATIONS, "CARR"):
            section = f"{word},"
        elif word not in ("ON", "OFF"):
            name = word if word == "STATE" else section + word
            settings[f"{header} {name}"] = _UNIT.sub("", next(words, ""))
    return settings


class SiglentSdg(Generator):
    """A Siglent SDG1000X or SDG2000X. It clamps or ignores a bad value in silence, so all is read back."""

    family, model_pattern = "Siglent SDG1000X or SDG2000X", r"SDG[12]\d\d\dX(?:[ -]\w+)?"
    headers = Headers("C#:OUTP", "C#:MDWV CARR,FRQ", "C#:MDWV AM,FRQ", "C#:MDWV CARR,AMP", "C#:MDWV AM,DEPTH")
    min_load_ohm = 50
    modulation_in_v, max_external_depth = 6.0, 1.0
    _ceiling_vpp: float

    @staticmethod
    def _switch_off(link: VisaLink, channel: int) -> str:
        header = f"C{channel:d}:OUTP"
        link.write(f"{header} OFF")
        return _look_up(link, [header])[0]

    def _exchange(self, changes: Settings, asked: Sequence[str]) -> list[str]:
        for header, value in changes.items():
            word = ("ON" if value else "OFF") if isinstance(value, bool) else scpi.spell(value)
            self._link.write(f"{header}{',' if ' ' in header else ' '}{word}")
        return _look_up(self._link, asked)  # It answers only once the commands have run.

    def _take_over(self) -> Settings:
        scale: Settings = {"C#:OUTP LOAD": self._tuner.load_setting_ohm, "C#:OUTP PLRT": "NOR"}
        self._apply({**PLAIN_SINE, **scale}, scale)
        self._ceiling_vpp = 0.0
        return scale

    def _limit(self, amplitude: float | None) -> tuple[Settings, float | None]:
        """Not every model lists its ceiling, so it is set here and left out of the read-back."""
        ceiling_vpp = min(max(amplitude or MAX_CEILING_VPP, MIN_CEILING_VPP), MAX_CEILING_VPP)
        if ceiling_vpp != self._ceiling_vpp:
            self._apply({CEILING: ceiling_vpp})
            self._ceiling_vpp = ceiling_vpp
        return {}, amplitude and ceiling_vpp

    def _internal_am(self, tuning: Settings) -> Settings:
        return _modulation("AM", "INT", {"C#:MDWV AM,MDSP": "SINE", **tuning})

    def _external_am(self, tuning: Settings, depth: float, suppressed_carrier: bool) -> Settings:
        if depth != 1:
            raise SettingError(
                f"a {self.model} has no depth setting for Modulation In, where 6 V peak gives 100 %. "
                "Turn the source down to 4.2 Vrms or less"
            )
        return _modulation("DSBAM" if suppressed_carrier else "AM", "EXT", tuning)


switch_off = SiglentSdg.switch_off


def _modulation(kind: str, source: str, tuning: Settings) -> Settings:
    """Nothing else can be set until modulation is on."""
    carrier: Settings = {"C#:MDWV CARR,WVTP": "SINE", "C#:MDWV CARR,OFST": 0}
    return {"C#:MDWV STATE": "ON", "C#:MDWV": kind, f"C#:MDWV {kind},SRC": source, **carrier, **tuning}


def _look_up(link: VisaLink, asked: Sequence[str]) -> list[str]:
    """One query lists all the settings of its header."""
    settings: dict[str, str] = {}
    for header in dict.fromkeys(name.split()[0] for name in asked):
        settings |= parse_reply(link.query(f"{header}?"))
    if missing := [name for name in asked if name not in settings]:
        raise InstrumentError(f"the generator does not list {missing[0]}. Check that nobody else is using it")
    return [settings[name] for name in asked]
