"""Recordings that come as files: of the stimulus file, or from a phone's own app during a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from micbench.carriers.cutting import Microphone, cut_stimulus, cut_takes
from micbench.carriers.responses import SWEEP
from micbench.carriers.stimulus import read_stimulus
from micbench.errors import InputError
from micbench.report.report import Report
from micbench.rig.config.spelling import did_you_mean
from micbench.runner.analysing import analyze_run
from micbench.runner.benches import new_run_folder
from micbench.runner.experiments import find_experiment
from micbench.runs.records import Clip, Conditions, Header, Phone, Placement, TakeEntry
from micbench.runs.run import Run, check_unused, now
from micbench.runs.status import Status


def _stored(run: Run, index: int, number: int, phone: str, microphone: Microphone) -> Clip:
    """The microphone's cut `index`, stored as the phone's clip of take `number`."""
    cut = microphone.cuts[index]
    clip = replace(cut.clip, settings=microphone.settings)
    return run.store_clip(number, phone, clip, cut.audio, *cut.others) if cut.audio else clip


def _by_name(path: Path, microphones: Sequence[Microphone]) -> dict[str, Microphone]:
    if len(microphones) == 1:
        return {path.stem: microphones[0]}
    return {f"{path.stem} (channel {mic.settings['channel']})": mic for mic in microphones}


def import_recordings(stimulus_folder: Path, recordings: Sequence[Path], out: Path | None = None) -> Report:
    """Table III's carrier columns from `recordings` of the stimulus file that is in `stimulus_folder`.

    A phone is named after its file. Channels that heard the sweep differently each get a row of their own.
    `out` is the new run's folder.
    """
    stimulus = read_stimulus(stimulus_folder)
    timelines, names = stimulus.timelines(), [path.stem for path in recordings]
    out = out or new_run_folder("import")
    check_unused(out)
    for name, path in zip(names, recordings, strict=True):
        if names.count(name) > 1:
            raise InputError(f"two recordings would both be the phone {name!r}: rename one")
        if not path.is_file():
            raise InputError(f"there is no file {path}")

    microphones: dict[str, Microphone] = {}
    for path in recordings:
        microphones |= _by_name(path, cut_stimulus(path, timelines))
    experiment = find_experiment("table3")
    options = experiment.stored(experiment.parse(stimulus.options()))
    phones = tuple(Phone(name, "file", source="file") for name in microphones)
    header = Header("table3", options, 0, "imported", Conditions(), phones)
    run = Run.create(out, header)
    for index, timeline in enumerate(timelines):
        clips = {name: _stored(run, index, index + 1, name, mic) for name, mic in microphones.items()}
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


def attach_recording(folder: Path, phone: str, path: Path) -> Report:
    """Cut the recording at `path`, from `phone`'s own app, into the takes of the run in `folder`.

    Takes that the phone already has are kept.
    """
    run = Run(folder)
    own_app = [known.name for known in run.phones if not known.is_controlled]
    if phone not in own_app:
        raise InputError(f'{folder} has no phone of kind "app" named {phone!r}{did_you_mean(phone, own_app)}')
    with run.exclusively():
        entries = [take.entry for take in run.takes if phone in take.clips and take.entry.attempts]
        entries = [entry for entry in entries if entry.clips[phone].status != Status.OK]
        if not entries:
            raise InputError(f"{phone} has all its takes already")
        microphone = cut_takes(path, [entry.attempts for entry in entries])
        if not any(cut.audio for cut in microphone.cuts):
            clip = microphone.cuts[0].clip
            raise InputError(
                f"{path} holds none of the takes that {phone} lacks: is it from this run? "
                f"({clip.status}: {clip.detail})"
            )
        for index, entry in enumerate(entries):
            if microphone.cuts[index].audio or not entry.clips[phone].file:
                clip = _stored(run, index, entry.number, phone, microphone)
                run.store(replace(entry, clips=entry.clips | {phone: clip}))
    return analyze_run(run)
