"""Recordings that come as files: of the stimulus file, or from a phone's own app during a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from micbench.analysis.alignment import MarkerSearch
from micbench.analysis.validation import CUT_SHORT, MUTED, NO_MARKER, check_clip
from micbench.carriers.stimulus import read_stimulus
from micbench.carriers.sweeps import SWEEP
from micbench.errors import InputError
from micbench.report.report import Report
from micbench.rig.config.spelling import did_you_mean
from micbench.runner.benches import new_run_folder
from micbench.runner.experiments import find_experiment
from micbench.runner.running import analyze_run
from micbench.runs.records import OK, Alignment, Clip, Conditions, Header, Phone, Placement, TakeEntry
from micbench.runs.run import Run, check_unused, now
from micbench.signals.audio import Audio, read_channels
from micbench.signals.timeline import Timeline

MIN_RECORDING_RATE_HZ = 16_000
MARGIN_S = 0.1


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
    stimulus = read_stimulus(stimulus_folder)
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
    options = experiment.stored(experiment.parse(stimulus.options()))
    phones = tuple(Phone(name, "file", source="file") for name in names)
    header = Header("table3", options, 0, "imported", Conditions(), phones)
    run = Run.create(out, header)
    for index, timeline in enumerate(timelines):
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
                peak_drive_vpp=max(step.drive_vpp for step in timeline.steps),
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
