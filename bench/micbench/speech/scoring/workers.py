"""Where scoring runs: in this process, on all local cores, or on a Dask cluster."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Executor, Future, wait
from contextvars import ContextVar
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle

from micbench.errors import HardwareError, InputError, MissingExtraError
from micbench.runs.take import Take

if TYPE_CHECKING:
    from distributed import Client

CONNECT_TIMEOUT_S = 5
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_client: ContextVar["Client | None"] = ContextVar("client", default=None)

Work = Callable[[Take], Any]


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


def each_take(work: Work, takes: list[Take], *, use_cores: bool) -> Iterator[tuple[Take, Any]]:
    """Each take with its result, as they finish."""
    if not takes:
        return
    if client := _client.get():
        threads = sum(client.nthreads().values())
        if not threads:
            print("The cluster has no workers yet; waiting for one.", file=sys.stderr, flush=True)
        pickled = cloudpickle.dumps(work)  # Dask would send a script's function by name alone.
        jobs = ((take, (_on_copy, pickled, take, _files(take))) for take in takes)
        yield from _unordered(client.get_executor(pure=False), jobs, max(2 * threads, 8))
    elif use_cores and len(takes) > 1:
        import loky  # Unlike multiprocessing's, its workers do not run the user's script again.

        cores = min(loky.cpu_count(), len(takes))
        with loky.ProcessPoolExecutor(cores, env=_ONE_THREAD) as pool:
            yield from _unordered(pool, ((take, (work, take)) for take in takes), 2 * cores)
    else:
        yield from ((take, work(take)) for take in takes)


def _unordered(
    pool: Executor, jobs: Iterable[tuple[Take, tuple]], at_once: int
) -> Iterator[tuple[Take, Any]]:
    """Only a few jobs are out at a time, so memory does not grow with the run."""
    jobs = iter(jobs)
    out: dict[Future, Take] = {}
    try:
        while True:
            out |= {pool.submit(*call): take for take, call in islice(jobs, at_once - len(out))}
            if not out:
                return
            for future in wait(out, return_when=FIRST_COMPLETED).done:
                yield out.pop(future), future.result()
    except (BrokenExecutor, CancelledError) as error:
        raise HardwareError(
            f"the scoring workers were lost ({error}). Scores so far are stored: analyze the run again"
        ) from error
    finally:
        for future in out:
            future.cancel()


def _files(take: Take) -> dict[str, bytes]:
    names = [*take.entry.sounds.values(), *(clip.file for clip in take.clips.values())]
    try:
        return {name: (take.folder / name).read_bytes() for name in names}
    except OSError as error:
        raise InputError(f"the run's file {error.filename} is missing or damaged") from error


def _on_copy(work: bytes, take: Take, files: dict[str, bytes]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return cloudpickle.loads(work)(replace(take, folder=Path(folder)))
