"""Making the sound of one take: the loudspeaker's track, and the ultrasound in step with it."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from micbench.rig.safety.output import Output
from micbench.signals.audio import Audio
from micbench.signals.stimuli import Playback, Step, Steps, Stimulus, Ultrasound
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

RETUNE_SHARE = 0.25  # Of a step's dwell. A generator that needs longer to retune lengthens the step.
PACE_HEADROOM = 1.1
MIN_DWELL_SHARE = 0.6  # A late host catches up by shortening steps down to this, and rests to nothing.
CARRIER_LEAD_S = GUARD_S / 2  # So that the carrier's thump has died away when a playback starts.
MAX_LATE_S = 0.025

Sound = Audio | Step | Ultrasound | None


def ultrasound_of(stimulus: Stimulus) -> list[Step | Ultrasound]:
    """The parts of a stimulus that go to the emitter."""
    if isinstance(stimulus, Steps):
        return list(stimulus.steps)
    return [stimulus.ultrasound] if stimulus.ultrasound else []


class Cue(NamedTuple):
    """A take that is ready to play: the generator is set up, and its output is off."""

    timeline: Timeline
    stereo: np.ndarray
    ultrasound: Ultrasound | None = None
    extra_step_s: float = 0.0


class SteadyCue(NamedTuple):
    """A steady sound for the meter that is ready to play."""

    seconds: float
    stereo: np.ndarray | None
    has_ultrasound: bool


class Transmitter:
    """Plays the loudspeaker's track on the card's left channel, and the ultrasound in step with it."""

    def __init__(self, player: Player, output: Output, clock: Clock, marker_rms: float) -> None:
        self._player, self._output, self._clock, self.marker_rms = player, output, clock, marker_rms
        self._rate_hz = player.rate_hz
        self._learnt_extra_s = 0.0  # Grows when the generator turns out to be slower than its pace.

    def prepare(self, stimulus: Stimulus, number: int) -> Cue:
        """Set the generator up for a take whose markers spell `number`. The output stays off."""
        if isinstance(stimulus, Playback):
            timeline, ultrasound = Timeline(number, stimulus.duration_s), stimulus.ultrasound
            signal = self._output.prepare_signal(ultrasound) if ultrasound else None
            stereo = self._stereo(timeline, stimulus.loudspeaker, body_track(timeline, signal, self._rate_hz))
            return Cue(timeline, stereo, ultrasound)
        extra_s = self._extra_step_s(stimulus.steps)
        slack_s = 0.0 if self._output.steps_are_in_track else 0.01 + extra_s
        timeline = schedule(number, stimulus.steps, extra_s, slack_s)
        right = self._output.prepare_steps(timeline)
        return Cue(timeline, self._stereo(timeline, None, right), extra_step_s=extra_s)

    def play(self, cue: Cue) -> Timeline:
        """Play a prepared take to its end. Returns its timeline, with the steps as they really fell."""
        timeline = cue.timeline
        with contextlib.ExitStack() as stack:
            if timeline.steps or cue.ultrasound:
                stack.enter_context(self._output.guarded(timeline.duration_s))
                self._output.arm()
            stack.callback(self._player.stop)
            self._player.play(cue.stereo)
            began_s = self._clock.monotonic()
            if timeline.steps:
                timeline = self._send_steps(timeline, cue.extra_step_s, began_s)
            elif cue.ultrasound:
                self._send_signal(cue.ultrasound, timeline, began_s)
            self._player.wait()
        return timeline

    def prepare_steady(self, sound: Sound, seconds: float) -> SteadyCue:
        """Set up a sound for the meter, with no markers. Audio repeats to fill the time."""
        has_ultrasound = isinstance(sound, Step | Ultrasound)
        if isinstance(sound, Step):
            signal = self._output.prepare_tone(sound, seconds)
        elif isinstance(sound, Ultrasound):
            signal = self._output.prepare_signal(replace(sound, route="modulation_in"))
        else:
            signal = sound
        if signal is None:
            return SteadyCue(seconds, None, has_ultrasound)
        stereo = np.zeros((round(seconds * self._rate_hz), 2), np.float32)
        repeated = np.resize(signal.at_rate(self._rate_hz).samples, len(stereo))
        stereo[:, 1 if has_ultrasound else 0] = repeated.clip(-1, 1)
        return SteadyCue(seconds, stereo, has_ultrasound)

    @contextlib.contextmanager
    def sounding(self, cue: SteadyCue) -> Iterator[None]:
        """The prepared sound plays for as long as the block lasts."""
        with contextlib.ExitStack() as stack:
            if cue.has_ultrasound:
                stack.enter_context(self._output.guarded(cue.seconds))
            if cue.stereo is not None:
                stack.callback(self._player.stop)
                self._player.play(cue.stereo)
            if cue.has_ultrasound:
                stack.enter_context(self._output.on(cue.seconds))
            yield

    def _extra_step_s(self, steps: Sequence[Step]) -> float:
        """What to add to each step. The pace is that of a new carrier and probe; more changes take longer."""
        more = [(a.drive_vpp != b.drive_vpp) + (a.depth != b.depth) for a, b in pairwise(steps)]
        retune_s = self._output.pace_s * (1 + float(np.mean(more or [0])) / 2)
        within_dwell_s = RETUNE_SHARE * float(np.mean([step.dwell_s for step in steps]))
        return max(PACE_HEADROOM * retune_s - within_dwell_s, self._learnt_extra_s)

    def _send_signal(self, ultrasound: Ultrasound, timeline: Timeline, began_s: float) -> None:
        # In whole leads, so that a generator's jitter does not move the moment from take to take.
        leads = math.ceil(self._output.switch_on_s / CARRIER_LEAD_S + 0.5)
        self._wait_until(began_s, BODY_START_S - leads * CARRIER_LEAD_S)
        with self._output.on(timeline.body_s):
            if ultrasound.route == "arb":
                self._wait_until(began_s, BODY_START_S - self._output.pace_s / 2)
                self._output.trigger()
            if (late_s := self._since(began_s) - BODY_START_S) > MAX_LATE_S:
                raise InstrumentError(
                    f"the ultrasound began {late_s * 1e3:.0f} ms after the loudspeaker's sound"
                )
            self._wait_until(began_s, BODY_START_S + timeline.body_s + GUARD_S / 4)

    def _send_steps(self, timeline: Timeline, extra_s: float, began_s: float) -> Timeline:
        self._wait_until(began_s, BODY_START_S)
        with self._output.on(timeline.body_s):
            if self._output.steps_are_in_track:
                self._wait_until(began_s, BODY_START_S + timeline.body_s)
                return timeline
            return self._step_through(timeline, extra_s, began_s)

    def _step_through(self, timeline: Timeline, extra_s: float, began_s: float) -> Timeline:
        timed: list[TimedStep] = []
        waits_s = []
        for step in timeline.steps:
            if timed:
                self._output.step(step, timed[-1])
            start_s = self._since(began_s)
            waits_s.append(start_s - (timed[-1].stop_s if timed else start_s))
            shortest_s = MIN_DWELL_SHARE * (step.stop_s - step.start_s - extra_s) * bool(step.depth)
            self._clock.sleep(max(step.stop_s - start_s, shortest_s))
            timed.append(replace(step, start_s=start_s, stop_s=self._since(began_s)))
            if timed[-1].stop_s > timeline.closing_s - GUARD_S / 2:
                self._learnt_extra_s = max(1.5 * extra_s, float(np.mean(waits_s)), 0.004)
                raise InstrumentError(
                    f"the steps fell behind: the generator took {np.mean(waits_s) * 1e3:.0f} ms for each"
                )
        return replace(timeline, steps=tuple(timed))

    def _stereo(self, timeline: Timeline, body: Audio | None, right: np.ndarray | None) -> np.ndarray:
        left = loudspeaker_track(timeline, body, self.marker_rms, self._rate_hz)
        return np.column_stack([left, np.zeros_like(left) if right is None else right])

    def _since(self, began_s: float) -> float:
        return self._clock.monotonic() - began_s

    def _wait_until(self, began_s: float, time_s: float) -> None:
        self._clock.sleep(max(time_s - self._since(began_s), 0))
