import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.errors import InputError
from micbench.signals import spool
from micbench.signals.audio import Audio, read_audio, read_channels, spooled
from tests.signals.audio_files import save, with_packets


def tone(hz, rate_hz=16_000, seconds=1.0):
    return 0.5 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate_hz)) / rate_hz)


def pitch_hz(audio, at_s):
    return 5 * abs(np.fft.rfft(audio.cut(at_s, 0.2).samples)).argmax()


def test_tags_that_are_not_utf8_do_not_stop_a_file_being_read(tmp_path):
    path = tmp_path / "tagged.wav"
    with soundfile.SoundFile(path, "w", 16_000, 1) as file:
        file.title = "cafe"
        file.write(np.full(100, 0.5))
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))

    assert read_audio(path).samples.tolist() == [0.5] * 100


@pytest.mark.parametrize("count", [1, 3, 8, 12])
def test_channels_keep_their_order_and_floats_their_size(tmp_path, count):
    samples = np.random.default_rng(0).normal(0, 2, (1000, count)).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
    assert np.array_equal(
        [channel.loaded().samples for channel in read_channels(tmp_path / "a.wav")], samples.T
    )


def test_rate_and_channels_may_change_in_mid_file(tmp_path):
    mono = save(tmp_path / "a", tone(500), 16_000, "mp3")
    stereo = save(tmp_path / "b", [tone(10_000, 44_100), tone(2_000, 44_100)], 44_100, "mp3")
    mono.write_bytes(mono.read_bytes() + stereo.read_bytes())

    left, right = read_channels(mono)
    assert left.duration_s == pytest.approx(2, abs=0.2)
    assert [pitch_hz(channel, at_s) for channel in (left, right) for at_s in (0.4, 1.6)] == [
        500,
        10_000,
        500,
        2_000,
    ]


@pytest.mark.parametrize("index", [0, -1])
def test_a_bad_packet_at_either_end_costs_nothing(tmp_path, index):
    path = with_packets(save(tmp_path / "a", tone(500), 16_000, "aac"), {index: b"\x14\x08"})
    assert pitch_hz(read_audio(path), 0.4) == 500


def test_a_bad_packet_inside_is_reported(tmp_path):
    path = with_packets(save(tmp_path / "a", tone(500), 16_000, "aac"), {8: b"\x14\x08"})
    assert read_channels(path)[0].damaged_s == pytest.approx([0.45], abs=0.1)
    with pytest.raises(InputError, match="damaged"):
        read_audio(path)


@pytest.mark.parametrize("codec", ["flac", "mp3", "libopus", "pcm_s16le"])
def test_a_file_that_was_cut_off_gives_what_it_holds(tmp_path, codec):
    path = save(tmp_path / "a", tone(500, seconds=4), 16_000, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 + 1])
    assert 1.5 < read_audio(path).duration_s < 3.3


def test_every_track_is_read_but_one_that_has_no_decoder(tmp_path):
    path = tmp_path / "memo.qta"
    with av.open(str(path), "w", format="mov") as container:
        streams = [
            container.add_stream(codec, 16_000, layout="mono") for codec in ("pcm_s16le", "aac", "aac")
        ]
        for stream, hz in zip(streams, (300, 500, 700), strict=True):
            frame = av.AudioFrame.from_ndarray(tone(hz)[None].astype(np.float32), "fltp", "mono")
            frame.sample_rate = 16_000
            container.mux([*stream.encode(frame), *stream.encode(None)])
    path.write_bytes(path.read_bytes().replace(b"sowt", b"apac"))  # Apple's spatial audio.

    assert [(channel.number, pitch_hz(channel, 0.4)) for channel in read_channels(path)] == [
        (1, 500),
        (2, 700),
    ]


def test_the_codec_and_its_bit_rate_are_known(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 96_000)
    (channel,) = read_channels(save(tmp_path / "a", noise, 48_000, "libopus"))
    assert (channel.codec, channel.bit_rate) == ("opus", pytest.approx(64_000, rel=0.25))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from(["flac", "aac", "mp3", "pcm_s16le"]), st.floats(0, 1), st.binary(min_size=1, max_size=40)
)
def test_any_damage_gives_audio_or_a_named_error(tmp_path_factory, codec, share, junk):
    path = save(tmp_path_factory.mktemp("damage") / "a", tone(500, seconds=0.3), 16_000, codec)
    data = path.read_bytes()
    at = int(share**3 * len(data))
    path.write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        assert np.isfinite(read_audio(path).samples).all()
    except InputError as error:
        assert path.name in str(error)


def test_spooled_audio_acts_as_the_same_audio_in_memory(monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 1000)
    plain = Audio(np.random.default_rng(0).normal(size=300_000).astype(np.float32), 48_000)
    long = spooled(np.array_split(plain.samples, 7), 48_000)
    assert (long.duration_s, long.rms) == (plain.duration_s, plain.rms)
    for start_s in (-1, 2, 6, 9):
        assert np.array_equal(long.cut(start_s, 2).samples, plain.cut(start_s, 2).samples)
    np.testing.assert_allclose(
        long.at_rate(16_000).loaded().samples, plain.at_rate(16_000).samples, atol=1e-5
    )
