"""Where scoring runs: in this process, on all local cores, or on a Dask cluster."""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle

from micbench.errors import HardwareError, InputError, MissingExtraError
from micbench.rig.events import notify
from micbench.runs.take import Take

if TYPE_CHECKING:
    from distributed import Client

CONNECT_TIMEOUT_S = 5
CLIPS_PER_BATCH = 32
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_client: ContextVar[Client | None] = ContextVar("client", default=None)

BatchWork = Callable[[list[Take]], list]
"""Gives a result for each of some takes of one run."""


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within the block, scoring goes to that Dask scheduler. Its workers need micbench, but not our disk."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise MissingExtraError("cluster", "--scheduler") from error
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786")
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def each_take(
    work: Callable[[Take], Any], takes: list[Take], *, use_cores: bool
) -> Iterator[tuple[Take, Any]]:
    """Each take with its result, as they finish."""
    return _results(partial(_one_by_one, work), [[take] for take in takes], use_cores=use_cores)


def each_batch(work: BatchWork, takes: list[Take]) -> Iterator[tuple[Take, Any]]:
    """Each take with its result, for a recogniser: it is faster on many clips at once, and uses all cores."""
    size = max(CLIPS_PER_BATCH // max((len(take.clips) or 1 for take in takes), default=1), 1)
    return _results(
        work, [takes[first : first + size] for first in range(0, len(takes), size)], use_cores=False
    )


def _one_by_one(work: Callable[[Take], Any], takes: list[Take]) -> list:
    return [work(take) for take in takes]


def _results(work: BatchWork, batches: list[list[Take]], *, use_cores: bool) -> Iterator[tuple[Take, Any]]:
    if not batches:
        return
    if client := _client.get():
        threads = sum(client.nthreads().values())
        if not threads:
            notify("The cluster has no workers yet; waiting for one.")
        pickled = cloudpickle.dumps(work)  # Dask would send a script's function by name alone.
        jobs = ((batch, (_on_copy, pickled, batch, _files(batch))) for batch in batches)
        yield from _unordered(client.get_executor(pure=False), jobs, max(2 * threads, 8))
    elif use_cores and len(batches) > 1:
        import loky  # Unlike multiprocessing's, its workers do not run the user's script again.

        cores = min(loky.cpu_count(), len(batches))
        with loky.ProcessPoolExecutor(cores, env=_ONE_THREAD) as pool:
            yield from _unordered(pool, ((batch, (work, batch)) for batch in batches), 2 * cores)
    else:
        for batch in batches:
            yield from zip(batch, work(batch), strict=True)


def _unordered(
    pool: Executor, jobs: Iterable[tuple[list[Take], tuple]], at_once: int
) -> Iterator[tuple[Take, Any]]:
    """Only a few jobs are out at a time, so memory does not grow with the run."""
    jobs = iter(jobs)
    out: dict[Future, list[Take]] = {}
    try:
        while True:
            out |= {pool.submit(*call): batch for batch, call in islice(jobs, at_once - len(out))}
            if not out:
                return
            for future in wait(out, return_when=FIRST_COMPLETED).done:
                yield from zip(out.pop(future), future.result(), strict=True)
    except (BrokenExecutor, CancelledError) as error:
        raise HardwareError(
            f"the scoring workers were lost ({error}). Scores so far are stored: analyze the run again"
        ) from error
    finally:
        for future in out:
            future.cancel()


def _files(takes: list[Take]) -> dict[str, bytes]:
    """What a worker needs from the takes' run, by each file's name in the run's folder."""
    names = {name for take in takes for name in take.entry.sounds.values()}
    names |= {take.clips[phone].file for take in takes for phone in take.valid_phones}
    try:
        return {name: (takes[0].folder / name).read_bytes() for name in names}
    except OSError as error:
        raise InputError(f"the run's file {error.filename} is missing or damaged") from error


def _on_copy(work: bytes, takes: list[Take], files: dict[str, bytes]) -> list:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return cloudpickle.loads(work)([replace(take, folder=Path(folder)) for take in takes])
