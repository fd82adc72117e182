"""What became of a phone's part of a take."""

from enum import StrEnum


class Status(StrEnum):
    """A clip's status. Runs store these spellings, so none may change.

    A recorder that fails gives a few words of its own, such as "offline", so a status is typed as `str`.
    """

    OK = "ok"

    # The phone did not record.
    SKIPPED = "skipped"
    OFF_AXIS = "off axis"
    NOT_ATTACHED = "not attached"

    # The recording cannot be used.
    SILENT = "silent"
    NO_MARKER = "no marker"
    CUT_SHORT = "cut short"
    MUTED = "muted"
    NOISE_GATE = "noise gate"
    CLIPPING = "clipping"
    LOST_SAMPLES = "lost samples"
    NOISE_SUPPRESSION = "noise suppression"
    PILOT_LOST = "pilot lost"
    PROBE_CHANGED = "probe changed"

    # The file cannot be used.
    UNREADABLE = "unreadable"
    FILE_DAMAGED = "file damaged"
    WRONG_PLAYBACK_RATE = "wrong playback rate"
