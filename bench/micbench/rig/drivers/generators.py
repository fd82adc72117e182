"""Keysight's, Siglent's and Rigol's generators in the bench file."""

from typing import ClassVar

from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import TRIAL_CARRIER_HZ, TRIAL_PROBE_HZ, Finding
from micbench.rig.drivers.visa import VisaGeneratorSettings
from micbench_instruments import Generator, Keysight33500B, RigolDg, SiglentSdg


class _BuiltInSettings(VisaGeneratorSettings):
    driver: ClassVar[type[Generator]]

    def open(self, parts: OpenParts) -> Generator:
        load_ohm = parts.bench.amplifier.input_ohm
        return self.driver(**self.connection, max_vpp=self.max_vpp, load_ohm=load_ohm, clock=parts.clock)

    def switch_off(self) -> None:
        self.driver.switch_off(**self.connection)

    def check(self, parts: OpenParts) -> Finding:
        """Set up a probe at the usual drive, with the output off, and state what the driver measured."""
        with self.open(parts) as generator:
            began_s = parts.clock.monotonic()
            generator.set_internal_am(TRIAL_CARRIER_HZ, self.usual_drive_vpp, TRIAL_PROBE_HZ)
            set_up_ms = 1000 * (parts.clock.monotonic() - began_s)
            limit_vpp = generator.own_limit_vpp
            facts = [
                f"its own limit is set to {limit_vpp:.3g} Vpp" if limit_vpp else "it has no limit of its own",
                f"a set-up takes {set_up_ms:.0f} ms and a step {1000 * generator.pace_s:.0f} ms",
                *(f"it had an earlier error, {error}" for error in generator.earlier_errors),
            ]
            return Finding("; ".join(facts), generator.identity)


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
