"""Samples that wait in a temporary file, so that hours of sound take little memory."""

import copy
import tempfile
import weakref
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from micbench.errors import InputError

IN_MEMORY_BYTES = 16_000_000
_SAMPLE_BYTES = 4


class Spool:
    """Has a length and slices as an array does. Samples are read only when numpy asks for them."""

    def __init__(self, blocks: Iterable[np.ndarray] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._span = range(0)
        self._whole: Spool | None = None
        for block in blocks:
            self.append(block)

    def append(self, samples: np.ndarray) -> None:
        try:
            self._file.seek(len(self) * _SAMPLE_BYTES)
            self._file.write(np.ascontiguousarray(samples, np.float32).data)
        except OSError as error:
            raise InputError(
                f"a long recording cannot be kept in {tempfile.gettempdir()}: {error.strerror}"
            ) from error
        self._span = range(len(self) + len(samples))

    def __len__(self) -> int:
        return len(self._span)

    def __getitem__(self, part: slice) -> Spool:
        view = copy.copy(self)
        view._span, view._whole = self._span[part], self  # The file lives as long as any slice does.
        return view

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        samples = np.empty(len(self), np.float32)
        self._file.seek(self._span.start * _SAMPLE_BYTES)
        self._file.readinto(samples.data.cast("B"))
        return samples.astype(dtype or np.float32, copy=False)
