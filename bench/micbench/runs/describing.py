"""A journal's entry in a few words, for the progress lines and the report's player."""

from micbench.runs.records import Answer, Entry, Reading


def describe_entry(entry: Entry) -> str:
    """Such as "sweep, 0.5 Vpp, 0.30 m"."""
    words = [entry.label]
    if entry.peak_drive_vpp:
        words.append(f"{entry.peak_drive_vpp:.3g} Vpp")
    if entry.placement.distance_m:
        words.append(f"{entry.placement.distance_m:.2f} m")
    words += [
        f"{name} {value:g}" if isinstance(value, float) else value
        for name, value in entry.placement.axes.items()
    ]
    if isinstance(entry, Answer):
        words.append(f"{entry.prompt} {entry.answer}".strip())
    if entry.skipped_hz:
        words.append(f"{len(entry.skipped_hz)} carriers skipped for exposure")
    if isinstance(entry, Reading) and entry.level_db_spl is not None:
        words.append(f"{entry.level_db_spl:.1f} dB{entry.weighting}")
    return ", ".join(words)
