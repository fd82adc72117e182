import re
import socket
import zipfile
from dataclasses import replace
from importlib.metadata import version

import pytest
import tomli_w
from click.testing import CliRunner

from micbench.cli import micbench
from micbench.doctor.bench import bench_to_check
from micbench.doctor.examine import examine
from micbench.doctor.loopback import check_card_loopback
from micbench.doctor.parts import check_parts
from micbench.doctor.report import reporting
from micbench.doctor.stack import check_stack
from micbench.errors import HardwareError
from micbench.rig.config.bench_reader import read_bench
from micbench.rig.safety.guard import guarded
from micbench.runner.benches import Embedded
from micbench.signals.timeline import loudspeaker_track
from micbench.sim.bench import SimBench
from micbench.sim.physics.emitter import Emitter
from micbench.sim.physics.rooms import ROOMS
from micbench_instruments import RemoteOperator
from tests.benches import phone
from tests.doctor.benches import MOTO, OTHER, changed


def faults(results):
    return {(check.part, check.phone): check.detail for check in results.faults}


def verdicts(results, part):
    return [check.verdict for check in results.checks if check.part == part]


@pytest.fixture(autouse=True)
def brief_room_checks(monkeypatch, request):
    """They are a third of a run's cost, so only the tests that ask for `whole_room_checks` get them whole."""
    if "whole_room_checks" not in request.fixturenames:
        monkeypatch.setattr("micbench.doctor.room.ECHO_SPAN_HZ", 1000)
        monkeypatch.setattr("micbench.doctor.room.NOISE_READINGS", 1)


@pytest.fixture
def whole_room_checks():
    pass


def test_the_simulated_bench_passes_is_marked_and_leaves_only_its_report(
    tmp_path, monkeypatch, events, whole_room_checks
):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(micbench, ["doctor", "--bench", "sim", "--report", "doctor.zip"])
    assert result.exit_code == 0, result.output
    assert result.output.count("ok      demodulation") == 8
    assert "This bench is simulated" in result.output
    assert "aim" not in events
    assert "ok      room's echoes" in result.output
    (report,) = tmp_path.iterdir()
    files = texts(report)
    assert set(files) == {"checks.txt", "traffic.txt", "versions.txt"}
    assert result.output.startswith(files["checks.txt"])
    assert f"micbench {version('micbench')}" in files["versions.txt"]
    for sent in ("SOCKET > '*IDN?'", "> b'$H", "the meter on", "sound card > {'verb': 'play'"):
        assert re.search(rf"^ +\d+\.\d{{4}} .*{re.escape(sent)}", files["traffic.txt"], re.MULTILINE)


def texts(report):
    with zipfile.ZipFile(report) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_a_report_holds_no_key_token_or_recording(tmp_path, monkeypatch):
    urls, ask = [], RemoteOperator.ask

    def noting_url(operator, prompt, action, **details):
        urls.extend([details["url"]] if "url" in details else [])
        return ask(operator, prompt, action, **details)

    monkeypatch.setattr(RemoteOperator, "ask", noting_url)
    with (
        SimBench([MOTO, replace(OTHER, kind="browser")], meter="microphone") as sim,
        pytest.raises(HardwareError),
        reporting(tmp_path / "doctor.zip") as checks,
    ):
        secrets = {"browser": {"certificates": str(tmp_path)}, "adb": {"key": str(tmp_path / "adbkey")}}
        results = examine(changed(sim, **secrets), show=checks.append)
        raise HardwareError(f"nobody is at the terminal to answer: Open {urls[0]}")
    assert verdicts(results, "demodulation") == ["ok", "ok"]
    assert len(urls) == 1
    text = "".join(texts(tmp_path / "doctor.zip").values())
    assert "did not finish" in text
    keys = [
        path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".zip"
    ]
    assert sum("PRIVATE KEY" in key for key in keys) >= 2
    assert not [
        secret for key in [*keys, urls[0]] for secret in re.findall(r"[\w+-]{20,}", key) if secret in text
    ]
    assert "'verb': 'record'" in text
    assert max(map(len, text.splitlines())) < 1000  # A second of what that recorded is 384 kB.


def test_a_report_never_replaces_another_file(tmp_path):
    (path := tmp_path / "bench.toml").write_text("mine")
    result = CliRunner().invoke(micbench, ["doctor", "--bench", "sim", "--report", str(path)])
    assert (result.exit_code, path.read_text()) == (2, "mine")


def test_an_office_is_no_fault_and_its_echo_and_noise_are_measured(whole_room_checks):
    with SimBench([replace(OTHER, settled_suppression=True), MOTO], room="office") as sim:
        results = examine(Embedded(sim))
    details = {check.part: check.detail for check in results.checks}
    assert (faults(results), verdicts(results, "steady tones")) == ({}, ["note", "ok"])
    assert 42 <= float(details["room's noise"].split()[0]) <= 52
    # The standing wave goes back to the emitter and out again.
    assert pytest.approx(60, abs=4) in map(float, re.findall(r"(\d+) cm longer", details["room's echoes"]))
    assert re.search(r"starts in \d+ ms, its sound arrives \d+ ms late", details["timing"])


@pytest.mark.parametrize(("neighbour_echoes", "verdict"), [(0, "ok"), (3, "FAILED")])
def test_neighbours_in_the_stack_are_found_out(neighbour_echoes, verdict):
    with SimBench([OTHER, MOTO], room=replace(ROOMS["lab"], neighbour_echoes=neighbour_echoes)) as sim:
        (check,) = check_stack(Embedded(sim), None, "", print).checks
    assert (check.phone, check.verdict) == ("Moto", verdict)


def parts_of(sim, **sections):
    with bench_to_check(changed(sim, **sections), None) as checked:
        return {check.part: check for check in check_parts(checked.bench, 0.3, checked.clock)}


@pytest.mark.parametrize(("generator", "step_ms"), [("keysight", 16), ("siglent", 28), ("rigol", 256)])
def test_the_generators_step_is_timed_and_it_takes_modulation_in_at_the_greatest_drive(generator, step_ms):
    with SimBench([MOTO], room="office", generator=generator, turntable=True) as sim:
        parts = parts_of(sim, generator={"drive_vpp": 2})
    assert float(re.search(r"a step (\d+) ms", parts["generator"].detail)[1]) == pytest.approx(
        step_ms, rel=0.15
    )
    assert {parts[part].verdict for part in ("emergency stop", "speech set-up", "angle_deg")} == {"ok"}


def test_a_drive_too_high_for_modulation_in_is_noted():
    with SimBench([MOTO]) as sim:
        check = parts_of(sim, generator={"drive_vpp": 19, "max_vpp": 19})["speech set-up"]
    assert (check.verdict, "Lower the drive" in check.detail) == ("note", True)


def test_a_generator_with_one_connection_must_be_declared():
    with SimBench([MOTO]) as sim:
        sim.generator.one_connection = True
        assert "one_connection = true" in parts_of(sim)["emergency stop"].detail
        assert parts_of(sim, generator={"one_connection": True})["emergency stop"].verdict == "ok"


def test_a_card_that_only_pretends_to_play_its_rate_is_found_with_and_without_a_cable():
    with SimBench([phone("iPhone SE2")], wiring="sound_card") as sim:  # It still demodulates below 24 kHz.
        sim.card.system_rate_hz = 48_000
        assert "resample" in faults(examine(Embedded(sim)))["card's rate", ""]
        sim.card.is_looped_back = True
        assert "40000 Hz comes back" in faults(check_card_loopback(Embedded(sim), print))["card's rate", ""]
        sim.card.system_rate_hz = None
        assert verdicts(check_card_loopback(Embedded(sim), print), "card's rate") == ["ok"]


@pytest.mark.parametrize(
    "build",
    [
        {"wiring": "sound_card"},
        {"rail": "operator", "meter": "operator"},
        {"generator": "siglent", "meter": "xl2", "turntable": True},
        {"generator": "rigol", "meter": "usb_microphone"},
    ],
)
def test_other_wirings_pass(build):
    with SimBench([MOTO], **build) as sim:
        results = examine(Embedded(sim))
    assert (faults(results), verdicts(results, "demodulation")) == ({}, ["ok"])


def test_one_run_names_every_broken_part():
    with SimBench([MOTO, OTHER, replace(MOTO, name="Third")]) as sim:
        sim.generator.faults.inject("clamped_value")
        sim.card.faults.inject("dropout")
        sim.meter.faults.inject("over_range")
        sim.rail.faults.inject("alarm")
        sim.phones["Moto"].faults.inject("wireless_debugging")
        sim.phones["Other"].faults.inject("install_blocked")
        results = examine(Embedded(sim))
    details = faults(results)
    assert set(details) == {
        *((part, "") for part in ("generator", "sound card", "meter", "rail")),
        *(("link", name) for name in ("Moto", "Other")),
    }
    assert "adb tcpip" in details["link", "Moto"]
    assert "Install via USB" in details["link", "Other"]
    assert results.exit_status == 3


def test_the_sound_path_is_checked_without_a_broken_meter_or_phone():
    with SimBench([MOTO, OTHER]) as sim:
        sim.meter.faults.inject("over_range")
        sim.phones["Other"].faults.inject("offline")
        results = examine(Embedded(sim))
    assert set(faults(results)) == {("meter", ""), ("link", "Other")}
    assert verdicts(results, "demodulation") == verdicts(results, "Modulation In") == ["ok"]


def test_no_phone_is_a_hardware_fault():
    with SimBench([MOTO]) as sim:
        sim.phones["Moto"].faults.inject("offline")
        assert examine(Embedded(sim)).exit_status == 3


def test_a_dead_amplifier_is_named_after_a_ramp_that_ends_at_the_usual_drive(events):
    with SimBench([MOTO]) as sim:
        sim.room.faults.inject("amplifier_off")
        results = examine(Embedded(sim))
        assert not sim.generator.output_on
    assert "amplifier" in faults(results)["emitter", ""]
    assert results.exit_status == 3
    assert events == sorted(events)
    assert (events[0], events[-1]) == pytest.approx((0.002, 1.0))


def test_the_ramp_stops_early_when_the_amplifier_is_far_stronger_than_stated(events):
    with SimBench([MOTO]) as sim:
        sim.room.amplifier_gain_error_db = 30
        assert not examine(Embedded(sim)).faults
    assert max(events) < 0.05


def test_a_deaf_phone_fails_alone():
    with SimBench([MOTO, replace(OTHER, k2_per_pa=1e-12)]) as sim:
        results = examine(Embedded(sim))
    assert (set(faults(results)), results.exit_status) == ({("demodulation", "Other")}, 1)


def test_a_distorting_emitter_does_not_pass_for_demodulation():
    with SimBench([replace(MOTO, k2_per_pa=1e-12)], emitter=Emitter(distortion_db_spl=70)) as sim:
        assert "distortion" in faults(examine(Embedded(sim)))["emitter", ""]


def test_a_quiet_loudspeaker_is_named():
    with SimBench([MOTO]) as sim:
        results = examine(changed(sim, sound_card={"level_dbfs": -56}))
    assert "Turn it up" in faults(results)["pilot", ""]


def test_a_dead_loudspeaker_is_named_before_any_ultrasound(events, monkeypatch):
    monkeypatch.setattr(
        "micbench.rig.transmitter.loudspeaker_track", lambda *given: 0 * loudspeaker_track(*given)
    )
    with SimBench([MOTO]) as sim:
        results = examine(Embedded(sim))
    assert "left channel" in faults(results)["marker", ""]
    assert (results.exit_status, events) == (3, [])


def test_a_source_that_works_is_named_and_not_used():
    phones = [
        replace(MOTO, noise_suppression=True),
        replace(OTHER, silent_sources=("voice_recognition", "unprocessed")),
        replace(MOTO, name="Muted"),
    ]
    with SimBench(phones) as sim:
        sim.phones["Muted"].faults.inject("muted")
        results = examine(Embedded(sim))
    details = faults(results)
    (note,) = (check for check in results.checks if (check.part, check.phone) == ("audio source", "Moto"))
    assert (note.verdict, 'source = "unprocessed"' in note.detail) == ("note", True)
    assert 'source = "mic"' in details["audio source", "Other"]
    assert "none works" in details["audio source", "Muted"]
    assert (verdicts(results, "demodulation"), results.exit_status) == (["FAILED"], 1)


def test_a_wrong_card_voltage_is_corrected():
    with SimBench([MOTO]) as sim:
        results = examine(changed(sim, sound_card={"full_scale_vrms": 2.0}))
    assert float(faults(results)["Modulation In", ""].split("= ")[-1]) == pytest.approx(1.0, abs=0.05)


def test_a_missing_modulation_cable_is_named(monkeypatch):
    monkeypatch.setattr("micbench.sim.physics.wiring.CARD_PEAK_V", 0.0)
    with SimBench([MOTO]) as sim:
        assert "rear panel" in faults(examine(Embedded(sim)))["Modulation In", ""]


def test_a_shifted_stack_is_put_back(monkeypatch):
    with SimBench([MOTO, replace(OTHER, offset_m=0.2)]) as sim:
        aims_m, place = [], sim.room.place
        monkeypatch.setattr(sim.room, "place", lambda **new: (aims_m.append(new.get("aim_m")), place(**new)))
        assert not examine(Embedded(sim)).faults
    assert [aim_m for aim_m in aims_m if aim_m is not None][-2:] == [0.2, 0.0]


def test_a_taken_port_for_the_browser_page_is_named(tmp_path):
    with SimBench([MOTO, replace(OTHER, kind="browser")]) as sim:
        folder = {"certificates": str(tmp_path)}
        with socket.create_server(("127.0.0.1", 0)) as taken:
            address = {"address": f"127.0.0.1:{taken.getsockname()[1]}"}
            assert set(faults(examine(changed(sim, browser=folder | address)))) == {("browser page", "")}


def test_a_phone_with_its_own_app_is_said_to_be_unchecked():
    with SimBench([replace(OTHER, kind="app")]) as sim:
        checks = examine(Embedded(sim)).checks
    assert [(check.verdict, "micbench attach" in check.detail) for check in checks if check.phone] == [
        ("skipped", True)
    ]


def test_a_bench_file_is_checked_under_the_lock(tmp_path):
    path = tmp_path / "bench.toml"
    with SimBench([MOTO]) as sim:
        path.write_text(tomli_w.dumps(sim.bench_file()))
        with guarded(read_bench(path), "table3"):
            result = CliRunner().invoke(micbench, ["doctor", "--bench", str(path)])
    assert result.exit_code == 3
    assert "in use by" in result.output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "micbench init"),
        (["--bench", "sim", "--distance", "9m"], "0.1 to 5 m"),
        (["--bench", "sim", "--stack", "Nokia"], "has: Moto Z4"),
    ],
)
def test_bad_usage(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(micbench, ["doctor", *arguments])
    assert result.exit_code == 2
    assert words in result.output
