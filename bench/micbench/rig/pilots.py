"""The meter's reading of the loudspeaker's pilot, which turns a phone's levels into dB SPL."""

from typing import cast

from micbench.rig.events import notify
from micbench.rig.journal import Journal, Request
from micbench.rig.metering import Metering, pilot_tone_weights
from micbench.rig.taking import TAKE_ATTEMPTS
from micbench.runs.records import PilotLevel, Placement, Reading

# Two readings of an untouched loudspeaker agree this well. Keeping the first spares the run a step of noise.
UNCHANGED_WITHIN_DB = 0.3


class Pilots:
    """The pilot's level, read once for each place of the loudspeaker, and again after a resume."""

    def __init__(self, journal: Journal, metering: Metering) -> None:
        self._journal, self._metering = journal, metering
        self._readings: dict[tuple, Reading] = {}
        self._levels_now: dict[tuple, PilotLevel] = {}

    def read_once(self, place: Placement) -> None:
        """Have the journal hold a reading for this place of the loudspeaker."""
        key, request = _loudspeaker(place), Request([None, 0.0], "pilot", place, {})
        if key in self._readings:
            return
        reading = self._journal.stored(request)
        if reading is None:
            entry = self._journal.arrange(request)
            level = self._metering.read_pilot(entry.number * TAKE_ATTEMPTS)
            reading = self._journal.store_reading(entry, level)
            self._levels_now[key] = PilotLevel(float(level.level_db), pilot_tone_weights(level.weighting))
        self._readings[key] = cast(Reading, reading)

    def level_now(self, place: Placement) -> PilotLevel:
        """The level for a new take. Someone may have turned the loudspeaker while the run was stopped."""
        key = _loudspeaker(place)
        if key not in self._levels_now:
            stored = self._readings[key]
            level = self._metering.read_pilot(stored.number * TAKE_ATTEMPTS)
            level_db, stored_db = float(level.level_db), cast(float, stored.level_db_spl)
            if abs(level_db - stored_db) <= UNCHANGED_WITHIN_DB:
                level_db = stored_db
            else:
                notify(
                    f"The loudspeaker's level has changed by {level_db - stored_db:+.1f} dB "
                    "since the run began. New takes are calibrated against its new level."
                )
            self._levels_now[key] = PilotLevel(level_db, pilot_tone_weights(level.weighting))
        return self._levels_now[key]


def _loudspeaker(place: Placement) -> tuple:
    """A swap of phones may shift the loudspeaker or the meter too."""
    return place.batch, place.talker, place.distance_m if place.talker else None
