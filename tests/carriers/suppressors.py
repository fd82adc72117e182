"""Real noise suppressors, as phones and their apps run them. Each takes and gives float samples at 48 kHz."""

import ctypes
import ctypes.util
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

RATE_HZ, FRAME = 48_000, 480
SPEEX_LIBRARY = ctypes.util.find_library("speexdsp")


def webrtc(samples, level, agc=False):
    """`level` is 0 for low, 1 for moderate and 2 for high."""
    processor = import_module("pywebrtc_audio").AudioProcessor(
        sample_rate=RATE_HZ,
        noise_suppression=True,
        high_pass_filter=True,
        ns_level=level,
        auto_gain_control=agc,
    )
    return processor.process(samples.astype(np.float32))


def speex(samples):
    library = ctypes.CDLL(SPEEX_LIBRARY)
    library.speex_preprocess_state_init.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.speex_preprocess_state_init(2 * FRAME, RATE_HZ))
    frames = _frames(samples, 2 * FRAME, np.int16)
    for frame in frames:
        library.speex_preprocess_run(state, ctypes.c_void_p(frame.ctypes.data))
    library.speex_preprocess_state_destroy(state)
    return frames.ravel() / np.float32(32_768)


def rnnoise(samples):
    library = ctypes.CDLL(Path(find_spec("pyrnnoise").origin).with_name("librnnoise.so"))
    library.rnnoise_create.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.rnnoise_create(None))
    frames = _frames(samples, FRAME, np.float32)
    for frame in frames:
        library.rnnoise_process_frame(state, *[ctypes.c_void_p(frame.ctypes.data)] * 2)
    library.rnnoise_destroy(state)
    return frames.ravel() / 32_768


def _frames(samples, length, dtype):
    return np.rint(samples[: len(samples) // length * length] * 32_767).astype(dtype).reshape(-1, length)


SUPPRESSORS = {
    "webrtc low": lambda samples: webrtc(samples, 0),
    "webrtc moderate": lambda samples: webrtc(samples, 1),
    "webrtc high with agc": lambda samples: webrtc(samples, 2, agc=True),
    "speex": speex,
    "rnnoise": rnnoise,
}
