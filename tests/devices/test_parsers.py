"""Whatever a phone sends, the outcome is the exact audio or a stated error."""

import contextlib
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from micbench.sim.emulators.adbd import ProtocolError, parse_public_key
from micbench.sim.emulators.adbd_sync import SyncService
from micbench_devices import PhoneError
from micbench_devices.adb.direct import read_packet
from micbench_devices.adb.link import Link
from micbench_devices.adb.tcp import split_address
from micbench_devices.android.phone import parse_properties
from micbench_devices.deadline import Deadline
from micbench_devices.protocol import Session
from micbench_devices.stream import Stream
from tests.devices.handsets import fails

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
blocks_of_samples = st.lists(st.lists(st.integers(-(2**15), 2**15 - 1), min_size=1, max_size=9), max_size=5)


class Replay(Stream):
    def __init__(self, data):
        super().__init__()
        self.feed(data)
        self.end(EOFError())

    def write(self, data, deadline):
        pass

    def close(self):
        pass


def record(kind, payload):
    return kind + struct.pack("<I", len(payload)) + payload


def take_records(blocks, begin=b"source=mic\nrate_hz=48000\nencoding=s16le\n"):
    starts = np.cumsum([0, *map(len, blocks)])
    audio = [
        record(b"A", struct.pack(f"<I{len(block)}h", start, *block))
        for start, block in zip(starts, blocks, strict=False)
    ]
    return [record(b"B", begin), *audio, record(b"E", b"reason=asked\nframes=%d\n" % starts[-1])]


def receive(data):
    session = Session(Replay(data), reply_s=1)
    session.start("mic")
    return session.stop()


@seeded
@given(blocks_of_samples)
def test_blocks_are_joined_by_sample_count(blocks):
    samples = receive(b"".join(take_records(blocks))).samples
    assert list(samples * 2**15) == [sample for block in blocks for sample in block]


def test_channels_are_taken_apart_and_the_empty_and_the_copied_are_dropped():
    begin = record(b"B", b"source=mic\nrate_hz=48000\nencoding=s16le\nchannels=4\n")
    audio = record(b"A", struct.pack("<I8h", 0, 0, 1, 1, 5, 0, 2, 2, 6))
    recording = receive(begin + audio + record(b"E", b"reason=asked\nframes=2\n"))
    assert [list(channel * 2**15) for channel in recording.channels] == [[1, 2], [5, 6]]


@seeded
@given(blocks_of_samples, st.data())
def test_a_cut_stream_never_passes_for_a_take(blocks, data):
    whole = b"".join(take_records(blocks))
    with pytest.raises(EOFError):
        receive(whole[: data.draw(st.integers(0, len(whole) - 1))])


@seeded
@given(blocks_of_samples.filter(len), st.sampled_from([0, 2]), st.data())
def test_a_lost_or_repeated_block_is_found(blocks, copies, data):
    records = take_records(blocks)
    index = data.draw(st.integers(1, len(blocks)))
    records[index] *= copies
    with fails("lost samples"):
        receive(b"".join(records))


@seeded
@given(blocks_of_samples, st.binary(max_size=6), st.data())
def test_a_damaged_stream_raises_only_stated_errors(blocks, junk, data):
    stream = bytearray(b"".join(take_records(blocks)))
    start = data.draw(st.integers(0, len(stream)))
    stream[start : start + len(junk)] = junk
    with contextlib.suppress(PhoneError, EOFError):
        assert len(receive(stream).samples) == sum(map(len, blocks))


@pytest.mark.parametrize(
    "stream",
    [
        take_records([], b"source=mic\nrate_hz=0\nencoding=s16le\n"),
        take_records([], b"source=mic\nrate_hz=48000\nencoding=aac\n"),
        take_records([[-1, -1]], b"source=mic\nrate_hz=48000\nencoding=f32le\n"),
        take_records([[1]], b"source=mic\nrate_hz=48000\nencoding=f32le\n"),
        [b"B\xff\xff\xff\xff"],
    ],
    ids=["no rate", "lossy", "not a number", "half a sample", "huge record"],
)
def test_unusable_audio_is_refused(stream):
    with fails("garbled stream"):
        receive(b"".join(stream))


def test_a_phone_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr("micbench_devices.stream.MAX_UNREAD_BYTES", 4)
    with pytest.raises(ConnectionError, match="more than a take"):
        Replay(b"12345").read(1, Deadline(1))


def trickling(data, step):
    stream = Replay(data)
    return SimpleNamespace(read=lambda size: stream.read(min(size, step), Deadline(1)))


@seeded
@given(st.binary(min_size=1, max_size=40).filter(any), st.integers(1, 30), st.data())
def test_an_adb_packet_survives_splitting_and_not_damage(payload, step, data):
    packet = bytearray(struct.pack("<4s5I", b"WRTE", 7, 9, len(payload), sum(payload), 0xBAABADA8) + payload)
    assert read_packet(trickling(packet, step)) == (b"WRTE", 7, 9, payload)
    packet[data.draw(st.sampled_from([*range(4), *range(20, len(packet))]))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ConnectionError):
        read_packet(trickling(packet, step))


sync_records = st.lists(
    st.builds(
        record, st.sampled_from([b"DATA", b"DONE", b"FAIL", b"SEND", b"RECV", b"STAT"]), st.binary(max_size=8)
    )
    | st.binary(max_size=12),
    max_size=4,
).map(b"".join)


@seeded
@given(sync_records)
def test_a_pulled_file_needs_its_end_record(answer):
    link = SimpleNamespace(open=lambda service, deadline: Replay(answer))
    with contextlib.suppress(PhoneError, ConnectionError, EOFError):
        Link.pull(link, "/file", Deadline(1))
        assert b"DONE" in answer


@seeded
@given(sync_records, st.integers(1, 9))
def test_the_emulators_sync_service_ignores_packet_boundaries(requests, step):
    def answers(step):
        sent = []
        service = SyncService(SimpleNamespace(send=sent.append, finish=lambda: sent.append(None)), {"": b"x"})
        for start in range(0, len(requests), step):
            service.receive(requests[start : start + step])
        return sent

    assert answers(step) == answers(1000)


@seeded
@given(st.binary(max_size=40) | st.just(b"A" * 699 + b"="))
def test_the_emulator_takes_no_junk_for_a_key(payload):
    with pytest.raises(ProtocolError):
        parse_public_key(payload)


@seeded
@given(
    st.dictionaries(st.text("abc._", min_size=1), st.text("ab []:/é小米"), max_size=4),
    st.sampled_from(["\n", "\r\n"]),
)
def test_properties_come_back_as_listed(properties, newline):
    lines = ["WARNING: linker: noise", *(f"[{key}]: [{value}]" for key, value in properties.items())]
    assert parse_properties(newline.join(lines)) == properties


@seeded
@given(
    st.text("a1.:[]/@ é\0", max_size=10)
    | st.builds("{}:{}".format, st.text(max_size=5), st.integers(-1, 70_000))
)
def test_an_address_has_a_host_and_a_real_port_or_is_refused(address):
    with contextlib.suppress(PhoneError):
        host, port = split_address(address)
        assert host
        assert 0 < port < 2**16
        assert address.endswith(str(port))
