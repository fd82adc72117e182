"""Changing a simulated phone while its bench runs, as an OS update or a repair would."""

from dataclasses import replace
from typing import TYPE_CHECKING

from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.physics.recording import handset

if TYPE_CHECKING:
    from micbench.sim.bench import SimBench


def changed(phone: PhoneModel, level_db: float = 0.0, shift_hz: float = 0.0) -> PhoneModel:
    """The phone with its demodulated level raised by `level_db`, and its resonance by `shift_hz`."""
    return replace(
        phone, k2_per_pa=phone.k2_per_pa * 10 ** (level_db / 20), resonance_hz=phone.resonance_hz + shift_hz
    )


def change_phone(bench: SimBench, name: str, level_db: float, shift_hz: float, os_build: str) -> list[dict]:
    """Change a phone from its next recording on, and return the new truth. Changes add up."""
    models = {phone.name: phone for phone in bench.models}
    models[name] = changed(models[name], level_db, shift_hz)
    bench.models = tuple(models.values())
    bench.phones[name].handset = handset(bench.room, models[name])
    if os_build:
        # Runs are marked as simulated by this word, so no build may lack it.
        bench.phones[name].shell.properties["ro.build.fingerprint"] = f"micbench/simulated/{os_build}"
    return bench.truth()
