"""A level readout for aiming the emitter, at the least drive that gives one."""

from collections.abc import Callable

from micbench.doctor.bench import bench_to_check
from micbench.doctor.ramp import CARRIERS_HZ, DWELL_S, MIDDLE_CARRIER_HZ, Demodulation, ramp_up, strongest
from micbench.doctor.sound import MARKERS_ONLY
from micbench.errors import HardwareError, InputError
from micbench.rig.config.bench_file import Safety
from micbench.rig.drivers.hardware import retried
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.rig import Rig
from micbench.rig.stack import Turn
from micbench.runner.benches import BenchSource
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.stimuli import Probe, Sweep

MAX_DRIVE_SHARE = 0.5  # Of the usual drive.
MAX_READINGS = 100
HEAD_DISTANCE_M = 0.25  # How near the head of whoever aims is taken to come.
BURST_S = 0.15
LEAVE = "The output is off. Adjust the emitter, leave the room, then press Enter for a reading (q ends)."
BEGIN = "The output is off. Keep your head out of the beam, then press Enter to start the bursts (q ends)."


Readout = float | str  # The level in dB against the pilot, or why there is none.


def aim(
    source: BenchSource,
    distance_m: float | None,
    say: Callable[[str], None],
    show: Callable[[Readout], None],
    readings: int = MAX_READINGS,
) -> None:
    """Short bursts. They come unasked only where the bench file lets a person stand at the emitter."""
    with bench_to_check(source, distance_m) as checked:
        bench, distance_m = checked.bench, checked.distance_m
        if not (phones := [phone for phone in bench.phones if phone.is_controlled]):
            raise InputError("aiming needs a phone that records over ADB or in its browser")
        is_live = bench.safety.room != "empty"

        def goes_on() -> bool:
            with OpenParts(bench) as parts:
                answer = retried(lambda: parts.operator.ask(BEGIN if is_live else LEAVE, "confirm"))
            return not answer.lower().startswith("q")

        with checked.rig(phones=phones, meter=None, safety=_at_the_emitter(bench.safety)) as rig:
            if rig.run.header.origin == "simulated":
                say("This bench is simulated.")
            say(f"Safety: {rig.conditions.safety}.")
            turn = _in_position(rig, distance_m)
            say(f"Point the emitter at the microphone of {turn.phones[0]}.")
            if not goes_on():
                return
            burst = _gentlest_burst(rig, turn, distance_m)
            say(f"Up to {readings} readings at {burst.steps[0].drive_vpp:.2g} Vpp. Ctrl-C ends them.")
            for count in range(readings):
                if count and not is_live and not goes_on():
                    return
                show(_readout(rig.take(burst, distance_m, label="aim", phones=turn.phones, aim_m=turn.aim_m)))


def _at_the_emitter(safety: Safety) -> Safety:
    if safety.room == "empty" or not safety.operator_distance_m:
        return safety
    return safety.model_copy(update={"operator_distance_m": min(safety.operator_distance_m, HEAD_DISTANCE_M)})


def _in_position(rig: Rig, distance_m: float) -> Turn:
    """Have everything moved before any ultrasound. Returns the most central phone that hears the marker."""
    turn, *_ = rig.turns(MIDDLE_CARRIER_HZ, distance_m)
    take = rig.take(MARKERS_ONLY, distance_m, phones=turn.phones, aim_m=turn.aim_m)
    if not take.valid_phones:
        raise HardwareError(
            "no phone on the beam's axis hears the loudspeaker. Run micbench doctor to see why"
        )
    off_axis_m = {phone.name: abs(phone.offset_m - turn.aim_m) for phone in rig.run.phones}
    return Turn(turn.aim_m, [min(take.valid_phones, key=off_axis_m.__getitem__)])


def _gentlest_burst(rig: Rig, turn: Turn, distance_m: float) -> Sweep:
    (heard,) = ramp_up(rig, turn, distance_m, MAX_DRIVE_SHARE * rig.drive_vpp).values()
    if isinstance(heard, Demodulation):
        return Probe(heard.carrier_hz, heard.drive_vpp, BURST_S)
    # The beam may be far off, so go on listening at every carrier, as loud as the exposure limits allowed.
    if not (drive_vpp := max(take.entry.peak_drive_vpp for take in rig.run.takes)):
        raise InputError("even the least drive is over the exposure limits at the emitter")
    return Sweep(CARRIERS_HZ, drive_vpp, DWELL_S)


def _readout(take: Take) -> Readout:
    ((phone, clip),) = take.clips.items()
    if clip.status != Status.OK:
        return f"{clip.status}: {clip.detail}"
    heard = strongest(take).get(phone)
    return heard.level_db if heard else "nothing above the noise"
