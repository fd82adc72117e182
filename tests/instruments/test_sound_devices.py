"""Choosing inputs and outputs, with sounddevice's own matching of names, on a list such as Windows gives."""

import ctypes.util
from unittest.mock import Mock

import pytest

from micbench_instruments import SettingError, open_input, open_player, sound_card
from tests.needs import need

HOST_APIS = ["MME", "Windows WASAPI"]
DEVICES = [
    (name, host_api, inputs, outputs)
    for host_api in range(2)
    for name, inputs, outputs in [
        ("Speakers (Focusrite USB)", 0, 2),
        ("Analogue 1 + 2 (Focusrite USB)", 2, 0),
        ("Speakers (Realtek Audio)", 0, 2),
        ("Microphone (Realtek Audio)", 2, 0),
        ("Line In (Realtek Audio)", 2, 0),
        ("Line (Umik-1  Gain: 18dB)", 2, 0),
    ]
]


@pytest.fixture
def opened(monkeypatch):
    """The names of the devices that each stream is opened on."""
    need(ctypes.util.find_library("portaudio"), "libportaudio2")
    import sounddevice

    keys = ("name", "hostapi", "max_input_channels", "max_output_channels")
    devices = [
        dict(zip(keys, device, strict=True), index=index, default_samplerate=48_000)
        for index, device in enumerate(DEVICES)
    ]

    def query_devices(device=None, kind=None):
        return devices[sounddevice._get_device_id(device, kind, raise_on_error=True)] if kind else devices

    def transfer(device, *_, inputs=0, **__):
        pairs = (
            zip(device, ("input", "output"), strict=True)
            if isinstance(device, tuple)
            else [(device, "input")]
        )
        names.append([sound_card._describe(query_devices(*pair)).name for pair in pairs])
        return Mock()

    names = []
    monkeypatch.setattr(sounddevice, "query_devices", query_devices)
    monkeypatch.setattr(sounddevice, "query_hostapis", lambda index: {"name": HOST_APIS[index]})
    for kind in ("input", "output"):
        monkeypatch.setattr(sounddevice, f"check_{kind}_settings", Mock())
    monkeypatch.setattr(sound_card, "Transfer", transfer)
    return names


def test_a_card_records_from_its_own_input(opened):
    output, line_in = (
        "Speakers (Focusrite USB), Windows WASAPI",
        "Analogue 1 + 2 (Focusrite USB), Windows WASAPI",
    )
    with open_player(output, 48_000) as card:
        card.record(0.1)
        card.stream(print, 480, 0.1)
    assert opened == [[line_in], [line_in, output]]


def test_of_two_inputs_one_must_be_named(opened):
    with pytest.raises(SettingError, match=r"input_device.*Line In \(Realtek Audio\), MME"):
        open_player("Realtek MME", 48_000).record(0.1)
    open_player("Realtek MME", 48_000, input_device="Line Realtek MME").record(0.1)
    assert opened == [["Line In (Realtek Audio), MME"]]


def test_a_microphone_with_no_outputs_can_be_named(opened):
    open_input("umik wasapi", 48_000).record(0.1)
    assert opened == [["Line (Umik-1  Gain: 18dB), Windows WASAPI"]]
