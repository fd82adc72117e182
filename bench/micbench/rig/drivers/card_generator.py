"""The sound card as the generator: its right channel feeds the amplifier."""

from typing import TYPE_CHECKING, Literal

from micbench.rig.drivers.devices import Generator
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.drivers.settings import Finding, GeneratorSettings

if TYPE_CHECKING:
    from micbench.rig.config.bench_file import Bench
    from micbench.rig.drivers.modulators import Modulator

MIN_RATE_HZ = 96_000


class CardGeneratorSettings(GeneratorSettings):
    """A sound card at 96 kHz or more that plays the modulated carrier itself."""

    is_sound_card = True
    min_drive_vpp = 0.0

    resource: Literal["sound_card"]

    @property
    def allows_one_connection(self) -> bool:
        return True  # Only the process that plays on a card can silence it.

    def check_bench(self, bench: Bench) -> None:
        if bench.sound_card.rate_hz < MIN_RATE_HZ:
            raise ValueError(
                "sound_card.rate_hz: to stand in for the generator it must be 96 kHz or more; try 192000"
            )
        if "full_scale_vrms" not in bench.sound_card.model_fields_set:
            raise ValueError(
                "sound_card.full_scale_vrms: missing; it is the voltage of a full-scale sine, from the "
                "card's data sheet or a voltmeter. With no generator, every drive and max_vpp rest on it"
            )
        if self.max_vpp > bench.card_full_scale_vpp:
            raise ValueError(
                f"generator.max_vpp: the sound card gives at most {bench.card_full_scale_vpp:.2f} Vpp"
            )

    def open(self, parts: OpenParts) -> Generator:
        return _RightChannel()

    def switch_off(self) -> None:
        """A card falls silent when the process that plays on it ends."""

    def modulator(self, generator: Generator, parts: OpenParts) -> Modulator:
        from micbench.rig.drivers.modulators import CardModulator

        return CardModulator(parts.bench)

    def check(self, parts: OpenParts) -> Finding:
        return Finding("the sound card stands in for it", is_skipped=True)


class _RightChannel(Generator):
    """It has nothing to set or to switch: the ultrasound is in the track that the card plays."""

    identity = ""

    def set_internal_am(
        self, carrier_hz: float, drive_vpp: float, probe_hz: float, depth: float = 1.0
    ) -> None:
        pass

    def step(
        self, carrier_hz: float, probe_hz: float, drive_vpp: float | None = None, depth: float | None = None
    ) -> None:
        pass

    def output_on(self) -> None:
        pass

    def output_off(self) -> None:
        pass

    def is_output_on(self) -> bool:
        return True
