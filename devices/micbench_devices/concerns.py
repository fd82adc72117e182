"""What a phone's own report of a take says that may spoil a measurement."""

from collections.abc import Mapping

EFFECTS = {
    "noise_suppressor": "noise suppression",
    "automatic_gain_control": "automatic gain control",
    "echo_canceller": "echo cancelling",
}
# The other sources are chosen in order to hear what an ordinary app hears, processing included.
MEASURING_SOURCES = ("voice_recognition", "unprocessed", "browser")


def concerns(settings: Mapping[str, str]) -> list[str]:
    """A sentence with the cause and the cure for each worry in a recording's `settings`."""
    sentences = []
    if others := settings.get("other_inputs"):
        sentences.append(
            f"it records from {settings.get('input', 'an unnamed input')!r}, and also has {others}. "
            "Unplug any headset, and switch Bluetooth off"
        )
    if settings.get("host_api") in ("MME", "Windows DirectSound"):
        sentences.append(
            f"Windows may resample and enhance what it records through {settings['host_api']}. "
            "Add WASAPI to the device's name"
        )
    left_on = [name for key, name in EFFECTS.items() if settings.get(key) == "on"]
    if left_on and settings.get("source") in MEASURING_SOURCES:
        cure = "another browser" if settings["source"] == "browser" else "another audio source"
        sentences.append(f"it did not switch off {' or '.join(left_on)} when asked. Try {cure}")
    return sentences
