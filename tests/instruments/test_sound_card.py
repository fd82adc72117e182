"""The sound card driver through real PortAudio, on a private PulseAudio null sink that hears itself."""

import ctypes.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.instruments import card_scenes, pulse
from tests.needs import need


@pytest.fixture(scope="module")
def null_sink():
    need(ctypes.util.find_library("portaudio"), "libportaudio2")
    need(list(Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pulse.so")), "libasound2-plugins")
    need(shutil.which("pulseaudio"), "pulseaudio")
    with pulse.null_sink(card_scenes.RATE_HZ) as environment:
        yield environment


@pytest.mark.parametrize("scene", [scene.__name__ for scene in card_scenes.SCENES])
def test_through_portaudio(null_sink, scene):
    command = [sys.executable, card_scenes.__file__, scene]
    result = subprocess.run(command, env=null_sink, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
