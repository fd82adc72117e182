"""All the phones at once. One phone's failure is that phone's alone."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from micbench.analysis.alignment import MarkerSearch
from micbench.analysis.validation import MAX_DRIFT_PPM
from micbench.rig.events import notify
from micbench.signals.audio import Audio
from micbench.signals.timeline import OPENING_S, Timeline
from micbench_devices.recorder import MAX_START_UP_S, PhoneError, PhoneInfo, Recorder, Recording
from micbench_instruments import Clock

LONG_WAIT_S = 15
REST_PER_WAIT = 10
POLL_S = 0.02
SETTLE_S = 1.0  # A microphone that has just opened may turn its gain up for nearly this long.
MAX_WARM_UP_S = MAX_START_UP_S + SETTLE_S  # After this a silent phone is left to fail its checks.
MAX_LATE_S = 2.0  # The longest that a phone's audio may lag behind the loudspeaker.
UNHEARD_TAIL_S = 0.3  # The wait for a phone whose lag is unknown, because it missed the opening marker.
MARGIN_S = 0.02  # Kept after the take's end.


class Page(NamedTuple):
    """A browser phone's tab, which only a person can open again."""

    is_open: Callable[[], bool]
    how_to_rejoin: str


class _Rest(NamedTuple):
    until_s: float
    failure: PhoneError
    lacked_page: bool  # Then the rest ends as soon as somebody opens the page.


class Recorders:
    """The bench's phones by name. A take calls `get_ready`, `start` and `stop`, in that order."""

    def __init__(
        self, recorders: Mapping[str, Recorder], clock: Clock, pages: Mapping[Recorder, Page] | None = None
    ) -> None:
        self._recorders, self._clock, self._pages = dict(recorders), clock, pages or {}
        self._pool = ThreadPoolExecutor(max(len(recorders), 1), "phone")
        self._recording: list[str] = []
        self._resting: dict[Recorder, _Rest] = {}
        self._failures: dict[str, PhoneError] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._recorders

    def connect(self, names: Iterable[str] | None = None) -> dict[str, PhoneInfo | PhoneError]:
        """Ask the phones who they are. Their microphones open now, to settle before the first take."""
        names = list(self._recorders if names is None else names)
        self._tell_of_lost_pages(names)
        answers = self._call_all(names, self._connect)
        connected = [name for name, answer in answers.items() if isinstance(answer, PhoneInfo)]
        self._call_all(connected, lambda recorder: recorder.live_s())  # A take will report what fails.
        return answers

    def get_ready(self, names: Iterable[str]) -> None:
        """Choose the phones for the next take, and wait for any whose microphone has only just opened."""
        self._recording, self._failures = list(names), {}
        self._tell_of_lost_pages(self._recording)
        self._survivors(self._recording, self._connect)
        until_s = self._clock.monotonic() + MAX_WARM_UP_S
        while self._clock.monotonic() < until_s:
            live_s = self._survivors(self._recording, lambda recorder: recorder.live_s())
            if (wait_s := SETTLE_S - min(live_s.values(), default=SETTLE_S)) <= 0:
                return
            self._clock.sleep(max(wait_s, POLL_S))

    def start(self) -> None:
        """Begin the take on the phones that are ready."""
        self._survivors(self._recording, lambda recorder: recorder.start())

    def stop(self, played: Timeline | None = None) -> dict[str, Recording | PhoneError]:
        """Each chosen phone's recording of what was just played. With no timeline, the take is abandoned."""
        late_s = self._wait_for_end(played) if played else {}
        recordings = self._survivors(self._recording, lambda recorder: recorder.stop())
        for name in recordings.keys() & late_s.keys():
            settings = recordings[name].settings | {"late_s": f"{late_s[name]:.3f}"}
            recordings[name] = replace(recordings[name], settings=settings)
        self._recording = []
        return {**recordings, **self._failures}

    def close(self) -> None:
        # On threads of their own: after an interrupt the pool may be stuck in calls that only closing ends.
        with ThreadPoolExecutor(max(len(self._recorders), 1)) as closers:
            for recorder in self._recorders.values():
                closers.submit(recorder.close)
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _wait_for_end(self, played: Timeline) -> dict[str, float]:
        """Go on recording until the take's end has arrived from each phone. Returns how late each was."""
        ended_s, waiting = self._clock.monotonic(), list(self._recording)
        late_s: dict[str, float] = {}
        while waiting:
            waited_s = self._clock.monotonic() - ended_s
            waits_s = {}
            for name, missing_s in self._survivors(waiting, partial(_missing_s, played)).items():
                if missing_s is None:
                    waits_s[name] = UNHEARD_TAIL_S - waited_s
                else:
                    late_s.setdefault(name, max(waited_s + missing_s, 0))
                    waits_s[name] = min(missing_s + MARGIN_S, MAX_LATE_S - waited_s)
            if waiting := [name for name, wait_s in waits_s.items() if wait_s > 0]:
                self._clock.sleep(max(POLL_S, *waits_s.values()))
        return late_s

    def _tell_of_lost_pages(self, names: Iterable[str]) -> None:
        """A notice and not a prompt, because nobody may be there."""
        for recorder in (self._recorders[name] for name in names):
            if self._lacks_page(recorder) and not self._rest(recorder):
                notify(self._pages[recorder].how_to_rejoin)

    def _connect(self, recorder: Recorder) -> PhoneInfo:
        """A phone that kept the others waiting in vain is left alone for a while."""
        if rest := self._rest(recorder):
            raise rest.failure.with_traceback(None)
        self._resting.pop(recorder, None)
        began_s = time.monotonic()
        try:
            return recorder.connect()
        except PhoneError as failure:
            if (waited_s := time.monotonic() - began_s) > LONG_WAIT_S:
                until_s = began_s + REST_PER_WAIT * waited_s
                self._resting[recorder] = _Rest(until_s, failure, self._lacks_page(recorder))
            raise

    def _rest(self, recorder: Recorder) -> _Rest | None:
        rest = self._resting.get(recorder)
        if not rest or time.monotonic() > rest.until_s:
            return None
        return None if rest.lacked_page and not self._lacks_page(recorder) else rest

    def _lacks_page(self, recorder: Recorder) -> bool:
        return recorder in self._pages and not self._pages[recorder].is_open()

    def _survivors[Result](
        self, names: Iterable[str], call: Callable[[Recorder], Result]
    ) -> dict[str, Result]:
        """What the call returns for each phone. One that fails takes no more part in the take."""
        survivors = {}
        for name, result in self._call_all(names, call).items():
            if isinstance(result, PhoneError):
                self._failures[name] = result
                self._recording.remove(name)
            else:
                survivors[name] = result
        return survivors

    def _call_all[Result](
        self, names: Iterable[str], call: Callable[[Recorder], Result]
    ) -> dict[str, Result | PhoneError]:
        def attempt(name: str) -> Result | PhoneError:
            try:
                return call(self._recorders[name])
            except PhoneError as error:
                return error

        names = list(names)
        return dict(zip(names, self._pool.map(attempt, names), strict=True))


def _missing_s(played: Timeline, recorder: Recorder) -> float | None:
    """How much of the take has yet to arrive, going by its opening marker. None if that was not heard."""
    so_far = recorder.peek()
    audio = Audio(so_far.samples, so_far.rate_hz)
    search_s = min(audio.duration_s - played.closing_s + OPENING_S + MAX_LATE_S, audio.duration_s)
    if search_s <= 0:
        return None
    openings = MarkerSearch(audio.cut(0, search_s)).sightings(played.marker_numbers[0])
    if not openings:
        return None
    return openings[-1].time_s - OPENING_S + played.duration_s * (1 + MAX_DRIFT_PPM * 1e-6) - audio.duration_s
