"""The bench as a script sees it."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from statistics import median
from typing import Any

from micbench.errors import InputError
from micbench.rig.config.bench_file import Bench
from micbench.rig.drivers.hardware import Hardware, retried
from micbench.rig.metering import Metering, Sound, pilot_tone_weights
from micbench.rig.positions import MAX_OFF_AXIS_LOSS_DB, Positioner, Turn, turns
from micbench.rig.progress import Progress
from micbench.rig.replay import Ledger, as_json
from micbench.rig.safety.exposure import Exposure
from micbench.rig.taking import TAKE_ATTEMPTS, record_take
from micbench.rig.transmitter import Stage
from micbench.runs.records import OK, Clip, Entry, PilotLevel, Placement, Reading, TakeEntry
from micbench.runs.run import Run
from micbench.runs.take import Take
from micbench.signals.stimuli import Playback, Step, Steps, Stimulus, Ultrasound
from micbench.signals.timeline import Timeline
from micbench_instruments import Reading as MeterReading

OVER_EXPOSURE = Clip(
    "skipped", "its carriers would exceed the exposure limits: lower the drive, or empty the room"
)
OFF_AXIS = Clip(
    "off axis", f"it would lose over {MAX_OFF_AXIS_LOSS_DB:g} dB beside the beam: use rig.take_in_turns"
)
_MARKERS_PER_RUN = (
    2**24
)  # Each seed has its own markers, so a recording of another run is never taken for this one's.


class Rig:
    """Every take and reading is checked, retried and stored before it is returned."""

    def __init__(
        self,
        bench: Bench,
        hardware: Hardware,
        exposure: Exposure,
        run: Run,
        *,
        opened_s: float,
        before_sound: Callable[[int], None],
        show_progress: bool,
    ) -> None:
        self.run = run
        self.seed = run.header.seed
        self.conditions = run.conditions
        self.phones = [phone.name for phone in run.phones]
        self.drive_vpp, self.max_vpp = run.conditions.drive_vpp, bench.generator.max_vpp
        self.distance_limits_m = bench.rail.min_distance_m, bench.rail.max_distance_m
        self.has_meter = hardware.meter is not None
        self.meter_needs_operator = bool(hardware.meter and hardware.meter.needs_operator)
        self._hardware, self._exposure, self._before_sound = hardware, exposure, before_sound
        self._stage = Stage(bench, hardware.player, hardware.output, hardware.clock)
        self._metering = Metering(hardware, self._stage)
        self._positioner = Positioner(hardware.rail, hardware.operator, retried)
        self._operator_is_remote = bool(bench.operator.address)
        self._ledger = Ledger(run, self._positioner, hardware.clock, opened_s)
        self._progress = Progress(hardware.clock, show_progress)
        self._pilots: dict[tuple[bool, float | None], PilotLevel] = {}
        self._failing: set[str] = set()

    def expect(self, takes: int) -> None:
        """Say about how many takes remain, for the time left."""
        self._progress.takes_left = takes

    def depth(self, route: str = "modulation_in") -> float:
        """The AM depth that a full-scale signal should reach by that route."""
        return self._stage.depth(route)

    def check(self, *, drives_vpp: Iterable[float] = (), distances_m: Iterable[float] = ()) -> None:
        """Refuse now what a later take would refuse."""
        for drive_vpp in drives_vpp:
            self._stage.check_drive(drive_vpp)
        near_m, far_m = self.distance_limits_m
        for distance_m in distances_m:
            if not near_m <= distance_m <= far_m:
                raise InputError(
                    f"{distance_m:g} m is outside the bench file's rail limits, {near_m:g} to {far_m:g} m"
                )

    def turns(self, carrier_hz: float, distance_m: float, phones: Iterable[str] | None = None) -> list[Turn]:
        """The groups of phones that can share the beam."""
        names = self._known(phones)
        return turns(
            [phone for phone in self.run.phones if phone.name in names],
            self.conditions,
            carrier_hz,
            distance_m,
        )

    def take(
        self,
        stimulus: Stimulus,
        distance_m: float | None = None,
        *,
        label: str = "",
        tags: Mapping[str, Any] | None = None,
        phones: Iterable[str] | None = None,
        aim_m: float = 0.0,
        seating: int = 0,
        talker: bool = False,
    ) -> Take:
        """Play the stimulus while the phones record.

        `tags` are stored with the take. `aim_m` is the point of the stack to put on the beam's axis, a new
        `seating` has the phones reseated, and `talker` stands the loudspeaker beside the emitter.
        """
        place = self._placement(distance_m, aim_m, seating, talker)
        names, tags = self._known(phones), json.loads(as_json(dict(tags or {})))
        ultrasound = _ultrasound(stimulus)
        for sound in ultrasound:
            self._stage.check(sound)
        outside = []
        if ultrasound and distance_m and phones is None and not aim_m:
            first, *_ = self.turns(_middle_carrier_hz(stimulus), distance_m)
            outside = [name for name in names if first.aim_m or name not in first.phones]
        pilot = self._pilot(place) if isinstance(stimulus, Steps) and self.has_meter else None

        def perform(entry: Entry) -> TakeEntry:
            take = self._record(
                replace(entry, tags=tags), stimulus, [name for name in names if name not in outside]
            )
            return replace(take, pilot=pilot, clips={name: take.clips.get(name, OFF_AXIS) for name in names})

        label = label or type(stimulus).__name__.lower()
        entry, is_new = self._ledger.next([stimulus, names, tags], label, place, perform)
        self._failing = self._failing - set(names) | {
            name for name, clip in entry.clips.items() if clip.status != OK
        }
        self._progress.note(entry, is_new)
        return self.run.take(entry)

    def take_in_turns(
        self, stimulus: Stimulus, distance_m: float, *, phones: Iterable[str] | None = None, **details: Any
    ) -> list[Take]:
        """As `take`, once for each group of phones that can share the beam."""
        return [
            self.take(stimulus, distance_m, phones=turn.phones, aim_m=turn.aim_m, **details)
            for turn in self.turns(_middle_carrier_hz(stimulus), distance_m, phones)
        ]

    def read_meter(
        self,
        sound: Sound = None,
        distance_m: float | None = None,
        *,
        seconds: float = 1.0,
        label: str = "meter",
        tags: Mapping[str, Any] | None = None,
        seating: int = 0,
        talker: bool = False,
    ) -> Reading:
        """The A-weighted level of the background, `Audio` from the loudspeaker, or ultrasound."""
        place = self._placement(distance_m, 0.0, seating, talker)
        return self._reading(
            sound, place, label, tags, lambda ready: self._metering.read(sound, seconds, ready), seconds
        )

    def measure_carrier(
        self, carrier_hz: float, drive_vpp: float, distance_m: float, seconds: float = 0.1
    ) -> Reading:
        """The carrier's own level at the phones, with a measurement microphone. AM has halved its voltage."""
        step, place = Step(carrier_hz, drive_vpp, seconds), self._placement(distance_m)
        return self._reading(
            step,
            place,
            "carrier",
            {"carrier_hz": carrier_hz},
            lambda ready: self._metering.read_carrier(step, ready),
        )

    def put_back(self) -> None:
        """Called when the run is over."""
        self._positioner.put_back(self._operator_is_remote)

    def _known(self, phones: Iterable[str] | None) -> list[str]:
        wanted = set(self.phones if phones is None else phones)
        if unknown := wanted - set(self.phones):
            raise InputError(
                f"the bench has no phone named {min(unknown)!r}; it has {', '.join(self.phones)}"
            )
        return [name for name in self.phones if name in wanted]

    def _placement(
        self, distance_m: float | None, aim_m: float = 0.0, seating: int = 0, talker: bool = False
    ) -> Placement:
        self.check(distances_m=() if distance_m is None else [distance_m])
        return Placement(distance_m and float(distance_m), float(aim_m), int(seating), bool(talker))

    def _pilot(self, place: Placement) -> PilotLevel:
        """Read once for each place of the loudspeaker."""
        key = place.talker, place.distance_m if place.talker else None
        if key not in self._pilots:
            reading = self._reading(None, place, "pilot", None, self._metering.read_pilot)
            assert reading.level_db_spl is not None
            self._pilots[key] = PilotLevel(reading.level_db_spl, pilot_tone_weights(reading.weighting))
        return self._pilots[key]

    def _reading(
        self,
        sound: Sound,
        place: Placement,
        label: str,
        tags: Mapping[str, Any] | None,
        read: Callable[[Callable[[], None]], MeterReading],
        seconds: float = 0.0,
    ) -> Reading:
        stored_tags = json.loads(as_json(dict(tags or {})))
        ultrasound = sound if isinstance(sound, Step | Ultrasound) else None
        if ultrasound:
            self._stage.check(ultrasound)

        def perform(entry: Entry) -> Reading:
            blank = Reading(**vars(replace(entry, tags=stored_tags)), level_db_spl=None)
            if ultrasound and not self._exposure.allows(ultrasound):
                return replace(blank, skipped_hz=(ultrasound.carrier_hz,))
            result = read(lambda: self._before_sound(entry.number * TAKE_ATTEMPTS))
            return replace(
                blank,
                level_db_spl=float(result.level_db),
                weighting=result.weighting,
                under_range=bool(result.under_range),
                peak_drive_vpp=ultrasound.drive_vpp if ultrasound else 0.0,
            )

        reading, is_new = self._ledger.next([sound, seconds, stored_tags], label, place, perform)
        self._progress.note(reading, is_new)
        return reading

    def _record(self, entry: Entry, stimulus: Stimulus, names: list[str]) -> TakeEntry:
        verdicts = [(sound, self._exposure.allows(sound)) for sound in _ultrasound(stimulus)]
        allowed = [sound for sound, is_allowed in verdicts if is_allowed]
        entry = replace(
            entry,
            skipped_hz=tuple(sorted({sound.carrier_hz for sound, is_allowed in verdicts if not is_allowed})),
            peak_drive_vpp=max((sound.drive_vpp for sound in allowed), default=0.0),
        )
        sounds = (
            self.run.store_sounds({**stimulus.references, **stimulus.played})
            if isinstance(stimulus, Playback)
            else {}
        )
        if (verdicts and not allowed) or not names:
            return TakeEntry(
                **vars(entry), attempts=(), clips=dict.fromkeys(names, OVER_EXPOSURE), sounds=sounds
            )

        def play(attempt: int, start_phones: Callable[[], None]) -> Timeline:
            count = entry.number * TAKE_ATTEMPTS + attempt

            def ready() -> None:
                self._before_sound(count)
                start_phones()

            number = self.seed * _MARKERS_PER_RUN + count
            if isinstance(stimulus, Playback):
                return self._stage.play(number, stimulus, ready)
            return self._stage.play_steps(
                number, [sound for sound in allowed if isinstance(sound, Step)], ready
            )

        attempts, clips, audio = record_take(self._hardware.recorders, names, play, self._failing)
        clips |= {
            name: self.run.store_clip(entry.number, name, clips[name], each) for name, each in audio.items()
        }
        return TakeEntry(**vars(entry), attempts=attempts, clips=clips, sounds=sounds)


def _ultrasound(stimulus: Stimulus) -> list[Step | Ultrasound]:
    if isinstance(stimulus, Steps):
        return list(stimulus.steps)
    return [stimulus.ultrasound] if stimulus.ultrasound else []


def _middle_carrier_hz(stimulus: Stimulus) -> float:
    return median([sound.carrier_hz for sound in _ultrasound(stimulus)] or [1.0])
