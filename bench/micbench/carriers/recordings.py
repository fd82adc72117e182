"""Recordings that come as files: of the stimulus file, or from a phone's own app during a run."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError

from micbench.analysis.alignment import MarkerSearch
from micbench.analysis.validation import CUT_SHORT, MUTED, NO_MARKER, check_clip
from micbench.carriers.sweeps import SWEEP
from micbench.errors import InputError
from micbench.report.report import Report
from micbench.rig.config.bench_reader import did_you_mean, read_text
from micbench.runner.benches import new_run_folder
from micbench.runner.experiments import find_experiment
from micbench.runner.running import analyze_run
from micbench.runs.records import OK, Alignment, Clip, Conditions, Header, Phone, Placement, TakeEntry
from micbench.runs.run import Run, check_unused, now
from micbench.signals.audio import Audio, read_channels, write_wav
from micbench.signals.stimuli import Sweep, carriers_between
from micbench.signals.timeline import Timeline, emitter_track, loudspeaker_track, schedule

FILE_RATE_HZ = 192_000
FILE_DRIVES = (1.0, 0.5, 0.25)  # The lower two show the square law, and stand in where a phone compresses.
FILE_PEAK = 0.9
FILE_MARKER_RMS = 0.05
FILE_LEAD_S = 0.5  # Players fade in, and cut the end short.
MIN_RECORDING_RATE_HZ = 16_000
MARGIN_S = 0.1


@dataclass(frozen=True)
class StimulusFile:
    """What stimulus.json holds."""

    start_hz: float
    stop_hz: float
    step_hz: float
    version: int = 1

    def timelines(self) -> list[Timeline]:
        carriers_hz = carriers_between(self.start_hz, self.stop_hz, self.step_hz)
        # The markers follow from the sweep, so that a recording of another sweep is not taken for this one's.
        first = zlib.crc32(np.array(carriers_hz, "<f8").tobytes()) * len(FILE_DRIVES)
        return [
            schedule(first + index, Sweep(carriers_hz, drive).steps)
            for index, drive in enumerate(FILE_DRIVES)
        ]


_STIMULUS_FILE = TypeAdapter(StimulusFile)


def write_stimulus(
    folder: Path, start_hz: float = 20_000, stop_hz: float = 35_000, step_hz: float = 100
) -> Path:
    """A carrier sweep for any player: channel 1 is the loudspeaker's, channel 2 the emitter's."""
    stimulus = StimulusFile(float(start_hz), float(stop_hz), float(step_hz))
    timelines = stimulus.timelines()
    if (folder / "stimulus.json").exists() and _read_stimulus(folder) != stimulus:
        raise InputError(f"{folder} holds another sweep, which its recordings need. Choose another --out")
    lead = np.zeros(round(FILE_LEAD_S * FILE_RATE_HZ), np.float32)
    left = [loudspeaker_track(timeline, None, FILE_MARKER_RMS, FILE_RATE_HZ) for timeline in timelines]
    right = [emitter_track(timeline, 1 / FILE_PEAK, FILE_RATE_HZ) for timeline in timelines]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "stimulus.json").write_bytes(_STIMULUS_FILE.dump_json(stimulus, indent=2))
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    channels = (Audio(np.concatenate([lead, *tracks, lead]), FILE_RATE_HZ) for tracks in (left, right))
    write_wav(folder / "stimulus.wav", *channels, subtype="PCM_24")
    return folder / "stimulus.wav"


def _read_stimulus(folder: Path) -> StimulusFile:
    path = folder / "stimulus.json"
    if not path.is_file():
        raise InputError(f"{folder} has no stimulus.json: give the folder that `micbench stimulus` wrote")
    try:
        return _STIMULUS_FILE.validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {error.errors()[0]['msg']}") from None


def _cut(path: Path, takes: Sequence[Sequence[Timeline]]) -> list[tuple[Clip, Audio | None]]:
    """Each take's first valid attempt in the file, from the channel that holds the most of them."""
    best: list[tuple[Clip, Audio | None]] = []
    for channel in sorted(read_channels(path), key=lambda channel: -channel.rms):
        if channel.rate_hz < MIN_RECORDING_RATE_HZ:
            raise InputError(
                f"{path} is sampled at {channel.rate_hz} Hz; the markers need {MIN_RECORDING_RATE_HZ} or more"
            )
        search = MarkerSearch(channel)
        found = [_cut_take(channel, search, attempts) for attempts in takes]
        best = max(best or found, found, key=lambda cuts: sum(clip.status == OK for clip, _ in cuts))
        if all(clip.status == OK for clip, _ in best):
            break
    return best


def _cut_take(
    recording: Audio, search: MarkerSearch, attempts: Sequence[Timeline]
) -> tuple[Clip, Audio | None]:
    clips = [
        replace(check_clip(recording, timeline, search), attempt=index)
        for index, timeline in enumerate(attempts)
    ]
    clip = next((clip for clip in clips if clip.status == OK), clips[0])
    if not clip.alignment:
        return clip, None
    start_s = round((clip.alignment.start_s - MARGIN_S) * recording.rate_hz) / recording.rate_hz
    audio = recording.cut(start_s, attempts[clip.attempt].duration_s * 1.001 + 2 * MARGIN_S)
    return replace(
        clip, alignment=Alignment(clip.alignment.start_s - start_s, clip.alignment.drift_ppm)
    ), audio


def _stored(run: Run, number: int, phone: str, path: Path, cut: tuple[Clip, Audio | None]) -> Clip:
    clip = replace(cut[0], settings={"source": "file", "file": path.name})
    return run.store_clip(number, phone, clip, cut[1]) if cut[1] else clip


def import_recordings(stimulus_folder: Path, recordings: Sequence[Path], out: Path | None = None) -> Report:
    """Table III's carrier columns from recordings of the stimulus file. A phone is named after its file."""
    stimulus = _read_stimulus(stimulus_folder)
    timelines, names = stimulus.timelines(), [path.stem for path in recordings]
    out = out or new_run_folder("import")
    check_unused(out)
    for name, path in zip(names, recordings, strict=True):
        if names.count(name) > 1:
            raise InputError(f"two recordings would both be the phone {name!r}: rename one")
        if not path.is_file():
            raise InputError(f"there is no file {path}")

    cuts = {name: _whole_or_nothing(path, timelines) for name, path in zip(names, recordings, strict=True)}
    experiment = find_experiment("table3")
    sweep = {name: getattr(stimulus, name) for name in ("start_hz", "stop_hz", "step_hz")}
    phones = tuple(Phone(name, "file", source="file") for name in names)
    header = Header("table3", experiment.stored(experiment.parse(sweep)), 0, "imported", Conditions(), phones)
    run = Run.create(out, header)
    for index, (timeline, drive) in enumerate(zip(timelines, FILE_DRIVES, strict=True)):
        clips = {
            name: _stored(run, index + 1, name, path, cuts[name][index])
            for name, path in zip(names, recordings, strict=True)
        }
        run.store(
            TakeEntry(
                number=index + 1,
                request="",
                label=SWEEP,
                placement=Placement(),
                peak_drive_vpp=drive,
                attempts=(timeline,),
                clips=clips,
            )
        )
    run.amend(replace(run.header, finished=now()))
    return analyze_run(run, experiment)


def _whole_or_nothing(path: Path, timelines: Sequence[Timeline]) -> list[tuple[Clip, Audio | None]]:
    """One bad file never costs the others their rows."""
    try:
        cuts = _cut(path, [[timeline] for timeline in timelines])
    except InputError as error:
        return [(Clip("unreadable", str(error)), None)] * len(timelines)
    statuses = {clip.status for clip, _ in cuts}
    if statuses & {NO_MARKER, CUT_SHORT, MUTED} and statuses != {NO_MARKER}:
        partial = Clip(CUT_SHORT, "the recording holds only part of the stimulus")
        partial = next((clip for clip, _ in cuts if clip.status == MUTED), partial)
        return [(Clip(partial.status, partial.detail), audio) for _, audio in cuts]
    return cuts


def attach_recording(folder: Path, phone: str, path: Path) -> Report:
    """Cut a phone's own recording of a run into that run's takes. Takes that it already has are kept."""
    run = Run(folder)
    own_app = [each.name for each in run.phones if each.kind == "app"]
    if phone not in own_app:
        raise InputError(f'{folder} has no phone of kind "app" named {phone!r}{did_you_mean(phone, own_app)}')
    with run.exclusively():
        entries = [take.entry for take in run.takes if phone in take.clips and take.entry.attempts]
        entries = [entry for entry in entries if entry.clips[phone].status != OK]
        if not entries:
            raise InputError(f"{phone} has all its takes already")
        cuts = _cut(path, [entry.attempts for entry in entries])
        if not any(audio for _, audio in cuts):
            raise InputError(
                f"{path} holds none of the takes that {phone} lacks ({cuts[0][0].status}): "
                "is it from this run?"
            )
        for entry, cut in zip(entries, cuts, strict=True):
            if cut[1] or not entry.clips[phone].file:
                run.store(
                    replace(entry, clips=entry.clips | {phone: _stored(run, entry.number, phone, path, cut)})
                )
    return analyze_run(run)
