"""The Keysight 33500B family in the bench file."""

from micbench.rig.drivers.devices import Generator
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.visa import VisaGeneratorSettings
from micbench_instruments import Keysight33500B
from micbench_instruments.keysight import switch_off


class KeysightSettings(VisaGeneratorSettings):
    """A Keysight or Agilent 33500B waveform generator."""

    def open(self, parts: OpenParts) -> Generator:
        load_ohm = parts.bench.amplifier.input_ohm
        return Keysight33500B(**self.connection, max_vpp=self.max_vpp, load_ohm=load_ohm)

    def switch_off(self) -> None:
        switch_off(**self.connection)
