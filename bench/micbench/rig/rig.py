"""The bench as a script sees it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.hardware import Hardware
from micbench.rig.events import Events, Expected
from micbench.rig.journal import Journal, Request
from micbench.rig.loudspeaker import Loudspeaker
from micbench.rig.metering import Metering
from micbench.rig.placing import Placing, middle_carrier_hz
from micbench.rig.positions import Positioner
from micbench.rig.replay import Replay
from micbench.rig.safety.exposure import Exposure
from micbench.rig.stack import MAX_OFF_AXIS_LOSS_DB, Turn
from micbench.rig.taking import TAKE_ATTEMPTS, Taker
from micbench.rig.transmitter import Sound, Transmitter, ultrasound_of
from micbench.runs.records import Answer, AxisValue, Clip, Placement, Reading, TakeEntry
from micbench.runs.requests import plain_tags
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Playback, Step, Steps, Stimulus, Ultrasound

ASK_ATTEMPTS = 5
OFF_AXIS = Clip(
    Status.OFF_AXIS, f"it would lose over {MAX_OFF_AXIS_LOSS_DB:g} dB beside the beam: use rig.take_in_turns"
)


class Rig:
    """An open bench. Every take, reading and answer is stored in `run` before it is returned.

    Attributes:
        phones: The names of the phones in the stack now.
        drive_vpp: The bench file's usual drive.
        least_drive_vpp: The lowest drive that the generator is sure to give.
        max_vpp: The highest drive that the bench file allows.
        distance_limits_m: How near and how far the emitter can stand.
        band_hz: The lowest and highest carrier that the emitter is meant for.
        has_meter: Whether levels can be given in dB SPL.
        meter_needs_operator: Whether a person reads the meter.
        loudspeaker_rms: The level of the markers and the pilot, where full scale is 1.
        seed: The run's seed. Draw everything random from it, so that a resume asks for the same takes.
        run: The run that is being added to.
        conditions: What the run records of the bench, such as the air and the emitter's curve.
        events: The bench's events. `events.subscribe(function)` has the function called with each.
    """

    def __init__(
        self,
        bench: Bench,
        hardware: Hardware,
        exposure: Exposure,
        run: Run,
        events: Events,
        *,
        replay: Replay,
        opened_s: float,
        before_sound: Callable[[int], None],
    ) -> None:
        self.run, self.events = run, events
        self.seed, self.conditions = run.header.seed, run.conditions
        self.drive_vpp, self.max_vpp = run.conditions.drive_vpp, bench.generator.max_vpp
        self.least_drive_vpp = bench.generator.least_drive_vpp
        self.distance_limits_m = bench.rail.min_distance_m, bench.rail.max_distance_m
        self.band_hz = run.conditions.band_hz
        self.has_meter = hardware.meter is not None
        self.meter_needs_operator = bool(hardware.meter and hardware.meter.needs_operator)
        self.loudspeaker_rms = 10 ** (bench.sound_card.level_dbfs / 20)

        earlier = [entry.placement for entry in replay.stored]
        self._operator, self._operator_is_remote = hardware.operator, bool(bench.operator.address)
        self._output, self._exposure, self._replay = hardware.output, exposure, replay
        transmitter = Transmitter(hardware.player, hardware.output, hardware.clock, self.loudspeaker_rms)
        self._taker = Taker(run, transmitter, hardware.recorders, exposure, before_sound)
        self._metering = Metering(hardware, transmitter, before_sound)
        self._placing = Placing(run.header, earlier)
        self._positioner = Positioner(hardware, run.phones, earlier)
        self._journal = Journal(run, replay, self._positioner, hardware, events, opened_s)
        self._loudspeaker = Loudspeaker(self._journal, self._metering)
        self._takes_per_batch = 0
        self.phones = self._placing.in_stack()

    def take(
        self,
        stimulus: Stimulus,
        distance_m: float | None = None,
        *,
        label: str = "",
        tags: Mapping[str, Any] | None = None,
        phones: Iterable[str] | None = None,
        axes: Mapping[str, AxisValue] | None = None,
        aim_m: float = 0.0,
        seating: int = 0,
        talker: bool = False,
    ) -> Take:
        """Play the stimulus while the phones record. A phone outside the beam gets the status "off axis".

        Args:
            stimulus: What to play: a `Probe`, `Sweep`, `Steps`, `Bursts` or `Playback`.
            distance_m: Where the emitter is to stand. None leaves it where it is.
            label: A word for this kind of take, to pick it out by later.
            tags: Numbers or text to store with the take.
            phones: Which phones record. By default, all that are in the stack.
            axes: Anything else to set first, such as {"angle_deg": 30, "condition": "in its case"}.
                An axis stays as it is until a later take names it again.
            aim_m: The point of the stack to put on the beam's axis.
            seating: A new number has the phones taken out and seated again, in another order.
            talker: Stand the loudspeaker beside the emitter, in place of by the phones.
        """
        phones = self._placing.in_stack(phones)
        for sound in ultrasound_of(stimulus):
            self._output.check(sound)
        place = self._placement(distance_m, axes, seating, talker, aim_m)
        label = label or type(stimulus).__name__.lower()
        request = Request([stimulus, phones], label, place, plain_tags(tags))
        needs_pilot = isinstance(stimulus, Steps) and self.has_meter
        if needs_pilot:
            self._loudspeaker.read_pilot_once(place)

        take = cast(TakeEntry | None, self._journal.stored(request))
        if take is None:
            if isinstance(stimulus, Playback) and stimulus.loudspeaker:
                self._loudspeaker.check_unchanged(place)
            entry = self._journal.arrange(request)
            pilot = self._loudspeaker.pilot_now(place) if needs_pilot else None
            self._journal.start_timing()
            take = self._taker.take(entry, stimulus, self._placing.in_beam(phones, stimulus, place))
            clips = {phone: take.clips.get(phone, OFF_AXIS) for phone in phones}
            take = self._journal.store(replace(take, pilot=pilot, clips=clips))
        self._taker.note(take)
        return self.run.take(take)

    def take_in_turns(
        self, stimulus: Stimulus, distance_m: float, *, phones: Iterable[str] | None = None, **details: Any
    ) -> list[Take]:
        """As `take`, once for each group of phones that can share the beam. It shifts the stack."""
        turns = self.turns(middle_carrier_hz(stimulus), distance_m, phones, details.get("seating", 0))
        return [
            self.take(stimulus, distance_m, phones=turn.phones, aim_m=turn.aim_m, **details) for turn in turns
        ]

    def turns(
        self, carrier_hz: float, distance_m: float, phones: Iterable[str] | None = None, seating: int = 0
    ) -> list[Turn]:
        """The groups of phones that can share the beam in that seating, each with its `aim_m`."""
        return self._placing.turns(carrier_hz, distance_m, phones, seating)

    def read_meter(
        self,
        sound: Sound = None,
        distance_m: float | None = None,
        *,
        seconds: float = 1.0,
        steady: bool = False,
        label: str = "meter",
        tags: Mapping[str, Any] | None = None,
        axes: Mapping[str, AxisValue] | None = None,
        seating: int = 0,
        talker: bool = False,
    ) -> Reading:
        """The meter's A-weighted level over `seconds`. The other arguments are as for `take`.

        Args:
            sound: None for the background, `Audio` for the loudspeaker, or a `Step` or `Ultrasound`.
            steady: The sound does not vary, so read until two readings agree, and keep the lower.
                A door or a voice then does not count.
        """
        place = self._placement(distance_m, axes, seating, talker)
        request = Request([sound, seconds], label, place, plain_tags(tags))
        return self._reading(request, sound, seconds, steady=steady)

    def measure_carrier(
        self, carrier_hz: float, drive_vpp: float, distance_m: float, seconds: float = 0.1
    ) -> Reading:
        """The carrier's own level at the phones, with a measurement microphone. AM has halved its voltage."""
        step, tags = Step(carrier_hz, drive_vpp, seconds), plain_tags({"carrier_hz": carrier_hz})
        request = Request([step, 0.0], "carrier", self._placement(distance_m), tags)
        return self._reading(request, step, seconds, carrier_only=True)

    def ask(self, prompt: str, *, default: str = "", choices: Sequence[str] = ()) -> str:
        """Ask the operator, and return the answer. A resume hands it back without asking again.

        For something that must still be so after a resume, such as a phone being in its case, use an axis.

        Args:
            prompt: The question or instruction.
            default: What a bare Enter means, and what the simulator and a dry run answer.
            choices: The only answers to accept. The first is the default, if no other is given.
        """
        default = default or next(iter(choices), "")
        request = Request([prompt, list(choices)], "ask", Placement(batch=self._placing.batch), {})
        if stored := self._journal.stored(request):
            return cast(Answer, stored).answer
        entry = self._journal.arrange(request, moves=False)
        shown = prompt + (f" ({'/'.join(choices)})" if choices else "") + (f" [{default}]" if default else "")
        for _ in range(ASK_ATTEMPTS):
            typed = self._operator.ask(shown, "confirm").strip() or default
            matches = [choice for choice in choices or [typed] if choice.casefold() == typed.casefold()]
            if matches:
                return self._journal.store(Answer(**vars(entry), prompt=prompt, answer=matches[0])).answer
        raise InputError(f"{typed!r} is not one of {', '.join(choices)}")

    def batches(self) -> Iterator[list[str]]:
        """Go through the batches of a bench that has more phones than its stack has places.

        Each pass narrows `phones` to one batch, and its first take has the operator swap the phones.
        An experiment never needs this: its `measure` is called once for each batch.
        """
        for batch in sorted({phone.batch for phone in self.run.phones}):
            self._placing.use_batch(batch)
            self.phones, self._takes_per_batch = self._placing.in_stack(), 0
            yield self.phones

    def expect(self, takes: int) -> None:
        """Say about how many takes remain, for the time left."""
        later_batches = {phone.batch for phone in self.run.phones if phone.batch > self._placing.batch}
        self._takes_per_batch = max(self._takes_per_batch, takes)
        self.events.publish(Expected(takes + self._takes_per_batch * len(later_batches)))

    def check(self, *, drives_vpp: Iterable[float] = (), distances_m: Iterable[float] = ()) -> None:
        """Refuse now any drive or distance that a later take would refuse."""
        for drive_vpp in drives_vpp:
            self._output.check_drive(drive_vpp)
        near_m, far_m = self.distance_limits_m
        for distance_m in distances_m:
            if not near_m <= distance_m <= far_m:
                raise InputError(
                    f"{distance_m:g} m is outside the bench file's rail limits, {near_m:g} to {far_m:g} m"
                )

    def depth(self, route: str = "modulation_in") -> float:
        """The AM depth that a full-scale signal should reach by that route."""
        return self._output.depth(route)

    def needs_operator(self, axis: str) -> bool:
        """Whether a person moves that axis, and not a motor. The emitter's is "distance_m"."""
        return self._positioner.needs_operator(axis)

    def _finish(self) -> None:
        """For `open_bench`, once the script has all that it wants."""
        self._replay.finish()
        self.run.finish()
        self._positioner.put_back(self._operator_is_remote)

    def _placement(
        self,
        distance_m: float | None,
        axes: Mapping[str, AxisValue] | None = None,
        seating: int = 0,
        talker: bool = False,
        aim_m: float = 0.0,
    ) -> Placement:
        self.check(distances_m=[] if distance_m is None else [distance_m])
        return self._placing.placement(distance_m, axes, seating, talker, aim_m)

    def _reading(
        self, request: Request, sound: Sound, seconds: float, steady: bool = False, carrier_only: bool = False
    ) -> Reading:
        ultrasound = sound if isinstance(sound, Step | Ultrasound) else None
        if ultrasound:
            self._output.check(ultrasound)
        stored = cast(Reading | None, self._journal.stored(request))
        if isinstance(sound, Audio):
            self._loudspeaker.note_reading(request, stored)
        if stored:
            return stored
        entry = self._journal.arrange(request)
        if ultrasound and not self._exposure.allows(ultrasound):
            entry = replace(entry, skipped_hz=(ultrasound.carrier_hz,))
            return self._journal.store(Reading(**vars(entry), level_db_spl=None))
        number = entry.number * TAKE_ATTEMPTS
        if carrier_only:
            level = self._metering.read_carrier(cast(Step, sound), number)
        else:
            level = self._metering.read(sound, seconds, number, steady)
        entry = replace(entry, peak_drive_vpp=ultrasound.drive_vpp if ultrasound else 0.0)
        return self._journal.store_reading(entry, level)
