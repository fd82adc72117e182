from tests.devices.peers import run_checks
from tests.instruments.test_sound_card import null_sink  # noqa: F401


def test_a_local_microphone_through_portaudio(null_sink, tmp_path):  # noqa: F811
    run_checks([], "local_checks.py", tmp_path, null_sink)
