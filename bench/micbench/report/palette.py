"""Each phone's colour, which comes from its name."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

# Chosen to tell apart as thin lines on white. The first ten also serve lines that are not phones.
COLOURS = (
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f",
    "#bcbd22", "#17becf", "#1a237e", "#00695c", "#c400a8", "#7a0019", "#f2b900", "#7fb2ff",
    "#57d98a", "#5f6b00", "#ff9d8a", "#6a00f4",
)  # fmt: skip
MARKERS = "os^PX"
DASHES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Style:
    """How one phone is drawn. Colours repeat only beyond 20 phones, and then the dashes differ."""

    colour: str
    marker: str
    dash: str


def phone_styles(names: Iterable[str]) -> dict[str, Style]:
    """Each name asks for one colour. Where several ask for the same, all but the first take a free one."""
    digests = {name: zlib.crc32(name.encode()) for name in sorted(set(names))}
    styles: dict[str, Style] = {}
    waiting = list(digests)
    for attempt in range(len(digests) * len(COLOURS)):
        lap, shift = divmod(attempt, len(COLOURS))
        if shift == 0:
            taken = set()
        for name in waiting:
            marker, colour = divmod(digests[name], len(COLOURS))
            colour = (colour + shift) % len(COLOURS)
            if colour not in taken:
                taken.add(colour)
                styles[name] = Style(
                    COLOURS[colour], MARKERS[marker % len(MARKERS)], DASHES[lap % len(DASHES)]
                )
        waiting = [name for name in waiting if name not in styles]
        if not waiting:
            break
    return styles
