"""The loudspeaker's level, which someone may have turned while a run was stopped."""

from typing import cast

from micbench.errors import HardwareError
from micbench.rig.events import notify
from micbench.rig.journal import Journal, Request
from micbench.rig.metering import Metering, pilot_tone_weights
from micbench.rig.taking import TAKE_ATTEMPTS
from micbench.runs.records import PilotLevel, Placement, Reading

# Two readings of an untouched loudspeaker agree this well. Keeping the first spares the run a step of noise.
UNCHANGED_WITHIN_DB = 0.3
MAX_PLAYBACK_CHANGE_DB = 1.0


class Loudspeaker:
    """What the meter has read of the loudspeaker. After a resume it is read again before it is relied on.

    The pilot's level turns a phone's levels into dB SPL. It is read once for each place of the loudspeaker.
    """

    def __init__(self, journal: Journal, metering: Metering) -> None:
        self._journal, self._metering = journal, metering
        self._pilot_readings: dict[tuple, Reading] = {}
        self._pilots_now: dict[tuple, PilotLevel] = {}
        self._replayed: tuple[Request, Reading] | None = None

    def read_pilot_once(self, place: Placement) -> None:
        """Have the journal hold a reading for this place of the loudspeaker."""
        key, request = _where(place), Request([None, 0.0], "pilot", place, {})
        if key in self._pilot_readings:
            return
        reading = self._journal.stored(request)
        if reading is None:
            entry = self._journal.arrange(request)
            level = self._metering.read_pilot(entry.number * TAKE_ATTEMPTS)
            reading = self._journal.store_reading(entry, level)
            self._pilots_now[key] = PilotLevel(float(level.level_db), pilot_tone_weights(level.weighting))
        self._pilot_readings[key] = cast(Reading, reading)

    def pilot_now(self, place: Placement) -> PilotLevel:
        """The pilot's level for a new take."""
        key = _where(place)
        if key not in self._pilots_now:
            stored = self._pilot_readings[key]
            level = self._metering.read_pilot(stored.number * TAKE_ATTEMPTS)
            level_db, stored_db = float(level.level_db), cast(float, stored.level_db_spl)
            if abs(level_db - stored_db) <= UNCHANGED_WITHIN_DB:
                level_db = stored_db
            else:
                notify(
                    f"The loudspeaker's level has changed by {level_db - stored_db:+.1f} dB "
                    "since the run began. New takes are calibrated against its new level."
                )
            self._pilots_now[key] = PilotLevel(level_db, pilot_tone_weights(level.weighting))
        return self._pilots_now[key]

    def note_reading(self, request: Request, stored: Reading | None) -> None:
        """Note a script's reading of its own audio, as for a talker's level. A new one is not `stored`."""
        self._replayed = (request, stored) if stored and not stored.under_range else None

    def check_unchanged(self, place: Placement) -> None:
        """Before a new playback, whose level the script may have set by a reading from before the resume."""
        if not self._replayed:
            return
        request, stored = self._replayed
        if (stored.placement.batch, stored.placement.seating) == (place.batch, place.seating):
            audio, seconds = request.what
            self._journal.arrange(request)
            level = self._metering.read(audio, seconds, stored.number * TAKE_ATTEMPTS, steady=True)
            if abs(change_db := level.level_db - cast(float, stored.level_db_spl)) > MAX_PLAYBACK_CHANGE_DB:
                raise HardwareError(
                    f"the loudspeaker's level has changed by {change_db:+.1f} dB since the run began, so new "
                    "takes would not match the stored ones. Turn it back, then resume the run"
                )
            self._replayed = None


def _where(place: Placement) -> tuple:
    """A swap of phones may shift the loudspeaker or the meter too."""
    return place.batch, place.talker, place.distance_m if place.talker else None
