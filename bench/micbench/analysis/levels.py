"""Stored takes as rows of levels, and as aligned audio."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

import numpy as np
import pandas as pd

from micbench.analysis.alignment import aligned
from micbench.analysis.probes import ProbeLevels, probe_levels
from micbench.errors import InputError
from micbench.runs.records import Alignment
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import Audio
from micbench.signals.timeline import BODY_START_S, Timeline

COLUMNS = (
    *("phone", "take", "label", "seating", "distance_m", "status", "detail", "carrier_hz", "drive_vpp"),
    *("level_db", "level_db_spl", "noise_db", "off_axis_db", "room_error_db"),
    *("step_noise_db", "place_in_burst", "probe_hz", "depth"),
)


@dataclass(frozen=True)
class _StoredClip:
    """Equal when the audio is, whichever Take object it came by."""

    checksum: int
    alignment: Alignment
    timeline: Timeline
    take: Take = field(compare=False)
    phone: str = field(compare=False)


@lru_cache(maxsize=512)  # Adaptive scripts ask for the same levels again and again.
def _probe_levels(clip: _StoredClip) -> ProbeLevels:
    return probe_levels(clip.take.recording(clip.phone), clip.alignment, clip.timeline)


def levels(*takes: Take) -> pd.DataFrame:
    """The level of every step in `takes`: a DataFrame with a row for each phone and step.

    A recording that is not valid gives one row, with its status and no level. The takes' axes and tags
    are columns too.

    `level_db` and `noise_db` are in dB SPL with a meter, and against the pilot without one.
    `step_noise_db` is `noise_db`, or more where a bump or a voice disturbed the step.
    `off_axis_db` is what the phone lost by standing beside the axis; it has not been added back.
    `room_error_db` is the standard error that room modes leave in the pilot's calibration.
    `probe_hz` is the probe as it was played, which hops by up to 40 Hz.
    `place_in_burst` counts a burst's steps from 1, and is 0 in a take without bursts.
    """
    clips = [(take, phone) for take in takes if not take.entry.sounds for phone in take.clips]
    if not clips:
        return pd.DataFrame(columns=list(COLUMNS), dtype=float)
    parts = [_rows(take, phone) for take, phone in clips]
    counts = [np.size(part["level_db"]) for part in parts]
    rows = pd.DataFrame(
        {
            name: np.concatenate(
                [np.full(count, part[name]) for part, count in zip(parts, counts, strict=True)]
            )
            for name in COLUMNS
        }
    )
    own = pd.DataFrame([{**take.tags, **take.placement.axes} for take, _ in clips])
    own = own.drop(columns=list(COLUMNS), errors="ignore").iloc[np.repeat(own.index, counts)]
    return rows.join(own.reset_index(drop=True))


def measured_probes(take: Take, phone: str) -> ProbeLevels:
    """What a take's steps left in a phone's recording, whose markers must have been found."""
    clip = take.clips[phone]
    assert clip.alignment
    timeline = take.entry.attempts[clip.attempt]
    return _probe_levels(_StoredClip(clip.checksum, clip.alignment, timeline, take, phone))


def _places_in_bursts(timeline: Timeline) -> list[int]:
    steps = (step for step in timeline.steps if not step.is_check)
    places = accumulate(steps, lambda place, step: place + 1 if step.depth else 0, initial=0)
    has_bursts = timeline.has_bursts
    return [place * has_bursts for place in places if place]


def _rows(take: Take, phone: str) -> dict:
    clip, place, pilot = take.clips[phone], take.placement, take.entry.pilot
    rows = dict.fromkeys(COLUMNS, np.nan) | {
        "phone": phone,
        "take": take.number,
        "label": take.label,
        "seating": place.seating,
        "distance_m": place.distance_m or np.nan,
        "status": clip.status,
        "detail": clip.detail,
        "drive_vpp": take.entry.peak_drive_vpp or np.nan,
    }
    if clip.status != Status.OK or clip.alignment is None:
        return rows
    timeline = take.entry.attempts[clip.attempt]
    measured, steps = measured_probes(take, phone), timeline.probed[1:-1]
    rows["place_in_burst"] = _places_in_bursts(timeline)
    rows["carrier_hz"] = carriers_hz = np.array([step.carrier_hz for step in steps])
    rows["drive_vpp"] = [step.drive_vpp for step in steps]
    rows["probe_hz"], rows["depth"] = np.reshape([(step.probe_hz, step.depth) for step in steps], (-1, 2)).T
    pilot_db = 0.0
    if pilot:
        # The meter weighted the pilot's tones, so the phone's copy of them is weighted alike.
        shares = measured.pilot_tone_shares
        pilot_db = pilot.level_db_spl - 10 * np.log10(shares @ pilot.tone_weights)
        # The meter meets other room modes than the phone, with the same spread.
        rows["room_error_db"] = 10 / np.log(10) * shares.std() / shares.mean() * np.sqrt(2 / len(shares))
    rows["level_db"] = level_db = 20 * np.log10(measured.amplitude[1:-1] + 1e-12) + pilot_db
    rows["level_db_spl"] = level_db if pilot else np.nan
    rows["noise_db"] = 20 * np.log10(measured.noise[1:-1]) + pilot_db
    rows["step_noise_db"] = rows["noise_db"] + 20 * np.log10(measured.disturbance[1:-1])
    rows["off_axis_db"] = 0.0
    if place.distance_m:
        conditions = take.header.conditions
        diameter_m = conditions.emitter_diameter_m
        rows["off_axis_db"] = conditions.air.off_axis_loss_db(
            carriers_hz, diameter_m, take.offset_m(phone), place.distance_m
        )
    return rows


def step_lag_s(take: Take, phone: str) -> float:
    """How much later than the timeline says the steps lie in a valid clip."""
    return measured_probes(take, phone).lag_s


def heard(take: Take, phone: str, rate_hz: int = 16_000) -> Audio:
    """What `phone` recorded of the body of `take`, at `rate_hz` and in step with the loudspeaker."""
    return heard_channels(take, phone, rate_hz)[0]


def heard_channels(take: Take, phone: str, rate_hz: int = 16_000) -> list[Audio]:
    """As `heard`, for each of the phone's microphones."""
    clip = take.clips[phone]
    if clip.status != Status.OK or clip.alignment is None:
        raise InputError(f"take {take.number} of {phone} is invalid ({clip.status}), so it cannot be scored")
    timeline = take.entry.attempts[clip.attempt]
    return [
        aligned(channel, clip.alignment, timeline.duration_s, rate_hz).cut(BODY_START_S, timeline.body_s)
        for channel in take.channels(phone)
    ]
