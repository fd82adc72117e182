"""Cutting takes out of a recording that came as a file, from each of its microphones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from micbench.analysis.alignment import MarkerSearch
from micbench.analysis.probes import ProbeLevels, probe_levels
from micbench.analysis.validation import check_clip
from micbench.carriers.playback_rate import resampled_rate_hz, slowed_rate_hz
from micbench.carriers.stimulus import FILE_RATE_HZ
from micbench.errors import InputError
from micbench.runs.records import Alignment, Clip
from micbench.runs.status import Status
from micbench.signals.audio import Audio, Channel, read_channels
from micbench.signals.timeline import Timeline

MIN_RECORDING_RATE_HZ = 16_000
MARGIN_S = 0.1
FLOAT_PEAK = 0.9
SAME_WITHIN = 0.1  # Of a step's amplitude, which is about 1 dB.


@dataclass(frozen=True)
class Cut:
    """One take in one channel. It has audio if both of its markers were found."""

    clip: Clip
    audio: Audio | None = None
    start_s: float = 0.0  # Where that audio starts in the file.
    others: tuple[Audio, ...] = ()  # The same stretch of the file's other channels.


@dataclass(frozen=True)
class Microphone:
    """One channel of a file, cut into takes."""

    settings: dict[str, str]  # What each of its clips records about the file.
    cuts: list[Cut]
    takes: Sequence[Sequence[Timeline]]  # Each take's attempts.

    @property
    def valid_count(self) -> int:
        return sum(cut.clip.status == Status.OK for cut in self.cuts)

    @cached_property
    def first_sweep(self) -> tuple[Timeline, ProbeLevels] | None:
        """The first take that was found whole, with its levels. In a stimulus file it is the loudest."""
        for cut, attempts in zip(self.cuts, self.takes, strict=True):
            if cut.audio and cut.clip.alignment:
                timeline = attempts[cut.clip.attempt]
                return timeline, probe_levels(cut.audio, cut.clip.alignment, timeline)
        return None

    def failed(self, status: str, detail: str) -> Microphone:
        """The same with this status on every take. The audio is kept, to be listened to."""
        return replace(self, cuts=[Cut(Clip(status, detail), cut.audio) for cut in self.cuts])


def cut_takes(path: Path, takes: Sequence[Sequence[Timeline]]) -> Microphone:
    """Each take's first valid attempt, found in the channel that holds the most of them.

    The other channels are cut alike, since an eavesdropper would keep whichever is best.
    """
    channels = read_channels(path)
    best = _ranked([_cut_channel(path, channel, takes) for channel in channels])[0]
    others = [channel for channel in channels if str(channel.number) != best.settings["channel"]]

    def with_others(cut: Cut) -> Cut:
        if not cut.audio:
            return cut
        rate_hz, duration_s = cut.audio.rate_hz, cut.audio.duration_s
        stretches = (channel.cut(cut.start_s, duration_s).at_rate(rate_hz) for channel in others)
        return replace(cut, others=tuple(stretch.cut(0, duration_s) for stretch in stretches))

    order = " ".join([best.settings["channel"], *(str(channel.number) for channel in others)])
    return Microphone(best.settings | {"channel_order": order}, list(map(with_others, best.cuts)), takes)


def cut_stimulus(path: Path, timelines: Sequence[Timeline]) -> list[Microphone]:
    """The microphones that heard the stimulus differently, or else just one. A bad file gets a status."""
    takes = [[timeline] for timeline in timelines]
    try:
        channels = sorted(read_channels(path), key=lambda channel: -channel.rms)
    except InputError as error:
        return [Microphone(_about(path), [Cut(Clip(Status.UNREADABLE, str(error)))] * len(takes), takes)]
    microphones = _ranked([_cut_channel(path, channel, takes) for channel in channels])
    distinct = microphones[:1]
    for microphone in microphones[1:]:
        if microphone.first_sweep and not any(_hear_alike(microphone, other) for other in distinct):
            distinct.append(microphone)
    if all(cut.clip.status == Status.NO_MARKER for cut in distinct[0].cuts) and (
        rate_hz := slowed_rate_hz(channels[0].loaded(), timelines[0])
    ):
        return [_wrongly_played(distinct[0], f"it was played too slowly, at {rate_hz / 1e3:g} kHz")]
    is_long_enough = channels[0].duration_s >= sum(timeline.duration_s for timeline in timelines)
    judged = [_whole_or_nothing(microphone, is_long_enough) for microphone in distinct]
    return sorted(judged, key=lambda microphone: int(microphone.settings["channel"]))


def _ranked(microphones: list[Microphone]) -> list[Microphone]:
    return sorted(microphones, key=lambda mic: (-mic.valid_count, not any(cut.audio for cut in mic.cuts)))


def _about(path: Path) -> dict[str, str]:
    return {"source": "file", "file": path.name}


def _cut_channel(path: Path, channel: Channel, takes: Sequence[Sequence[Timeline]]) -> Microphone:
    settings = {"channel": str(channel.number), "codec": channel.codec, "bit_rate": str(channel.bit_rate)}
    if channel.rate_hz < MIN_RECORDING_RATE_HZ:
        detail = (
            f"{path.name} is {channel.codec} sampled at {channel.rate_hz} Hz, "
            f"and the markers need {MIN_RECORDING_RATE_HZ} Hz or more: record at a higher quality"
        )
        cuts = [Cut(Clip(Status.UNREADABLE, detail))] * len(takes)
    else:
        recording = _within_full_scale(channel)
        search = MarkerSearch(recording)
        cuts = [_cut_take(recording, search, attempts, channel.damaged_s) for attempts in takes]
    return Microphone(_about(path) | settings, cuts, takes)


def _within_full_scale(channel: Channel) -> Audio:
    """Floats hold more than full scale without clipping. In any other codec, such a peak is a sign of it."""
    recording = channel.loaded()
    peak = max(recording.samples.max(), -recording.samples.min())
    is_float = channel.codec.startswith(("pcm_f32", "pcm_f64"))
    return recording.scaled(FLOAT_PEAK / peak) if is_float and peak > FLOAT_PEAK else recording


def _cut_take(
    recording: Audio, search: MarkerSearch, attempts: Sequence[Timeline], damaged_s: Sequence[float]
) -> Cut:
    clips = [
        replace(check_clip(recording, timeline, search), attempt=index)
        for index, timeline in enumerate(attempts)
    ]
    clip = next((clip for clip in clips if clip.status == Status.OK), clips[0])
    if not clip.alignment:
        return Cut(clip)
    take_s, drift_ppm = clip.alignment.start_s, clip.alignment.drift_ppm
    duration_s = attempts[clip.attempt].duration_s
    if inside_s := [time_s for time_s in damaged_s if take_s < time_s < take_s + duration_s]:
        clip = replace(clip, status=Status.LOST_SAMPLES, detail=f"the file is damaged at {inside_s[0]:.1f} s")
    start_s = round((take_s - MARGIN_S) * recording.rate_hz) / recording.rate_hz
    return Cut(
        replace(clip, alignment=Alignment(take_s - start_s, drift_ppm)),
        recording.cut(start_s, duration_s * 1.001 + 2 * MARGIN_S),
        start_s,
    )


def _hear_alike(first: Microphone, second: Microphone) -> bool:
    """Whether the two would give the same row, as the two channels of a mono recording do."""
    statuses = [[cut.clip.status for cut in microphone.cuts] for microphone in (first, second)]
    if statuses[0] != statuses[1] or not (first.first_sweep and second.first_sweep):
        return False
    one, other = first.first_sweep[1], second.first_sweep[1]
    allowed = SAME_WITHIN * np.maximum(one.amplitude, other.amplitude) + 3 * np.hypot(one.noise, other.noise)
    return bool((abs(one.amplitude - other.amplitude) <= allowed).all())


def _whole_or_nothing(microphone: Microphone, is_long_enough: bool) -> Microphone:
    """Figures need all of the stimulus, played at its own rate."""
    clips = {cut.clip.status: cut.clip for cut in microphone.cuts}
    suppresses = clips.keys() & {Status.NOISE_SUPPRESSION, Status.NOISE_GATE}
    if suppresses and is_long_enough and clips.keys() & {Status.MUTED, Status.CUT_SHORT, Status.NO_MARKER}:
        cause = "it erased parts of the stimulus, even short bursts: record with it switched off"
        return microphone.failed(Status.NOISE_SUPPRESSION, cause)
    if Status.MUTED in clips:
        return microphone.failed(Status.MUTED, clips[Status.MUTED].detail)
    if Status.CUT_SHORT in clips or (Status.NO_MARKER in clips and len(clips) > 1):
        return microphone.failed(Status.CUT_SHORT, "the recording holds only part of the stimulus")
    if microphone.first_sweep and (rate_hz := resampled_rate_hz(*microphone.first_sweep)):
        cause = (
            f"no carrier above {rate_hz / 2e3:g} kHz was heard, "
            f"as when the stimulus is played at {rate_hz / 1e3:g} kHz or less"
        )
        return _wrongly_played(microphone, cause)
    return microphone


def _wrongly_played(microphone: Microphone, cause: str) -> Microphone:
    cure = f"set the player, the operating system and the sound card to {FILE_RATE_HZ / 1e3:g} kHz"
    return microphone.failed(Status.WRONG_PLAYBACK_RATE, f"{cause}: {cure}")
