"""Making the sound of one take: the loudspeaker's track, and the ultrasound in step with it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from micbench.rig.config.bench_file import Bench
from micbench.rig.safety.output import Output
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Playback, Step, Ultrasound
from micbench.signals.timeline import (
    BODY_START_S,
    GUARD_S,
    TimedStep,
    Timeline,
    body_track,
    loudspeaker_track,
    schedule,
)
from micbench_instruments import Clock, InstrumentError, Player

MIN_DWELL_SHARE = 0.6  # A late host catches up by shortening steps, down to this.


class Stage:
    """With no generator, the sound card's right channel carries the modulated signal itself.

    Each way of playing calls `ready` once the generator is set up, just before the first sound.
    """

    def __init__(self, bench: Bench, player: Player, output: Output, clock: Clock) -> None:
        self._bench, self._player, self._output, self._clock = bench, player, output, clock
        self._rate_hz = player.rate_hz
        self._extra_step_s = output.pace_s  # Grows when the generator answers too slowly for the dwell.
        self.marker_rms = 10 ** (bench.sound_card.level_dbfs / 20)

    def depth(self, route: str = "modulation_in") -> float:
        """The AM depth that a full-scale signal should reach by that route."""
        return self._output.depth(route)

    def check_drive(self, drive_vpp: float) -> None:
        self._output.check_drive(drive_vpp)

    def check(self, sound: Step | Ultrasound) -> None:
        self._output.check(sound)

    def play_steps(self, number: int, steps: Sequence[Step], ready: Callable[[], None]) -> Timeline:
        """Returns the steps as they really fell."""
        if self._output.steps_are_in_track:
            timeline = schedule(number, steps)
            right = self._output.prepare_steps(timeline)
            ready()
            with self._playing(timeline, None, right) as began_s, self._body(timeline, began_s):
                self._wait_until(began_s, BODY_START_S + timeline.body_s)
            return timeline
        timeline = schedule(number, steps, self._extra_step_s, slack_s=0.01 + self._extra_step_s)
        self._output.prepare_steps(timeline)
        ready()
        timed: list[TimedStep] = []
        waits_s = []
        with self._playing(timeline, None, None) as began_s, self._body(timeline, began_s):
            for step in timeline.steps:
                if timed:
                    self._output.step(step, timed[-1])
                start_s = self._since(began_s)
                waits_s.append(start_s - (timed[-1].stop_s if timed else start_s))
                self._clock.sleep(
                    max(
                        step.stop_s - start_s,
                        MIN_DWELL_SHARE * (step.stop_s - step.start_s - self._extra_step_s),
                    )
                )
                timed.append(replace(step, start_s=start_s, stop_s=self._since(began_s)))
                if timed[-1].stop_s > timeline.closing_s - GUARD_S / 2:
                    self._extra_step_s = max(1.5 * self._extra_step_s, float(np.mean(waits_s)), 0.004)
                    raise InstrumentError(
                        f"the steps fell behind: the generator took {np.mean(waits_s) * 1e3:.0f} ms for each"
                    )
        return replace(timeline, steps=tuple(timed))

    def play(self, number: int, playback: Playback, ready: Callable[[], None]) -> Timeline:
        timeline = Timeline(number, playback.duration_s)
        ultrasound, right = playback.ultrasound, None
        if ultrasound and (signal := self._output.prepare_signal(ultrasound)):
            right = body_track(timeline, signal, self._rate_hz)
        ready()
        with self._playing(timeline, playback.loudspeaker, right) as began_s:
            if ultrasound:
                # On early, so that the carrier's thump has died away when the body starts.
                with self._body(timeline, began_s, early_s=GUARD_S / 2):
                    if ultrasound.route == "arb":
                        self._wait_until(began_s, BODY_START_S)
                        self._output.trigger()
                    self._wait_until(began_s, BODY_START_S + timeline.body_s + GUARD_S / 4)
        return timeline

    @contextlib.contextmanager
    def sounding(
        self, sound: Audio | Step | Ultrasound | None, seconds: float, ready: Callable[[], None]
    ) -> Iterator[None]:
        """A steady sound for the meter, with no markers. Audio repeats to fill the time."""
        stereo = np.zeros((round(seconds * self._rate_hz), 2), np.float32)
        if isinstance(sound, Step):
            signal = self._output.prepare_tone(sound, seconds)
        elif isinstance(sound, Ultrasound):
            signal = self._output.prepare_signal(replace(sound, route="modulation_in"))
        else:
            signal = sound
        ready()
        with contextlib.ExitStack() as stack:
            if isinstance(signal, Audio):
                channel = 0 if isinstance(sound, Audio) else 1
                stereo[:, channel] = np.resize(signal.at_rate(self._rate_hz).samples, len(stereo)).clip(-1, 1)
                stack.callback(self._player.stop)
                self._player.play(stereo)
            if isinstance(sound, Step | Ultrasound):
                stack.enter_context(self._output.on(seconds))
            yield

    @contextlib.contextmanager
    def _playing(self, timeline: Timeline, body: Audio | None, right: np.ndarray | None) -> Iterator[float]:
        left = loudspeaker_track(timeline, body, self.marker_rms, self._rate_hz)
        try:
            self._player.play(np.column_stack([left, np.zeros_like(left) if right is None else right]))
            yield self._clock.monotonic()
            self._player.wait()
        finally:
            self._player.stop()

    @contextlib.contextmanager
    def _body(self, timeline: Timeline, began_s: float, early_s: float = 0.0) -> Iterator[None]:
        self._wait_until(began_s, BODY_START_S - early_s)
        with self._output.on(timeline.body_s):
            yield

    def _since(self, began_s: float) -> float:
        return self._clock.monotonic() - began_s

    def _wait_until(self, began_s: float, time_s: float) -> None:
        self._clock.sleep(max(time_s - self._since(began_s), 0))
