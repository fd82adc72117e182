"""How converted speech is changed before it becomes babble."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from micbench.speech.babble.vocoder import POINTS_HZ, Frames

OCTAVES_HZ = (125, 250, 500, 1_000, 2_000, 4_000, 8_000)


@dataclass(frozen=True)
class Style:
    """The defaults change nothing, and are the MyBabble paper's."""

    tracks: int = 8
    tempo: float = 1.0
    range_db: float = np.inf
    """Frames this far below the loud ones count as pauses, and are cut."""
    flattening: float = 0.0
    """0 keeps the speech's own rise and fall in level, and 1 removes it."""
    contrast: float = 1.0
    """Scales how far each sound's envelope lies from the speaker's average."""
    pitch_swing: float = 1.0
    """Scales how far the pitch strays from the speaker's median."""
    colour: float = 1.0
    """1 keeps the speaker's long-time spectrum, and 0 is white. Weak bands are the cheapest to mask."""
    octaves_db: tuple[float, ...] = (0.0,) * len(OCTAVES_HZ)
    """Added to that spectrum at OCTAVES_HZ."""

    @classmethod
    def read(cls, path: Path) -> Style:
        values = json.loads(path.read_text("utf-8"))
        return cls(**values | {"octaves_db": tuple(values["octaves_db"])})

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n", "utf-8")

    def applied_to(self, speech: Frames) -> Frames:
        """All but the tempo and the tracks, which are set as the babble is made."""
        added_db = np.interp(np.log(POINTS_HZ.clip(1)), np.log(OCTAVES_HZ), self.octaves_db)
        spectrum = self.colour * speech.long_time_spectrum + (added_db * np.log(10) / 10).astype(np.float32)
        speech = speech[speech.within_db(self.range_db)]
        median_hz = np.median(speech.pitch_hz[speech.pitch_hz > 0])
        swing = np.where(speech.pitch_hz > 0, (speech.pitch_hz / median_hz) ** self.pitch_swing, 0)
        mean, level = speech.shape.mean(axis=0), (1 - self.flattening) * speech.level
        styled = Frames(median_hz * swing, mean + self.contrast * (speech.shape - mean))
        for _ in range(3):  # Setting either disturbs the other, less each time.
            styled = styled.with_level(level).with_spectrum(spectrum)
        return styled
