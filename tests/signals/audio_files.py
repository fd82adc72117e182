"""Recordings as phones and editors save them."""

import av
import numpy as np

CODECS = {
    "aac": ".m4a",
    "alac": ".m4a",
    "mp3": ".mp3",
    "libopus": ".ogg",
    "flac": ".flac",
    "pcm_s16le": ".wav",
    "pcm_f32le": ".wav",
}


def save(stem, samples, rate_hz, codec, bit_rate=None):
    """`samples` is one channel, or (channels, frames)."""
    samples = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
    layout, path = ["mono", "stereo"][len(samples) - 1], stem.with_name(stem.name + CODECS[codec])
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate_hz, layout=layout)
        stream.codec_context.bit_rate = (bit_rate or 64_000) * len(samples)
        frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
        frame.sample_rate = rate_hz
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def with_packets(path, replacements):
    """A copy of the file in which the packets at some positions hold other bytes."""
    copy = path.with_stem(f"damaged {path.stem}")
    with av.open(str(path)) as source, av.open(str(copy), "w") as container:
        stream = container.add_stream_from_template(source.streams.audio[0])
        packets = [packet for packet in source.demux() if packet.size]
        for index, data in replacements.items():
            old, new = packets[index], av.Packet(data)
            new.pts, new.dts, new.time_base, new.duration = old.pts, old.dts, old.time_base, old.duration
            packets[index] = new
        for packet in packets:
            packet.stream = stream
            container.mux(packet)
    return copy
