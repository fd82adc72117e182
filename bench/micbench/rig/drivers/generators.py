"""Keysight's, Siglent's and Rigol's generators in the bench file."""

from typing import ClassVar

from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.visa import VisaGeneratorSettings
from micbench_instruments import Generator, Keysight33500B, RigolDg, SiglentSdg


class _BuiltInSettings(VisaGeneratorSettings):
    driver: ClassVar[type[Generator]]

    def open(self, parts: OpenParts) -> Generator:
        load_ohm = parts.bench.amplifier.input_ohm
        return self.driver(**self.connection, max_vpp=self.max_vpp, load_ohm=load_ohm, clock=parts.clock)

    def switch_off(self) -> None:
        self.driver.switch_off(**self.connection)


class KeysightSettings(_BuiltInSettings):
    """A Keysight or Agilent 33500B waveform generator."""

    driver = Keysight33500B


class SiglentSettings(_BuiltInSettings):
    """A Siglent SDG1000X or SDG2000X waveform generator."""

    driver = SiglentSdg
    modulation_in_v, max_external_depth = SiglentSdg.modulation_in_v, None


class RigolSettings(_BuiltInSettings):
    """A Rigol DG1000Z, DG800 or DG900 waveform generator."""

    driver = RigolDg
    socket_port = 5555
