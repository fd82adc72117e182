import re
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.cli import micbench
from micbench.rig.config.bench_file import Bench
from micbench.rig.config.bench_reader import drivers_of, read_bench, section_class
from micbench.rig.config.template import fill_template
from micbench.rig.drivers import inventory
from micbench.rig.drivers.inventory import Inventory, Listing
from micbench.rig.drivers.settings import DriverSettings
from micbench_instruments import CardInfo, list_sound_cards

REQUIRED, UNSET = "required", ""


def default_of(table, key):
    field = table.model_fields[key]
    if key == "kind":
        return table.default_kind or REQUIRED
    return REQUIRED if field.is_required() else UNSET if field.default is None else field.default


SECTIONS = {name: section_class(field.annotation) for name, field in Bench.model_fields.items()}
# Each key with its default, for every kind of device.
KEYS = {
    (f"{name}.{key}", default_of(table, key))
    for name, section in SECTIONS.items()
    for table in (drivers_of(section).values() if issubclass(section, DriverSettings) else [section])
    for key in table.model_fields
}
DOC = Path(__file__).parents[2] / "docs" / "bench-file.md"


@pytest.fixture(autouse=True)
def attached(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inventory, "list_usb_phones", lambda: ["R58M"])
    cards = [CardInfo('Lab "2i2", ALSA', 2, 2, 48_000), CardInfo("Webcam, ALSA", 1, 0, 16_000)]
    monkeypatch.setattr(inventory, "list_sound_cards", lambda: cards)
    monkeypatch.setattr(inventory, "comports", lambda: [SimpleNamespace(device="COM3", description="CP2102")])


def run(*arguments):
    return CliRunner().invoke(micbench, arguments)


def keys_in(text):
    """Each `key = value` under its table, commented out or not."""
    found, section = {}, ""
    for line in text.splitlines():
        if match := re.fullmatch(r"(?:# )?\[+(\w+)[.\w]*\]+", line):
            section = match[1]
        elif match := re.fullmatch(r"(?:# )?(\w+) = ?(.*)", line):
            found[f"{section}.{match[1]}"] = match[2]
    return found


def value(text):
    return tomllib.loads(f"value = {text}")["value"]


def test_it_lists_what_is_attached():
    result = run("init")
    assert result.exit_code == 0
    assert all(words in result.output for words in ("R58M", 'Lab "2i2"', "COM3 (CP2102)"))
    cards, inputs = result.output.split("Sound inputs:")
    assert "Webcam" not in cards and "Webcam" in inputs


def test_the_untouched_file_is_refused_naming_each_safety_value():
    run("init")
    result = run("doctor")
    assert result.exit_code == 2
    for key in ("generator.max_vpp", "amplifier.gain_db", "amplifier.input_ohm", "safety.room"):
        assert key in result.output


def test_filling_in_the_required_lines_makes_a_bench_file():
    run("init", "lab.toml")
    text = Path("lab.toml").read_text(encoding="utf-8").replace('"?"', '"empty"')
    text = re.sub(r"(?m)^# (max_vpp|gain_db|input_ohm) =$", r"\1 = 2", text)
    Path("lab.toml").write_text(
        re.sub(r"(?m)^# (resource|device) =", r"\1 =", text, count=2), encoding="utf-8"
    )
    bench = read_bench(Path("lab.toml"))
    assert bench.sound_card.device == 'Lab "2i2", ALSA'
    assert [phone.adb for phone in bench.phones] == ["usb:R58M"]


@pytest.mark.parametrize(
    ("name", "words"), [("bench.toml", "exists"), ("missing/bench.toml", "cannot write")]
)
def test_it_never_overwrites(name, words):
    Path("bench.toml").write_text("mine")
    result = run("init", name)
    assert (result.exit_code, Path("bench.toml").read_text()) == (2, "mine")
    assert words in result.output


def test_it_works_without_portaudio_or_libusb(monkeypatch):
    class MissingLibraries:
        def find_spec(self, name, *_):
            if name in ("sounddevice", "usb1"):
                raise OSError("library not found")

    from micbench_devices import list_usb_phones

    for name in ("sounddevice", "usb1"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setattr(sys, "meta_path", [MissingLibraries(), *sys.meta_path])
    monkeypatch.setattr(inventory, "list_usb_phones", list_usb_phones)
    monkeypatch.setattr(inventory, "list_sound_cards", list_sound_cards)
    result = run("init")
    assert result.exit_code == 0
    assert "libportaudio2" in result.output
    assert "libusb-1.0-0" in result.output
    assert "phones" not in tomllib.loads(Path("bench.toml").read_text(encoding="utf-8"))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(['"', "\\", "\n", "#", "$phones", "\x7f", "\x1b", "é", "\nmax_vpp = 9"])).map(
        "".join
    )
)
def test_device_names_stay_text(name):
    listing = Listing({name: name})
    text = fill_template(Inventory(listing, listing, listing, listing))
    parsed = tomllib.loads(text.replace("\n# device =", "\ndevice =", 1))
    assert parsed["phones"] == [{"name": name, "adb": name, "offset_m": 0}]
    assert (parsed["sound_card"], parsed["generator"], parsed["rail"]) == ({"device": name}, {}, {})


def test_the_template_has_the_keys_that_all_kinds_share_and_shows_true_defaults():
    shown = keys_in(fill_template(Inventory(Listing(), Listing(), Listing(), Listing())))
    shared = {f"{name}.{key}" for name, section in SECTIONS.items() for key in section.model_fields}
    assert shared <= shown.keys() <= {key for key, _ in KEYS}
    for key, default in KEYS:
        if key in shown and default not in (REQUIRED, UNSET):
            assert value(shown[key]) == default, key


def test_the_manual_has_every_key_with_its_default():
    rows, section = set(), ""
    for line in DOC.read_text(encoding="utf-8").splitlines():
        if line.startswith("## "):
            section = line.strip("# `[]").partition(".")[0]
        elif section in SECTIONS and (match := re.match(r"\| `(\w+)` \| ([^|]*?) ?\|", line)):
            rows.add((f"{section}.{match[1]}", value(match[2].strip("`")) if "`" in match[2] else match[2]))
    assert rows == KEYS


def test_the_manuals_least_bench_file_reads():
    Path("least.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", DOC.read_text(encoding="utf-8"))[1])
    assert read_bench(Path("least.toml")).drive_vpp == 0.05
