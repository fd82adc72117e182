"""One take: play, record on all phones, check each recording, and try again for those that failed."""

import copy
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from micbench.analysis.validation import LASTING_FAULTS, check_clip
from micbench.rig.drivers.hardware import retried
from micbench.rig.recorders import Recorders
from micbench.rig.safety.exposure import Exposure
from micbench.rig.transmitter import Transmitter, ultrasound_of
from micbench.runs.records import Clip, Entry, TakeEntry
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Playback, Steps, Stimulus
from micbench.signals.timeline import Timeline
from micbench_devices.recorder import PhoneError, Recording

TAKE_ATTEMPTS = 3
# Each seed has its own markers, so a recording of another run is never taken for this one's.
MARKERS_PER_RUN = 2**24
NOT_ATTACHED = Clip(Status.NOT_ATTACHED, "it records with its own app: add the file with `micbench attach`")
OVER_EXPOSURE = Clip(
    Status.SKIPPED, "its carriers would exceed the exposure limits: lower the drive, or empty the room"
)


class Attempt(NamedTuple):
    """One playing of a stimulus, with each phone's recording and the verdict on it."""

    timeline: Timeline
    recordings: dict[str, Recording | PhoneError]
    clips: dict[str, Clip]


class Taker:
    """Makes new takes and stores their audio.

    `before_sound` is told the number of each attempt just before it plays, to seed the simulator's noise.
    """

    def __init__(
        self,
        run: Run,
        transmitter: Transmitter,
        recorders: Recorders,
        exposure: Exposure,
        before_sound: Callable[[int], None],
    ) -> None:
        self._run, self._transmitter, self._recorders = run, transmitter, recorders
        self._exposure, self._before_sound = exposure, before_sound
        self._failing: set[str] = set()

    def take(self, entry: Entry, stimulus: Stimulus, phones: Sequence[str]) -> TakeEntry:
        """Complete the entry with what the phones record. Carriers over the exposure limits are left out."""
        ultrasound = ultrasound_of(stimulus)
        forbidden = [not self._exposure.allows(sound) for sound in ultrasound]
        allowed = [sound for sound, skip in zip(ultrasound, forbidden, strict=True) if not skip]
        skipped_hz = {sound.carrier_hz for sound, skip in zip(ultrasound, forbidden, strict=True) if skip}
        take = replace(
            TakeEntry(**vars(entry), attempts=(), clips=dict.fromkeys(phones, OVER_EXPOSURE)),
            skipped_hz=tuple(sorted(skipped_hz)),
            peak_drive_vpp=max((sound.drive_vpp for sound in allowed), default=0.0),
        )
        if isinstance(stimulus, Playback):
            take = replace(take, sounds=self._run.store_sounds({**stimulus.references, **stimulus.played}))
        if (ultrasound and not allowed) or not phones:
            return take
        if isinstance(stimulus, Steps):
            stimulus = copy.copy(stimulus)
            stimulus.steps = tuple(allowed)  # type: ignore[arg-type]
        return self._record(take, stimulus, phones)

    def note(self, take: TakeEntry) -> None:
        """A phone that failed its last take gets one try in the next, so as not to slow the others."""
        self._failing -= take.clips.keys()
        self._failing |= {phone for phone, clip in take.clips.items() if clip.status != Status.OK}

    def _record(self, take: TakeEntry, stimulus: Stimulus, phones: Sequence[str]) -> TakeEntry:
        recordings: dict[str, Recording | PhoneError] = {}
        timelines, clips = [], dict.fromkeys(phones, NOT_ATTACHED)
        pending = [phone for phone in phones if phone in self._recorders]
        for index in range(TAKE_ATTEMPTS):
            attempt = retried(partial(self._attempt, stimulus, pending, take.number * TAKE_ATTEMPTS + index))
            timelines.append(attempt.timeline)
            recordings |= attempt.recordings
            clips |= {phone: replace(clip, attempt=index) for phone, clip in attempt.clips.items()}
            pending = [phone for phone in pending if clips[phone].status not in (Status.OK, *LASTING_FAULTS)]
            if self._failing.issuperset(pending):
                break
        for phone, recording in recordings.items():
            if isinstance(recording, Recording) and len(recording.samples):
                channels = (Audio(samples, recording.rate_hz) for samples in recording.channels)
                clips[phone] = self._run.store_clip(take.number, phone, clips[phone], *channels)
        return replace(take, attempts=tuple(timelines), clips=clips)

    def _attempt(self, stimulus: Stimulus, phones: Sequence[str], number: int) -> Attempt:
        """Play the stimulus once while the phones record, and check each recording."""
        self._recorders.get_ready(phones)
        cue = self._transmitter.prepare(stimulus, self._run.header.seed * MARKERS_PER_RUN + number)
        self._before_sound(number)
        try:
            self._recorders.start()
            timeline = self._transmitter.play(cue)
        except Exception:
            self._recorders.stop()
            raise
        recordings = self._recorders.stop(timeline)
        with ThreadPoolExecutor(os.cpu_count()) as pool:  # The bench waits for this.
            clips = pool.map(partial(_check, stimulus, timeline), recordings.values())
        return Attempt(timeline, recordings, dict(zip(recordings, clips, strict=True)))


def _check(stimulus: Stimulus, timeline: Timeline, recording: Recording | PhoneError) -> Clip:
    if isinstance(recording, PhoneError):
        return Clip(recording.status, str(recording))
    played = stimulus.played.values() if isinstance(stimulus, Playback) else None
    clip = check_clip(Audio(recording.samples, recording.rate_hz), timeline, played=played)
    return replace(clip, settings=recording.settings)
