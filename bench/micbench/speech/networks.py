"""The networks that ship in the package, on onnxruntime."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

WEIGHTS_DIR = Path(__file__).parent / "weights"


@cache
def network(path: Path) -> InferenceSession:
    """On one thread: the networks are small, and live use must not wait for a pool."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
