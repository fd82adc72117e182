"""What the takes show of each phone's timing and settings, and of the sound card's true rate."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

import pandas as pd

from micbench.doctor.checks import Check, Verdict
from micbench.doctor.ramp import LABEL, heard_steps
from micbench.rig.rig import Rig
from micbench.runs.records import Clip
from micbench.runs.take import Take
from micbench_devices import concerns

TIMING, SETTINGS, CARD_RATE = "timing", "settings", "card's rate"
RESAMPLED_TOP_HZ = 25_000  # The first step above 24 kHz can still hold an echo of the one before.


def check_timing(take: Take) -> Iterator[Check]:
    """A run measures all of these again by itself, so they are only shown."""
    drifts_ppm = []
    for phone, clip in take.clips.items():
        for concern in concerns(clip.settings):
            yield Check(SETTINGS, Verdict.NOTE, concern, phone)
        if phone in take.valid_phones and clip.alignment:
            drifts_ppm.append(clip.alignment.drift_ppm)
            yield Check(
                TIMING,
                Verdict.OK,
                ", ".join([*_delays(clip), f"its clock is {drifts_ppm[-1]:+.0f} ppm"]),
                phone,
            )
    if drifts_ppm:
        yield Check(
            CARD_RATE, Verdict.OK, f"its clock is {-median(drifts_ppm):+.0f} ppm from the phones' median"
        )


def check_card_carriers(rig: Rig) -> Check:
    """Where the card is the generator. Resampling to 48 kHz removes every carrier above 24 kHz."""
    ramp = [take for take in rig.run.takes if take.label == LABEL]
    repeats = [pair for pair in pairwise(ramp) if len({take.entry.peak_drive_vpp for take in pair}) == 1]
    highest_hz = pd.concat(heard_steps(*pair) for pair in repeats).carrier_hz.max()
    detail = f"the phones hear its carriers up to {highest_hz / 1e3:g} kHz"
    if highest_hz > RESAMPLED_TOP_HZ:
        return Check(CARD_RATE, Verdict.OK, detail)
    cure = "Set that rate in the system's sound settings too, and test it with micbench doctor --loopback"
    return Check(CARD_RATE, Verdict.FAILED, f"{detail} only, so the system seems to resample. {cure}")


def _delays(clip: Clip) -> list[str]:
    wordings = {
        "start_up_s": "its microphone starts in {:.0f} ms",
        "late_s": "its sound arrives {:.0f} ms late",
    }
    return [
        words.format(1000 * float(clip.settings[key]))
        for key, words in wordings.items()
        if key in clip.settings
    ]
