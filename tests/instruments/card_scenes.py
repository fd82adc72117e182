"""Scenes for test_sound_card.py. Each runs in a new process, as PortAudio reads its environment only once."""

import ctypes
import sys
import time

import numpy as np
import pytest

from micbench_instruments import (
    DropoutError,
    InstrumentError,
    SettingError,
    check_loopback,
    list_sound_cards,
    open_input,
    open_player,
)

RATE_HZ = 96_000


def noise(seconds):
    return np.random.default_rng(0).uniform(-0.5, 0.5, round(seconds * RATE_HZ)).astype(np.float32)


def position(part, whole):
    for start in np.flatnonzero(whole == part[0]):
        if np.array_equal(whole[start : start + len(part)], part):
            return start
    raise DropoutError("the samples did not come back bit for bit")


def what_is_played_comes_back_bit_for_bit():
    (name,) = (card.name for card in list_sound_cards() if card.name.startswith("pulse"))
    played = noise(5)
    with open_player(name, RATE_HZ) as card:
        card.play(np.column_stack([played, played]))
        assert position(card.record(0.2), played) > 0
        assert position(open_input(name, RATE_HZ).record(0.2), played) > 0
        card.stop()
        assert not card.record(0.5)[-1000:].any()


def the_first_and_last_frames_are_played():
    import sounddevice

    played, heard = noise(0.1), []
    with (
        sounddevice.InputStream(
            RATE_HZ, 0, "pulse", 1, callback=lambda block, *_: heard.append(block.copy())
        ),
        open_player("pulse", RATE_HZ) as card,
    ):
        card.play(np.column_stack([played, played]))
        card.wait()
        sounddevice.sleep(300)
    position(played, np.concatenate(heard)[:, 0])


def a_starved_stream_raises():
    with open_player("pulse", RATE_HZ) as card:
        card.play(np.zeros((RATE_HZ, 2)))
        ctypes.PyDLL(None).usleep(600_000)  # Holds the interpreter's lock, which the callback needs.
        with pytest.raises(DropoutError):
            card.wait()


def a_rate_that_is_only_resampled_is_found_out():
    with open_player("pulse", 2 * RATE_HZ) as card:
        assert check_loopback(card, 30_000) == pytest.approx(0, abs=1)
        with pytest.raises(InstrumentError, match=r"60000 Hz comes back|dropped out") as caught:
            check_loopback(card, 60_000)
        if caught.type is DropoutError:
            raise caught.value


def a_stream_hears_its_own_output():
    played, heard = noise(1), []

    def process(block):
        part = played[len(heard) * len(block) :][: len(block)]
        heard.append(block)
        return np.column_stack([part, part])

    with open_player("pulse", RATE_HZ) as card:
        report = card.stream(process, 4800, 1)
        assert len(heard) == 20
        assert position(played[:4800], np.concatenate(heard)) > 0 and 0 < report.latency_s < 1
        with pytest.raises(ZeroDivisionError):
            card.stream(lambda block: 1 / 0, 4800, 1)


def a_stream_is_no_later_after_a_stall():
    played, heard = noise(4), []

    def process(block):
        part = played[len(heard) * len(block) :][: len(block)]
        heard.append(block)
        if len(heard) == 20:
            time.sleep(1)
        return np.column_stack([part, part])

    with open_player("pulse", RATE_HZ) as card:
        assert card.stream(process, 4800, 4).dropouts
    before, after = (
        position(played[start:][:100], np.concatenate(heard)) - start for start in (0, round(2.5 * RATE_HZ))
    )
    assert after - before < 0.5 * RATE_HZ


def a_wrong_name_or_rate_says_what_would_do():
    with pytest.raises(SettingError, match=r"'Scarlett'.*pulse, ALSA"):
        open_player("Scarlett", RATE_HZ)
    with pytest.raises(SettingError, match=r"pulse.*9600000 Hz.*default rate is \d+ Hz"):
        open_player("pulse", 100 * RATE_HZ)


SCENES = [
    what_is_played_comes_back_bit_for_bit,
    the_first_and_last_frames_are_played,
    a_starved_stream_raises,
    a_rate_that_is_only_resampled_is_found_out,
    a_stream_hears_its_own_output,
    a_stream_is_no_later_after_a_stall,
    a_wrong_name_or_rate_says_what_would_do,
]

if __name__ == "__main__":
    for attempts_left in reversed(range(8)):  # A busy computer really does drop out.
        try:
            globals()[sys.argv[1]]()
            break
        except DropoutError:
            if not attempts_left:
                raise
