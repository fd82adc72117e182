import os
import tomllib
from operator import attrgetter

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from micbench.errors import InputError
from micbench.rig.config.bench_reader import parse_bench, read_bench
from micbench.rig.config.emitter_curve import read_emitter_curve
from tests.benches import command

# Every mistake is found before these addresses are used; "none" is no VISA library.
GOOD = """
[generator]
resource = "TCPIP0::127.0.0.1::1::SOCKET"
visa_library = "@none"
max_vpp = "2 Vpp"
[amplifier]
gain_db = 20
input_ohm = "10k"
[safety]
room = "empty"
[sound_card]
device = "Scarlett"
[[phones]]
name = "Pixel"
adb = "usb:1234"
offset_m = "-8mm"
"""
REW_EXPORT = """* Measurement data measured by REW
* Start Frequency: 20 Hz, at -12.0 dB
*
* Freq(Hz)|SPL(dB)|Phase(degrees)
20.0|-60|0
20000|-6.5|3
27000|0|-9
35000|-0.7|0
"""
CURVE = "frequency_hz,response_db\n20000,-6.5\n27000,0\n35000,-.7\n"


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("max_vpp", "maxvpp", "generator.maxvpp: unknown key; did you mean max_vpp?"),
        ('max_vpp = "2 Vpp"', "", "generator.max_vpp: missing; it is the most"),
        ('"2 Vpp"', "2Vpp", 'max_vpp = "2Vpp"'),
        ('"2 Vpp"', '"2 V"', "generator.max_vpp: '2 V' is not a drive: use Vpp, mVpp"),
        ('"2 Vpp"', "2,5", "Write decimals with a point"),
        ('"2 Vpp"', "500", "generator.max_vpp: should be less than or equal to 20"),
        ('"2 Vpp"', "nan", "generator.max_vpp"),
        ('"2 Vpp"', "true", "generator.max_vpp"),
        ('"2 Vpp"', "1\ndrive_vpp = 2", "drive_vpp (2) is above max_vpp (1)"),
        (
            "gain_db = 20",
            "gain_db = 20\nmax_vpp = 1",
            "amplifier.max_vpp: unknown key; it belongs under [generator]",
        ),
        ('"2 Vpp"', '2\nchannel = "2"', "should be 1 or 2, not the text '2'"),
        ("gain_db = 20", "gain_db =\xa020", "no-break space"),
        ("[amplifier]", "[amplifer]", "amplifer: unknown key; did you mean amplifier?"),
        ("[[phones]]", "[phones]", "write [[phones]]"),
        ("[[phones]]", '[phones]\nname = "Other"\n[phones]', "Write [[phones]]"),
        ("[generator]", '[generator]\nkind = "sigelnt"', "did you mean siglent?"),
        ("[safety]", '[meter]\nport = "COM3"\n[safety]', 'meter: kind is missing; it is one of "dt8852"'),
        ("[safety]", '[axes.angle]\nkind = "grbl_turntable"\nport = "a"\n[safety]', "write [axes.angle_deg]"),
        ("[safety]", '[axes]\nkind = "grbl_turntable"\n[safety]', "such as [axes.angle_deg]"),
        ("[safety]", '[axes.angle_deg]\nkind = "grbl_turntable"\n[safety]', "axes.angle_deg.port: missing"),
        ("[safety]", '[emitter]\nband = "35-45 kHz"\n[safety]', 'such as ["35kHz", "45kHz"]'),
        ("[safety]", "[emitter]\nband = [35, 45]\n[safety]", "did you mean 35kHz?"),
        ("[safety]", '[emitter]\nband = ["45k", "35k"]\n[safety]', "must be below"),
        ("[safety]", "[stack]\nplaces = 0\n[safety]", "stack.places"),
        ('"empty"', '"emty"', "did you mean empty?"),
        ('room = "empty"', "", "safety.room: missing"),
        ('room = "empty"', "operator_distance_m = 2", "needs emitter.sensitivity_db_spl"),
        ('"Pixel"', "“Pixel”", "straight quotes"),
        ('"Pixel"', '"a\\nb"', "phones[1].name"),
        ('"usb:1234"', '"1234"', 'did you mean "usb:1234"?'),
        ('"-8mm"', "8", "phones[1].offset_m"),
        ('"-8mm"', '0\n[[phones]]\nname = "Pixel"\nkind = "app"', "two have name = 'Pixel'"),
        ('adb = "usb:1234"', 'kind = "browser"', "browser.address: missing"),
        (
            "TCPIP0::127.0.0.1::1::SOCKET",
            "generator.lab",
            'did you mean "TCPIP0::generator.lab::5025::SOCKET"?',
        ),
        ("::1::SOCKET", "::5024::SOCKET", 'did you mean "TCPIP0::127.0.0.1::5025::SOCKET"?'),
        ("::1::SOCKET", "::5025", 'did you mean "TCPIP0::127.0.0.1::5025::SOCKET"?'),
        ('"usb:1234"', '"127.0.0.1"', 'did you mean "127.0.0.1:5555"?'),
        ("[safety]", '[operator]\naddress = "127.0.0.1:1"\n[safety]', "operator.address: "),
        ("[safety]", '[browser]\naddress = "0.0.0.0:8443"\n[safety]', "means every network"),
        (
            "[safety]",
            '[meter]\nkind="microphone"\nfull_scale_db_spl=-36\n[safety]',
            "meter.full_scale_db_spl",
        ),
        (
            "[safety]",
            '[meter]\nkind="operator"\ncalibration="a.txt"\n[safety]',
            'goes with kind = "microphone"',
        ),
        ("TCPIP0::127.0.0.1::1::SOCKET", "sound_card", "sound_card.rate_hz"),
        ("[safety]", '[emitter]\nresponse = "C:\\Users\\curve.csv"\n[safety]', "single quotes"),
        ("[safety]", '[emitter]\nresponse = "curve.csv"\n[safety]', "cannot read"),
        ("[safety]", '[meter]\nkind = "dt8852"\n[safety]', "meter.port: missing; it is its serial port"),
        (
            "[safety]",
            '[meter]\nkind="microphone"\nfull_scale_db_spl=120\ncalibration="a.txt"\n[safety]',
            "meter.calibration",
        ),
        pytest.param("[safety]", "#" * 1_000_001 + "\n[safety]", "larger than the limit", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_likely_intent(tmp_path, right, wrong, words):
    assert right in GOOD
    (tmp_path / "bench.toml").write_text(GOOD.replace(right, wrong), encoding="utf-8")
    result = command("run", "table3", "--bench", tmp_path / "bench.toml", "--out", tmp_path / "run")

    assert result.exit_code == 2 and words in result.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("right", "typed", "key", "meant"),
    [
        ('"10k"', '"high-Z"', "amplifier.input_ohm", 1e6),
        ("[generator]", '[generator]\nkind = "Rigol"', "generator.kind", "rigol"),
        ("[safety]", '[emitter]\nname = "a\u200db"\n[safety]', "emitter.name", "a\u200db"),
        ('"10k"', '"Hi Z"', "amplifier.input_ohm", 1e6),
        ('"2 Vpp"', '"0.7Vrms"', "generator.max_vpp", pytest.approx(1.98, abs=0.001)),
        (
            "[safety]",
            '[emitter]\nsensitivity_db_spl = "77 dB SPL"\n[safety]',
            "emitter.sensitivity_db_spl",
            77,
        ),
        ("[safety]", '[emitter]\nname = "Vifa\xa0XT"\n[safety]', "emitter.name", "Vifa XT"),
        ("[safety]", '[emitter]\nband = ["35 kHz", 45000]\n[safety]', "emitter.band", (35_000, 45_000)),
    ],
)
def test_values_as_people_type_them(right, typed, key, meant):
    assert attrgetter(key)(parse_bench(tomllib.loads(GOOD.replace(right, typed)))) == meant


def test_a_no_break_space_in_a_phones_name_is_a_space():
    assert parse_bench(tomllib.loads(GOOD.replace("Pixel", "Pixel\xa07"))).phones[0].name == "Pixel 7"


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/zero")
def test_an_endless_file_is_refused():
    result = command("run", "table3", "--bench", "/dev/zero")
    assert result.exit_code == 2 and "larger than the limit" in result.stderr


def test_a_card_that_stands_in_for_the_generator_must_have_its_voltage_stated():
    settings = tomllib.loads(GOOD.replace("TCPIP0::127.0.0.1::1::SOCKET", "sound_card"))
    settings["sound_card"]["rate_hz"] = 192_000
    with pytest.raises(InputError, match="full_scale_vrms: missing"):
        parse_bench(settings)
    settings["sound_card"]["full_scale_vrms"] = 1.0
    assert parse_bench(settings).card_is_generator


def test_a_file_saved_by_notepad_reads_like_a_clean_one(tmp_path):
    (tmp_path / "bench.toml").write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    bench = read_bench(tmp_path / "bench.toml")
    assert (bench.generator.max_vpp, bench.amplifier.input_ohm, bench.phones[0].offset_m) == (
        2,
        10_000,
        -0.008,
    )

    (tmp_path / "bench.toml").write_text(GOOD, encoding="utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_bench(tmp_path / "bench.toml")


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch") / "file"


@given(
    st.data(),
    st.text() | st.floats() | st.integers() | st.booleans() | st.lists(st.integers()) | st.just({"a": 1}),
)
def test_any_value_under_any_key_is_taken_or_explained(scratch, data, value):
    scratch.write_text(GOOD)
    settings = read_bench(scratch).model_dump(mode="json")
    section = data.draw(
        st.sampled_from(
            [
                settings,
                settings["phones"][0],
                *(table for table in settings.values() if isinstance(table, dict) and table),
            ]
        )
    )
    section[key := data.draw(st.sampled_from(sorted(section)))] = value
    try:
        bench = parse_bench(settings)
    except InputError as error:
        assert str(error).startswith("bench: "), key
    else:
        assert 0 < bench.drive_vpp <= bench.generator.max_vpp <= 20
        assert tomli_w.dumps(bench.model_dump(mode="json", exclude_none=True))


@given(st.integers(0, len(GOOD)), st.integers(0, 9), st.text(max_size=4))
def test_any_slip_of_the_keyboard_is_taken_or_explained(scratch, at, deleted, typed):
    scratch.write_text(GOOD[:at] + typed + GOOD[at + deleted :], encoding="utf-8")
    try:
        assert read_bench(scratch).phones
    except InputError as error:
        assert str(scratch) in str(error)


@pytest.mark.parametrize(
    "text",
    [
        CURVE,
        "\ufeff" + CURVE.replace("\n", "\r\n") + ",\r\n",
        "Vifa, measured in May\n\n" + CURVE.replace(",", ";").replace(".", ","),
        "frequency_khz;response_db\n# Typed in\n20,0;-6,5\n27,00;0\n35;-0,7\n",
        'Response (dB)\t"Frequency (kHz)"\n-0.7\t35\n−6.5\t20\n0\t27\n',
        "frequency_khz,response_db\n20 kHz,-6.5 dB\n27000 Hz,0\n35,-0.7\n",
        "frequency_hz,response_db\n0,-90\n20,-60\n20000,-6.5\n27000,0\n35000,-0.7\n",
        *(REW_EXPORT.replace("|", mark) for mark in (" ", "\t", ", ", "; ")),
    ],
)
def test_an_emitter_curve_as_spreadsheets_save_it(scratch, text):
    scratch.write_text(text, encoding="utf-8", newline="")
    assert read_emitter_curve(scratch).points == ((20_000, -6.5), (27_000, 0), (35_000, -0.7))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "needs the columns"),
        (CURVE.replace("000", ""), "is its frequency unit right"),
        (CURVE.replace("-6.5", "-6,5"), "line 2: it has more cells"),
        (CURVE.replace(",0", ","), "line 3"),
        (CURVE.replace("27000", "#DIV/0!"), "line 3"),
        (CURVE + "27000,3", "two different levels"),
        (CURVE.replace("27000", "27.000"), "line 3"),
        (
            'frequency_hz,response_db,note\n20000,0,\n25000,0,"odd\n30000,0,\n',
            "line 3: a quote is not closed",
        ),
        (CURVE.replace("response_db", "sensitivity_db_spl"), "peaks at 0, outside 30 to 150"),
    ],
)
def test_a_doubtful_emitter_curve_is_refused(scratch, text, words):
    scratch.write_text(text)
    with pytest.raises(InputError, match=words):
        read_emitter_curve(scratch)


def test_an_unsmoothed_export_is_thinned(scratch):
    scratch.write_text("* Freq(Hz) SPL(dB)\n" + "".join(f"{hz} {hz / 1000}\n" for hz in range(0, 48_000, 5)))
    points = dict(read_emitter_curve(scratch).points)
    assert len(points) < 2000 and points[25_000] == pytest.approx(25)


@given(st.dictionaries(st.integers(16_000, 90_000), st.floats(30, 140), min_size=2), st.sampled_from(",;\t"))
def test_any_emitter_curve_reads_back(scratch, points, delimiter):
    rows = [("frequency_hz", "sensitivity_db_spl"), *points.items()]
    scratch.write_text("\n".join(delimiter.join(map(str, row)) for row in rows))
    curve = read_emitter_curve(scratch)
    assert dict(curve.points) == pytest.approx(points) and curve.is_absolute
