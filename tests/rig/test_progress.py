import io
import re
import sys
import threading

import pytest

from micbench.rig.events import Answered, Expected, Finished, Notice, Prompt, Stored
from micbench.rig.progress import Progress
from micbench.runs.records import Placement, TakeEntry


def take(number, is_new=True):
    entry = TakeEntry(
        number=number, request="", label="[b]probe", placement=Placement(0.3), attempts=(), clips={}
    )
    return Stored(None, entry, is_new)


def play(*script, is_shown=True):
    """Numbers in the script are seconds that pass."""
    now_s = 0
    progress = Progress(is_shown, lambda: now_s)
    for step in script:
        if isinstance(step, int):
            now_s += step
        else:
            progress(step)


def moved(seconds):
    return Prompt("Move the emitter", "move"), seconds, Answered()


def test_a_log_gets_plain_lines_whose_time_left_ignores_setting_up_and_resumed_takes(capsys):
    play(Expected(12), take(1, is_new=False), 300, take(2), 4, take(3))
    assert capsys.readouterr().err.splitlines() == [
        "   2  [b]probe, 0.30 m  (10 to go)",
        "   3  [b]probe, 0.30 m  (9 to go, about 36 s left)",
    ]


def test_the_operators_moves_count_but_one_long_break_does_not(capsys):
    play(Expected(9), take(1), *moved(10), 2, take(2), *moved(3600), 2, take(3), *moved(10), 2, take(4))
    assert capsys.readouterr().err.endswith("(5 to go, about 60 s left)\n")


def test_notices_show_even_without_progress(capsys):
    play(Expected(2), take(1), Notice("Mind the [beam]"), is_shown=False)
    assert capsys.readouterr().err == "Mind the [beam]\n"


@pytest.mark.parametrize("last", [Prompt("Move the emitter", "move"), Finished(None)])
def test_a_terminal_gets_a_bar_that_needs_no_thread_and_makes_way(monkeypatch, last):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    progress, threads = Progress(True), set(threading.enumerate())
    for event in (Expected(4), take(1), take(2)):
        progress(event)
    assert re.search(r"━.*2 of 4 takes, about \d+ s left", terminal.getvalue().splitlines()[-1])
    assert set(threading.enumerate()) <= threads
    progress(last)
    assert terminal.getvalue().endswith("\x1b[2K") and sys.stderr is terminal  # The bar's line is erased.
