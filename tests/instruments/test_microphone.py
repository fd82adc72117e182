import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from micbench.sim.emulators.card import CardEmulator
from micbench_instruments import InstrumentError, MeasurementMicrophone, SettingError, open_player
from micbench_instruments.calibration import parse_calibration, read_calibration
from tests.instruments.wires import quick, url

FULL_SCALE_DB_SPL = 120
FULL_SCALE_PA = 20 * np.sqrt(2)
# IEC 61672-1:2013, Table 3. Band n is at exactly 10^(n/10) Hz: (A, C) in dB, rounded to a tenth.
TABLE_3 = {
    13: (-50.5, -6.2), 15: (-39.4, -3.0), 18: (-26.2, -0.8), 21: (-16.1, -0.2),
    24: (-8.6, 0.0), 27: (-3.2, 0.0), 30: (0.0, 0.0), 33: (1.2, -0.2),
    36: (1.0, -0.8), 37: (0.5, -1.3), 38: (-0.1, -2.0), 39: (-1.1, -3.0),
    40: (-2.5, -4.4), 41: (-4.3, -6.2), 42: (-6.6, -8.5), 43: (-9.3, -11.2),
}  # fmt: skip
ROWS = [("10.054", "-3.2"), ("100", "-.7350"), ("1000", "0.0"), ("5000", "-0.7"), ("20016.816", "2.5")]


@pytest.fixture
def hearing(started, clock, stack):
    def microphone(tones_pa, rate_hz=48_000, calibration=None):
        def record(start_s, stop_s, rate_hz):
            time_s = np.arange(round((stop_s - start_s) * rate_hz)) / rate_hz
            pressure_pa = sum(
                rms * np.sqrt(2) * np.sin(2 * np.pi * hz * time_s) for hz, rms in tones_pa.items()
            )
            return pressure_pa / FULL_SCALE_PA

        card = started(CardEmulator(clock, print, print, record))
        player = stack.enter_context(open_player(url(card), rate_hz, clock))
        return MeasurementMicrophone(player, full_scale_db_spl=FULL_SCALE_DB_SPL, calibration=calibration)

    return microphone


@pytest.mark.parametrize("band", TABLE_3)
def test_a_and_c_follow_the_standard_far_within_class_one(hearing, band):
    levels = hearing({10 ** (band / 10): 1.002}).levels(2)
    assert levels["Z"] == pytest.approx(94, abs=0.02)
    assert (levels["A"] - 94, levels["C"] - 94) == pytest.approx(TABLE_3[band], abs=0.1)


def test_a_reading_is_a_weighted(hearing):
    assert hearing({10**2.1: 1.002}).read(1).level_db == pytest.approx(94 - 16.1, abs=0.1)


def test_a_loud_carrier_is_measured_and_stays_out_of_the_audible_levels(hearing):
    microphone = hearing({25_123.4: 6.325, 1000: 0.002}, 96_000)
    assert microphone.band_level_db(0.2, 22_390, 28_180) == pytest.approx(110, abs=0.02)
    assert microphone.levels(0.2)["Z"] == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize(("rate_hz", "high_hz"), [(48_000, 21_000), (96_000, 47_000)])
def test_a_band_beyond_the_rate_is_refused(hearing, rate_hz, high_hz):
    with pytest.raises(SettingError, match="needs a rate"):
        hearing({1000: 1}, rate_hz).band_level_db(0.2, 20_000, high_hz)


@pytest.mark.parametrize(("rms_pa", "cause"), [(21, "over range"), (0, "silent")])
def test_a_clipped_or_dead_input_is_not_a_level(hearing, rms_pa, cause):
    with pytest.raises(InstrumentError, match=cause):
        hearing({1000: rms_pa}).read(0.1)


def test_the_response_is_subtracted_on_a_log_scale_from_its_value_at_1_khz(hearing):
    calibration = parse_calibration("10 1\n1000 1\n16000 7\n")
    assert hearing({4000: 1.002}, calibration=calibration).levels(0.2)["Z"] == pytest.approx(91, abs=0.02)


def test_a_calibration_is_never_extended_into_ultrasound(hearing):
    audible, wide = (parse_calibration(f"10 0\n1000 0\n20000 -6\n{row}") for row in ("", "40000 -6"))
    with pytest.raises(SettingError, match="ends at 20000 Hz"):
        hearing({25_000: 1}, 96_000, audible).band_level_db(0.1, 24_000, 26_000)
    level_db = hearing({25_000: 1.002}, 96_000, wide).band_level_db(0.1, 24_000, 26_000)
    assert level_db == pytest.approx(100, abs=0.02)


@pytest.mark.parametrize(
    ("header", "row", "serial"),
    [
        ('"Sens Factor =-1.378dB, SERNO: 7000001"\n', "{}\t{}", "7000001"),
        (
            '"Sens Factor =-.5dB, AGain =18dB, SERNO: 81"\n"Auto-generated 90-degree calibration file"\n',
            "{}\t{}",
            "81",
        ),
        ("Sens Factor = -19.134dB, SERNO: AB168\n", "{} {} 12.5", "AB168"),
        ('"Sens Factor =-1dB, SERNO: 7\n', "{}, {}", "7"),
        ("*1000Hz\t-41.1\n\t\n", "{}\t{}", ""),
        ("# 20 \N{DEGREE SIGN}C\nHz,dB,,\n", '"{}","{}",,', ""),
        ("", "  {};{}  # measured", ""),
        ("2024-05-01\n; on axis\n", "{}\t{}\n;30000\t9", ""),
        ("Serial 1234\n", "{} {} ; on axis", ""),
        ("", "{},{},0,1", ""),
        ("", "{}\t{}\tchecked", ""),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("cp1252", "\n")])
def test_files_are_read_as_shipped(tmp_path, header, row, serial, encoding, newline):
    path = tmp_path / "microphone.txt"
    path.write_text(header + "\n".join(row.format(*values) for values in ROWS), encoding, newline=newline)
    calibration = read_calibration(path)
    assert list(calibration.frequencies_hz) == [10.054, 100, 1000, 5000, 20016.816]
    assert list(calibration.responses_db) == [-3.2, -0.735, 0, -0.7, 2.5]
    assert calibration.serial == serial


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "rows of Hz and dB"),
        ("10 0\n2000 0".encode("utf-16"), "UTF-8"),
        (b"0.02 0\n20 1", "both sides of 1000 Hz"),
        (b"10 0\n500 n/a\n2000 0", "line 2"),
        (b"10 0\n2000", "line 2"),
        (b"1O.5 -3\n100 0\n2000 0", "line 1"),
        (b"10.5-3.2\n100 0\n2000 0", "line 1"),
        (b"10 0\n999 0\n1,100 0", "must rise"),
        (b"10 94\n2000 94", "near 0"),
        (bytes(5_000_000), "over 4 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(SettingError, match=rf"bad\.txt.*{cause}"):
        read_calibration(tmp_path / "bad.txt")


@quick
@given(
    st.lists(st.integers(-5999, 5999), min_size=2, max_size=20),
    st.sampled_from([(" ", "."), ("\t", "."), (",", "."), (" , ", "."), ("\t", ","), (";", ",")]),
)
def test_any_response_reads_back(hundredths, marks):
    separator, decimal = marks
    rows = zip(np.geomspace(10, 20_000, len(hundredths)), hundredths, strict=True)
    text = "\n".join(f"{hz:.3f}{separator}{db / 100}".replace(".", decimal) for hz, db in rows)
    assert list(parse_calibration(text).responses_db) == [db / 100 for db in hundredths]


@quick
@given(st.text() | st.text("0123456789.,;-e \t\n*"))
def test_any_text_is_a_finite_curve_or_refused(text):
    with contextlib.suppress(SettingError):
        assert np.isfinite(parse_calibration(f"1 0\n{text}\n30000 0").response_db([0, 50, 25_000])).all()
