"""Finding the phones that suppress noise. They fade steady tones, so they are measured in bursts."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from micbench.analysis.levels import measured_probes
from micbench.analysis.tones import MAX_PILOT_FADE_DB
from micbench.rig.rig import Rig
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.stimuli import Bursts, Probe, Step

LEARNING_S = 5.5  # WebRTC's suppressor can take this long to turn on a steady sound.
RELEASE_S = 0.8  # Of bursts. With their rests, a suppressor has let go by the end.


def has_bursts(take: Take) -> bool:
    return any(timeline.has_bursts for timeline in take.entry.attempts)


def suppressing_phones(takes: Iterable[Take]) -> set[str]:
    """The phones whose noise suppression shows in `takes`, which must be of one seating.

    A suppressor that is still learning fades the pilot within a take. One that has settled leaves
    less of the pilot after steady steps than after bursts.
    """
    faded: set[str] = set()
    closings_db: dict[str, tuple[list[float], list[float]]] = {}
    for take in (take for take in takes if not take.entry.sounds):
        for phone, clip in take.clips.items():
            if clip.status == Status.NOISE_SUPPRESSION:
                faded.add(phone)
            if clip.status in (Status.OK, Status.NOISE_SUPPRESSION) and clip.alignment:
                closing_db = measured_probes(take, phone).pilot_over_markers_db[-1]
                closings_db.setdefault(phone, ([], []))[has_bursts(take)].append(closing_db)
    losses_db = {
        phone: np.median(bursts_db) - np.median(steady_db)
        for phone, (steady_db, bursts_db) in closings_db.items()
        if steady_db and bursts_db
    }
    # A bump over one marker looks like a fade, but leaves bursts and steady steps alike.
    return {phone for phone in faded if losses_db.get(phone, np.inf) > MAX_PILOT_FADE_DB / 2} | {
        phone for phone, loss_db in losses_db.items() if loss_db > MAX_PILOT_FADE_DB
    }


def find_suppressing_phones(
    rig: Rig, carrier_hz: float, drive_vpp: float, distance_m: float, **details: Any
) -> set[str]:
    """Play a steady probe and then bursts of it, and name the phones that need `Bursts` in place of `Steps`.

    It takes about 10 s. `drive_vpp` should be the lowest that will be used, so that no phone clips.
    `carrier_hz` and `distance_m` hardly matter, and the `details` go to `Rig.take`.
    """
    stimuli = Probe(carrier_hz, drive_vpp, LEARNING_S), Bursts([Step(carrier_hz, drive_vpp, RELEASE_S)])
    return suppressing_phones(
        take
        for stimulus in stimuli
        for take in rig.take_in_turns(stimulus, distance_m, label="suppression", **details)
    )
