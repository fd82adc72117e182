"""Off means off: the output is on only while a live controller asks, and only a person starts it again."""

import contextlib
import ctypes
import os
import re
import signal
import socket
import tempfile
import threading
import time
from pathlib import Path

import pytest
import tomli_w

from micbench.errors import HardwareError
from micbench.lab import Probe, Run, Step, Sweep, open_bench
from micbench.rig.config.bench_reader import parse_bench, read_bench
from micbench.rig.drivers.hardware import open_output
from micbench.rig.drivers.parts import OpenParts
from micbench.rig.safety import guard, watchdog
from micbench.rig.safety.locks import InstrumentLock, held_locks, lock_folder
from micbench.rig.safety.output import KEEP_ON_S
from micbench.runner.benches import Embedded
from micbench.sim.bench import SimBench
from micbench_instruments import InstrumentError
from tests.benches import command, phone, settings_with, wait_for
from tests.forking import exit_status, forked
from tests.rig.safety_checks import (
    ENDINGS,
    live,
    long_take,
    real_time_bench,
    seconds_until,
    seconds_until_off,
    watching,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
NOBODY = 65534
TONE = Step(27_000, 0.5)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with real_time_bench(tmp_path) as (sim, path), watching(path) as is_on:
        yield sim, path, is_on


@contextlib.contextmanager
def guarded_output(settings):
    """The generator alone under a watchdog, set up and off."""
    with guard.guarded(settings, "a test") as dog, OpenParts(settings) as parts:
        output = open_output(parts, dog)
        output.prepare_tone(TONE, 1)
        yield output


def stays_off_until_the_end(process, is_on):
    """Returns the run's exit status."""
    while process.is_alive():
        assert not is_on()
        time.sleep(0.01)
    assert not is_on()
    return exit_status(process)


@pytest.mark.parametrize(
    "ending",
    ["SIGINT to the group", "SIGTERM", "SIGHUP", "SIGKILL to the group", "exception", "closed terminal"],
)
def test_the_output_goes_off_however_a_run_ends(bench, tmp_path, ending):
    _, status = seconds_until_off(bench[1], tmp_path, ending)

    assert status == ENDINGS[ending][2] or (ending == "closed terminal" and status != 0)
    assert Run(tmp_path / "run").is_partial


def test_the_watchdogs_limits_add_up_to_under_two_seconds():
    assert KEEP_ON_S + watchdog.PATIENCE_S + 2 * watchdog.POLL_S < 2


@pytest.mark.parametrize("start", [long_take, live])
def test_a_suspended_controller_loses_the_output_and_does_not_get_it_back(bench, tmp_path, start):
    _, path, is_on = bench
    with start(path, tmp_path, is_on) as run:
        os.kill(run.pid, signal.SIGSTOP)
        seconds_until(lambda: not is_on())
        os.kill(run.pid, signal.SIGCONT)

        assert stays_off_until_the_end(run, is_on) == 3
    assert "suspended or stuck" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("generator", ["siglent", "rigol"])
def test_the_watchdog_speaks_each_makes_dialect(tmp_path, generator):
    with real_time_bench(tmp_path, generator=generator) as (sim, path), abandoned(sim, path) as dog:
        dog.close()
        assert dog._process.wait(30) == 0 and not sim.generator.output_on


@pytest.mark.parametrize("keys", [{"one_connection": True}, {}], ids=["stated", "unstated"])
def test_a_hung_controller_that_holds_the_only_connection_is_ended(tmp_path, keys):
    with real_time_bench(tmp_path, keys) as (sim, path):
        sim.generator.one_connection = True
        with long_take(path, tmp_path, lambda: sim.generator.output_on) as run:
            os.kill(run.pid, signal.SIGSTOP)
            seconds_until(lambda: not sim.generator.output_on)
            assert exit_status(run) == -signal.SIGKILL
        wait_for(lambda: not held_locks(), "the watchdog to end")
        with watching(path) as is_on:
            assert not is_on()
    assert "BY HAND" not in (tmp_path / "log").read_text()


def test_off_reaches_a_generator_whose_only_connection_a_healthy_run_holds(tmp_path):
    with real_time_bench(tmp_path, {"one_connection": True}) as (sim, path):
        sim.generator.one_connection = True
        with long_take(path, tmp_path, lambda: sim.generator.output_on) as run:
            assert command("off", "--bench", path).exit_code == 0
            assert stays_off_until_the_end(run, lambda: sim.generator.output_on) == 3


@pytest.mark.parametrize("how", ["off", "SIGSTOP"])
def test_a_sound_card_that_stands_in_for_the_generator_falls_silent(tmp_path, how):
    with (
        real_time_bench(tmp_path, wiring="sound_card") as (_, path),
        watching(path) as is_on,
        long_take(path, tmp_path, is_on) as run,
    ):
        if how == "off":
            assert command("off", "--bench", path).exit_code == 0
        else:
            os.kill(run.pid, signal.SIGSTOP)
        seconds_until(lambda: not is_on())
        assert stays_off_until_the_end(run, is_on) == (3 if how == "off" else -signal.SIGKILL)


def test_off_from_another_account_with_no_bench_file_stops_the_run(bench, tmp_path, monkeypatch):
    _, path, is_on = bench
    with tempfile.TemporaryDirectory() as name:
        shared = Path(name)
        shared.chmod(0o755)
        monkeypatch.setenv("MICBENCH_LOCK_DIR", str(shared / "locks"))
        with long_take(path, tmp_path, is_on) as run:
            second = command("run", "table3", "--bench", path, "--out", tmp_path / "second")
            assert second.exit_code == 3 and is_on() and not (tmp_path / "second").exists()
            assert re.search(rf"in use by .*process {run.pid}.*long_probe", second.stderr)

            user = NOBODY if os.getuid() == 0 else None
            with forked(shared / "log", "off", user=user, TMPDIR=str(tmp_path)) as off:
                assert exit_status(off) == 0, (shared / "log").read_text()
            assert stays_off_until_the_end(run, is_on) == 3
        assert f"process {run.pid}" in (shared / "log").read_text()
    assert "micbench off" in (tmp_path / "log").read_text()


def test_the_lock_folder_is_no_accounts_own(monkeypatch, tmp_path):
    monkeypatch.delenv("MICBENCH_LOCK_DIR")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    assert lock_folder() == Path("/tmp/micbench-locks")


def test_off_with_a_broken_bench_file_stops_the_run(bench, tmp_path):
    _, path, is_on = bench
    (tmp_path / "b.toml").write_text(path.read_text().replace("[generator]", "[generator"))
    with guarded_output(read_bench(path)) as output:
        with pytest.raises(HardwareError, match="micbench off"), output.on(20):
            result = command("off", "--bench", "b.toml")
            assert result.exit_code == 0 and "needs mending" in result.stderr and not is_on()
        with pytest.raises(HardwareError, match="micbench off"), output.on(20):
            pass
        assert not is_on()


@pytest.mark.parametrize(
    ("right", "wrong"), [("", ""), ("max_vpp", "maxvpp"), ("= 2.0", "= 2Vpp"), ("[meter]", "[metre")]
)
def test_off_needs_nothing_of_the_bench_file_but_the_address(bench, tmp_path, right, wrong):
    sim, path, is_on = bench
    (tmp_path / "bench.toml").write_text(path.read_text().replace(right, wrong))
    sim.generator.press_output_key()
    assert is_on()
    assert command("off").stdout == "The output is off.\n" and not is_on()


def test_off_never_claims_what_it_could_not_confirm(bench):
    sim, path, _ = bench
    nothing = command("off")
    assert nothing.exit_code == 2 and "nothing was switched off" in nothing.stderr
    Path("b.toml").write_text(path.read_text().replace("[generator]", "[generator]\nchanel = 2"))
    doubtful = command("off", "--bench", "b.toml")
    assert doubtful.exit_code == 2 and "did you mean channel?" in doubtful.stderr
    sim.generator.faults.inject("unreachable")
    unreachable = command("off", "--bench", path)
    assert unreachable.exit_code == 3 and "BY HAND" in unreachable.stderr and not unreachable.stdout


def test_off_for_one_bench_leaves_another_running_and_says_so(bench, tmp_path):
    _, path, is_on = bench
    with SimBench([phone("iPhone SE2")]) as idle, guarded_output(read_bench(path)) as output, output.on(20):
        (tmp_path / "idle.toml").write_text(tomli_w.dumps(idle.bench_file()))
        assert "Another bench is still in use" in command("off", "--bench", "idle.toml").stdout
        assert is_on()


def test_off_between_takes_ends_the_script_and_the_next_run_is_free(bench, tmp_path):
    _, path, _ = bench
    with pytest.raises(HardwareError, match="micbench off"), open_bench(path, tmp_path / "stopped"):
        command("off")
    with open_bench(path, tmp_path / "next") as rig:
        assert rig.read_meter(TONE, seconds=0.1).level_db_spl


@pytest.mark.parametrize("generator", ["keysight", "siglent", "rigol"])
@pytest.mark.parametrize("stimulus", [Probe(27_000, 0.5, 1), Sweep(range(24_000, 29_000, 100), 0.5)])
def test_the_front_panels_key_stops_the_run(tmp_path, generator, stimulus):
    with SimBench([phone("iPhone SE2")], room="free", generator=generator) as sim:
        presses, on_after = [], []

        def press_once_on():
            on_after.extend([sim.generator.output_on] * len(presses))
            if (
                sim.generator.output_on
                and not presses
                and threading.current_thread() is threading.main_thread()
            ):
                presses.append(sim.generator.press_output_key())

        sim.clock.on_advance(press_once_on)
        with open_bench(Embedded(sim, settings_with(sim, meter=None)), tmp_path) as rig:
            for _ in range(2):
                with pytest.raises(HardwareError, match="front panel"):
                    rig.take(stimulus, 0.3)
    assert presses and on_after and not any(on_after)


def test_a_press_of_the_key_is_not_hidden_by_another_fault():
    with SimBench([phone("iPhone SE2")]) as sim, OpenParts(parse_bench(sim.bench_file()), sim.clock) as parts:
        output = open_output(parts, None)
        output.prepare_tone(TONE, 1)
        with pytest.raises(HardwareError, match="front panel"), output.on(1):
            sim.generator.press_output_key()
            raise InstrumentError("the meter is over range")


def test_a_healthy_controller_is_never_taken_for_a_frozen_one(bench):
    _, path, is_on = bench
    longer_than_its_patience_s = watchdog.PATIENCE_S + 0.3
    with guarded_output(read_bench(path)) as output:
        # With the output off, even a call that holds every thread up, as a long analysis can.
        ctypes.PyDLL(None).usleep(round(1e6 * longer_than_its_patience_s))
        with output.on(20):
            time.sleep(longer_than_its_patience_s)  # As a lab's meter driver might.
            assert is_on()


def test_a_stream_that_stops_asking_loses_the_output(bench):
    _, path, is_on = bench
    with (
        guarded_output(read_bench(path)) as output,
        pytest.raises(HardwareError, match="stuck"),
        output.on(600),
    ):
        output.keep_on()
        seconds_until(lambda: not is_on())


def test_a_driver_call_that_hangs_loses_the_output_long_before_the_plan_ends(tmp_path):
    with (
        real_time_bench(tmp_path, {"timeout_s": 1}) as (_, path),
        watching(path) as is_on,
        guarded_output(read_bench(path)) as output,
    ):
        output.generator.trigger = lambda: wait_for(lambda: not is_on(), "the watchdog", seconds=30)
        with pytest.raises(HardwareError, match="stuck"), output.on(600):
            output.trigger()
        assert not is_on()


def test_without_its_watchdog_the_output_goes_off_and_stays_off(bench):
    _, path, is_on = bench
    with guarded_output(read_bench(path)) as output:
        with pytest.raises(HardwareError, match="watchdog has died"), output.on(20):
            output._watchdog._process.kill()
            output._clock.sleep(20)
        with pytest.raises(HardwareError, match="watchdog has died"), output.on(1):
            pass
        assert not is_on()


@contextlib.contextmanager
def abandoned(sim, path):
    """Yields a watchdog whose controller has left the output on. Closing it is the controller's death."""
    dog = guard.Watchdog(read_bench(path), "a test")
    try:
        dog.ask_for_output(60)
        sim.generator.press_output_key()
        yield dog
    finally:
        dog._process.kill()


def test_on_a_lost_link_the_watchdog_warns_keeps_trying_and_holds_the_lock(bench, capfd):
    sim, path, _ = bench
    with abandoned(sim, path) as dog:
        sim.generator.faults.inject("unreachable")
        dog.close()

        with pytest.raises(HardwareError, match="in use by"):
            guard.Watchdog(read_bench(path), "a second run")
        wait_for(lambda: "BY HAND" in capfd.readouterr().err, "the warning", pause_s=0.1)
        assert sim.generator.output_on
        sim.generator.faults.inject("unreachable", 0)
        assert dog._process.wait(30) == 0 and not sim.generator.output_on


def test_the_watchdog_ends_once_off_is_confirmed_though_the_generator_then_goes_away(bench, capfd):
    sim, path, _ = bench
    with abandoned(sim, path) as dog:
        dog.close()
        wait_for(lambda: not sim.generator.output_on, "the watchdog")
        time.sleep(watchdog.STRAGGLER_S / 2)
        sim.generator.faults.inject("unreachable")
        assert dog._process.wait(30) == 0 and "BY HAND" not in capfd.readouterr().err


def test_an_unwritable_lock_folder_is_named(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("MICBENCH_LOCK_DIR", str(bench[1] / "locks"))  # Under a file.
    result = command("run", "table3", "--bench", bench[1], "--out", tmp_path / "run")
    assert result.exit_code == 3 and "lock folder" in result.stderr and "MICBENCH_LOCK_DIR" in result.stderr
    assert command("off", "--bench", bench[1]).exit_code == 0


def test_what_others_leave_in_the_lock_folder_is_never_acted_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MICBENCH_LOCK_DIR", str(tmp_path / "locks"))
    monkeypatch.setattr("micbench.rig.safety.emergency.CONFIRMATION_S", 0)
    (mine := tmp_path / "mine.txt").write_text("private")
    locks = [InstrumentLock.of(name) for name in ("text", "link", "pipe")]
    with socket.create_server(("127.0.0.1", 0)) as bait, contextlib.ExitStack() as stack:
        address = f"TCPIP0::127.0.0.1::{bait.getsockname()[1]}::SOCKET"
        for lock in locks:
            stack.enter_context(lock.acquire(f"\x1b[2J\nprocess {os.getpid()}, {address}"))
        for lock in locks[1:]:
            lock.path.with_suffix(".holder").unlink()
        for suffix in (".holder", ".stop"):
            locks[1].path.with_suffix(suffix).symlink_to(mine)
        os.mkfifo(locks[2].path.with_suffix(".holder"))
        InstrumentLock.of("linked lock").path.symlink_to(mine)

        result = command("off")
        assert [lock.holder for lock in locks] == [
            f"[2Jprocess {os.getpid()}, {address}",
            "another run",
            "another run",
        ]
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()
    assert result.exit_code == 3 and "has not confirmed" in result.stderr and mine.read_text() == "private"
