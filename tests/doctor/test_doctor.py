import contextlib
import signal
import socket
from dataclasses import replace

import pytest
import tomli_w
from click.testing import CliRunner

from micbench.cli import micbench
from micbench.doctor.aim import aim
from micbench.doctor.depth import measure_depth
from micbench.doctor.examine import examine
from micbench.errors import HardwareError, InputError
from micbench.rig.config.bench_reader import read_bench
from micbench.rig.safety.guard import Interrupted, guarded
from micbench.runner.benches import Embedded, open_bench
from micbench.signals.timeline import loudspeaker_track
from micbench.sim.bench import SimBench
from micbench.sim.phones import built_in_phones, compressing
from micbench.sim.physics.emitter import Emitter
from micbench_instruments import Keysight33500B, RemoteOperator

MOTO = replace(built_in_phones()[0], name="Moto", offset_m=0.0, agc=False)
OTHER = replace(MOTO, name="Other", offset_m=0.01, agc=True)


def faults(diagnosis):
    return {(check.part, check.phone): check.detail for check in diagnosis.faults}


def verdicts(diagnosis, part):
    return [check.verdict for check in diagnosis.checks if check.part == part]


def changed(sim, **sections):
    settings = sim.bench_file()
    return Embedded(sim, settings | {name: settings[name] | keys for name, keys in sections.items()})


@pytest.fixture
def events(monkeypatch):
    """In order: the drive each time that the output goes on, and the action of each prompt."""
    seen = []
    output_on, ask = Keysight33500B.output_on, RemoteOperator.ask

    def noting_drive(generator):
        output_on(generator)
        seen.append(float(*generator._exchange({}, ["SOUR1:VOLT"])))

    def noting_prompt(operator, prompt, action, **details):
        seen.append(action)
        return ask(operator, prompt, action, **details)

    monkeypatch.setattr(Keysight33500B, "output_on", noting_drive)
    monkeypatch.setattr(RemoteOperator, "ask", noting_prompt)
    return seen


def test_the_simulated_bench_passes_is_marked_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(micbench, ["doctor", "--bench", "sim"])
    assert result.exit_code == 0, result.output
    assert result.output.count("ok      demodulation") == 8
    assert "This bench is simulated" in result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "build",
    [
        {"wiring": "sound_card"},
        {"rail": "operator", "meter": "operator"},
        {"meter": "microphone"},
        {"generator": "siglent", "meter": "xl2", "turntable": True},
        {"generator": "rigol", "meter": "usb_microphone"},
    ],
)
def test_other_wirings_pass(build):
    with SimBench([MOTO], **build) as sim:
        diagnosis = examine(Embedded(sim))
    assert (faults(diagnosis), verdicts(diagnosis, "demodulation")) == ({}, ["ok"])


def test_one_run_names_every_broken_part():
    with SimBench([MOTO, OTHER, replace(MOTO, name="Third")]) as sim:
        sim.generator.faults.inject("clamped_value")
        sim.card.faults.inject("dropout")
        sim.meter.faults.inject("over_range")
        sim.rail.faults.inject("alarm")
        sim.phones["Moto"].faults.inject("wireless_debugging")
        sim.phones["Other"].faults.inject("install_blocked")
        diagnosis = examine(Embedded(sim))
    found = faults(diagnosis)
    assert set(found) == {
        *((part, "") for part in ("generator", "sound card", "meter", "rail")),
        *(("link", phone) for phone in ("Moto", "Other")),
    }
    assert "adb tcpip" in found["link", "Moto"]
    assert "Install via USB" in found["link", "Other"]
    assert diagnosis.exit_status == 3


def test_the_sound_path_is_checked_without_a_broken_meter_or_phone():
    with SimBench([MOTO, OTHER]) as sim:
        sim.meter.faults.inject("over_range")
        sim.phones["Other"].faults.inject("offline")
        diagnosis = examine(Embedded(sim))
    assert set(faults(diagnosis)) == {("meter", ""), ("link", "Other")}
    assert verdicts(diagnosis, "demodulation") == verdicts(diagnosis, "Modulation In") == ["ok"]


def test_no_phone_is_a_hardware_fault():
    with SimBench([MOTO]) as sim:
        sim.phones["Moto"].faults.inject("offline")
        assert examine(Embedded(sim)).exit_status == 3


def test_a_dead_amplifier_is_named_after_a_ramp_that_ends_at_the_usual_drive(events):
    with SimBench([MOTO]) as sim:
        sim.room.faults.inject("amplifier_off")
        diagnosis = examine(Embedded(sim))
        assert not sim.generator.output_on
    assert "amplifier" in faults(diagnosis)["emitter", ""]
    assert diagnosis.exit_status == 3
    assert events == sorted(events)
    assert (events[0], events[-1]) == pytest.approx((0.002, 1.0))


def test_the_ramp_stops_early_when_the_amplifier_is_far_stronger_than_stated(events):
    with SimBench([MOTO]) as sim:
        sim.room.amplifier_gain_error_db = 30
        assert not examine(Embedded(sim)).faults
    assert max(events) < 0.05


def test_a_deaf_phone_fails_alone():
    with SimBench([MOTO, replace(OTHER, k2_per_pa=1e-12)]) as sim:
        diagnosis = examine(Embedded(sim))
    assert (set(faults(diagnosis)), diagnosis.exit_status) == ({("demodulation", "Other")}, 1)


def test_a_distorting_emitter_does_not_pass_for_demodulation():
    with SimBench([replace(MOTO, k2_per_pa=1e-12)], emitter=Emitter(distortion_db_spl=70)) as sim:
        assert "distortion" in faults(examine(Embedded(sim)))["emitter", ""]


def test_a_quiet_loudspeaker_is_named():
    with SimBench([MOTO]) as sim:
        diagnosis = examine(changed(sim, sound_card={"level_dbfs": -56}))
    assert "Turn it up" in faults(diagnosis)["pilot", ""]


def test_a_dead_loudspeaker_is_named_before_any_ultrasound(events, monkeypatch):
    monkeypatch.setattr(
        "micbench.rig.transmitter.loudspeaker_track", lambda *given: 0 * loudspeaker_track(*given)
    )
    with SimBench([MOTO]) as sim:
        diagnosis = examine(Embedded(sim))
    assert "left channel" in faults(diagnosis)["marker", ""]
    assert (diagnosis.exit_status, events) == (3, [])


def test_a_source_that_works_is_named_and_not_used():
    phones = [
        replace(MOTO, noise_suppression=True),
        replace(OTHER, silent_sources=("voice_recognition", "unprocessed")),
        replace(MOTO, name="Muted"),
    ]
    with SimBench(phones) as sim:
        sim.phones["Muted"].faults.inject("muted")
        diagnosis = examine(Embedded(sim))
    found = faults(diagnosis)
    assert 'source = "unprocessed"' in found["audio source", "Moto"]
    assert 'source = "mic"' in found["audio source", "Other"]
    assert "none works" in found["audio source", "Muted"]
    assert (verdicts(diagnosis, "demodulation"), diagnosis.exit_status) == ([], 1)


def test_a_wrong_card_voltage_is_corrected():
    with SimBench([MOTO]) as sim:
        diagnosis = examine(changed(sim, sound_card={"full_scale_vrms": 2.0}))
    assert float(faults(diagnosis)["Modulation In", ""].split("= ")[-1]) == pytest.approx(1.0, abs=0.05)


def test_a_missing_modulation_cable_is_named(monkeypatch):
    monkeypatch.setattr("micbench.sim.physics.wiring.CARD_PEAK_V", 0.0)
    with SimBench([MOTO]) as sim:
        assert "rear panel" in faults(examine(Embedded(sim)))["Modulation In", ""]


def test_a_shifted_stack_is_put_back(monkeypatch):
    with SimBench([MOTO, replace(OTHER, offset_m=0.2)]) as sim:
        aims_m, place = [], sim.room.place
        monkeypatch.setattr(sim.room, "place", lambda **new: (aims_m.append(new.get("aim_m")), place(**new)))
        assert not examine(Embedded(sim)).faults
    assert [each for each in aims_m if each is not None][-2:] == [0.2, 0.0]


def test_a_browser_phone_is_asked_for_once_and_a_taken_port_is_named(events, tmp_path):
    with SimBench([MOTO, replace(OTHER, kind="browser")]) as sim:
        folder = {"certificates": str(tmp_path)}
        assert verdicts(examine(changed(sim, browser=folder)), "demodulation") == ["ok", "ok"]
        assert events.count("open_page") == 1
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
    ("arguments", "words"), [([], "micbench init"), (["--bench", "sim", "--distance", "9m"], "0.1 to 5 m")]
)
def test_bad_usage(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(micbench, ["doctor", *arguments])
    assert result.exit_code == 2
    assert words in result.output


@pytest.mark.parametrize(
    "phone", [MOTO, OTHER, compressing(MOTO, by_db=4)], ids=["plain", "agc", "compressing"]
)
def test_depth_is_what_the_cards_voltage_gives(phone, tmp_path):
    with SimBench([phone]) as sim, open_bench(Embedded(sim), tmp_path, show_progress=False) as rig:
        assert measure_depth(rig, 26_500, 0.3) == pytest.approx(1.2 * 2**0.5 / 5, rel=0.02)


def test_depth_is_refused_without_demodulation(tmp_path):
    with SimBench([MOTO]) as sim, open_bench(Embedded(sim), tmp_path, show_progress=False) as rig:
        sim.room.faults.inject("amplifier_off")
        with pytest.raises(HardwareError, match="no phone demodulates"):
            measure_depth(rig, 26_500, 0.3)


def test_aiming_in_an_empty_room_asks_before_every_burst(events):
    with SimBench([MOTO]) as sim:
        aim(Embedded(sim), None, print, lambda readout: events.append("reading"), readings=3)
    assert events[0] == "confirm"
    burst_vpp = events[-2]
    assert events[-7:] == ["reading", *["confirm", burst_vpp, "reading"] * 2]
    assert burst_vpp <= 0.5


def test_aiming_ends_at_q_before_any_ultrasound(events, monkeypatch):
    monkeypatch.setattr(RemoteOperator, "ask", lambda *_: "Q")
    with SimBench([MOTO]) as sim:
        aim(Embedded(sim), None, print, events.append)
    assert events == []


def test_live_aiming_follows_the_beam_and_ends_at_ctrl_c(events):
    levels_db = []
    with SimBench([MOTO]) as sim:

        def show(level_db):
            levels_db.append(level_db)
            sim.room.place(aim_m=0.11)
            if len(levels_db) == 2:
                signal.raise_signal(signal.SIGINT)

        with pytest.raises(Interrupted):
            aim(changed(sim, safety={"room": "protected"}), None, print, show)
        assert not sim.generator.output_on
    assert levels_db[0] - levels_db[1] == pytest.approx(11, abs=2)
    assert events.count("confirm") == 1


@pytest.mark.parametrize(("sensitivity_db_spl", "most_vpp"), [(120, 0.05), (150, 0)])
def test_aiming_holds_exposure_at_the_emitter_not_at_the_desk(events, sensitivity_db_spl, most_vpp):
    with SimBench([MOTO]) as sim:
        bench = changed(
            sim,
            safety={"room": None, "operator_distance_m": 20},
            emitter={"sensitivity_db_spl": sensitivity_db_spl},
        )
        with contextlib.nullcontext() if most_vpp else pytest.raises(InputError, match="exposure"):
            aim(bench, None, print, print, readings=1)
    assert max((each for each in events if isinstance(each, float)), default=0) <= most_vpp
