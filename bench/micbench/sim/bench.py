"""The simulated bench: the emulators, assembled round the room."""

import csv
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from micbench.sim.changes import change_phone
from micbench.sim.clock import RealClock, VirtualClock
from micbench.sim.emulators.android import AndroidEmulator
from micbench.sim.emulators.card import CardEmulator
from micbench.sim.emulators.generator import LAB_TIMING, OFFICE_TIMING, USUAL_MODELS, GeneratorEmulator
from micbench.sim.emulators.grbl import PULL_OFF_MM, GrblEmulator
from micbench.sim.emulators.meter import MeterEmulator
from micbench.sim.emulators.operator import SimulatedOperator
from micbench.sim.emulators.server import HOST
from micbench.sim.emulators.xl2 import Xl2Emulator
from micbench.sim.phones import in_room
from micbench.sim.physics.air import HUMIDITY_PERCENT, TEMPERATURE_C
from micbench.sim.physics.emitter import AMPLIFIER_GAIN_DB, AMPLIFIER_INPUT_OHM, USUAL_DRIVE_VPP, Emitter
from micbench.sim.physics.phone_model import PhoneModel
from micbench.sim.physics.recording import handset
from micbench.sim.physics.room import Room
from micbench.sim.physics.rooms import ROOMS, Conditions
from micbench.sim.physics.sound_level import (
    MICROPHONE_FULL_SCALE_DB_SPL,
    MeasurementMicrophone,
    SoundLevelMeter,
)
from micbench.sim.physics.wiring import CARD_FULL_SCALE_VRMS
from micbench.sim.randomness import random_for
from micbench.sim.truth import true_row

RAIL_ZERO_M = 0.1
RAIL_END_M = 5.0
RAIL_SPEED_M_PER_S = 1.0
TURNTABLE_ZERO_DEG = -180
APP_READ_PERIOD_S = 30.0


class SimBench:
    """`phones` holds each phone's emulator by name; a phone that records with its own app has none."""

    def __init__(
        self,
        phones: Sequence[PhoneModel],
        *,
        room: str | Conditions = "lab",
        seed: int = 0,
        clock: VirtualClock | RealClock | None = None,
        emitter: Emitter = Emitter(),  # noqa: B008 (frozen)
        wiring: Literal["generator", "sound_card"] = "generator",
        generator: Literal["keysight", "siglent", "rigol"] | str = "keysight",
        rail: Literal["grbl", "operator"] = "grbl",
        meter: Literal["dt8852", "xl2", "operator", "microphone", "usb_microphone"] = "dt8852",
        turntable: bool = False,
    ) -> None:
        conditions = ROOMS[room] if isinstance(room, str) else room
        phones = in_room(phones, conditions, seed)
        self.models, self.emitter, self.seed = phones, emitter, seed
        self._wiring, self._rail_kind, self._meter_kind = wiring, rail, meter
        self._generator_kind = generator
        self.clock = clock or VirtualClock()
        self.room = Room(self.clock, conditions, emitter, seed, card_feeds_amplifier=wiring == "sound_card")
        sound_level, microphone = SoundLevelMeter(self.room), MeasurementMicrophone(self.room)
        self.generator = GeneratorEmulator(
            self.clock,
            self.room.drive if wiring == "generator" else lambda drive: None,
            model=USUAL_MODELS[generator],
            seed=seed,
            timing=OFFICE_TIMING if conditions.slow_generator else LAB_TIMING,
        )
        self.card = CardEmulator(
            self.clock,
            self.room.play,
            self.room.stop_playing,
            microphone.record,
            stream=microphone.stream,
            seed=seed,
        )
        self.meter: Any = (
            CardEmulator(self.clock, None, lambda: None, microphone.record)
            if meter == "usb_microphone"
            else (Xl2Emulator if meter == "xl2" else MeterEmulator)(self.clock, sound_level.level_db)
        )
        self.rail = GrblEmulator(
            self.clock,
            self._follow_rail,
            travel_mm=1000 * (RAIL_END_M - RAIL_ZERO_M) + 2 * PULL_OFF_MM,
            speed_mm_per_s=1000 * RAIL_SPEED_M_PER_S,
        )
        self.turntable = (
            GrblEmulator(
                self.clock, self._follow_turntable, travel_mm=360 + 2 * PULL_OFF_MM, speed_mm_per_s=90
            )
            if turntable
            else None
        )
        self._follow_rail(0.0)
        self.phones: dict[str, Any] = {
            phone.name: self._emulator(phone) for phone in phones if phone.kind != "app"
        }
        self.operator = SimulatedOperator(
            self.clock,
            self.room,
            sound_level,
            lambda name, url: self.phones[name].open(url),
            self.room.set_axis,
            lambda **change: change_phone(self, **change),
        )
        self._apps = {p.name: handset(self.room, p).capture("mic") for p in phones if p.kind == "app"}
        self._app_chunks: dict[str, list[np.ndarray]] = {name: [] for name in self._apps}
        self._apps_read_s = self.clock.monotonic()
        self._reading_apps = threading.Lock()
        if self._apps:
            self.clock.on_advance(self._read_apps_when_due)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        parts: list[Any] = [self.clock, self.generator, self.card, self.meter, self.rail, self.operator]
        with ExitStack() as stack:
            for part in filter(None, (*parts, self.turntable, *self.phones.values())):
                stack.callback(part.close)

    @property
    def emitter_sensitivity_db_spl(self) -> float:
        """At 1 m for 1 Vrms at its terminals, at its peak."""
        return self.emitter.sensitivity_db_spl

    def reseed(self, number: int) -> None:
        """Forget the past. What follows depends only on the seed, `number`, placement and commands."""
        self._read_apps()
        self.room.reseed(number)
        seed = int(random_for("emulators", self.seed, number).integers(2**32))
        self.generator.reseed(seed)
        self.card.reseed(seed + 1)

    def app_recording(self, name: str) -> np.ndarray:
        """All that a phone of kind "app" has recorded so far: 16-bit frames at its model's `rate_hz`."""
        self._read_apps()
        return np.concatenate(self._app_chunks[name])

    def truth(self) -> list[dict[str, str | float]]:
        return [true_row(phone, self.emitter, self.room.conditions.near_field) for phone in self.models]

    def write_truth(self, path: str | Path) -> None:
        rows = self.truth()
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def bench_file(self) -> dict[str, Any]:
        has_generator = self._wiring == "generator"
        card_rate_hz = (
            192_000 if not has_generator else 96_000 if self._meter_kind == "microphone" else 48_000
        )
        meters: dict[str, dict[str, Any]] = {
            "dt8852": {"port": _url(self.meter.port)},
            "xl2": {"port": _url(self.meter.port)},
            "operator": {},
            "microphone": {"full_scale_db_spl": MICROPHONE_FULL_SCALE_DB_SPL},
        }
        meters["usb_microphone"] = {
            **meters["microphone"],
            "kind": "microphone",
            "device": _url(self.meter.port),
        }
        rails: dict[str, dict[str, Any]] = {
            "grbl": {
                "port": _url(self.rail.port),
                "zero_m": RAIL_ZERO_M,
                "direction": -1,
                "feed_m_per_s": RAIL_SPEED_M_PER_S,
            },
            "operator": {},
        }
        generator = {
            "kind": self._generator_kind,
            "resource": f"TCPIP0::{HOST}::{self.generator.port}::SOCKET",
        }
        if not has_generator:
            generator = {"resource": "sound_card"}
        has_browser = any(phone.kind == "browser" for phone in self.models)
        return {
            "generator": {**generator, "max_vpp": 2.0, "drive_vpp": USUAL_DRIVE_VPP},
            "amplifier": {"gain_db": AMPLIFIER_GAIN_DB, "input_ohm": AMPLIFIER_INPUT_OHM},
            "emitter": {"diameter_m": self.emitter.diameter_m},
            "safety": {"room": "empty", "warning_s": 0.5},
            "sound_card": {
                "device": _url(self.card.port),
                "rate_hz": card_rate_hz,
                "full_scale_vrms": CARD_FULL_SCALE_VRMS,
            },
            "meter": {"kind": self._meter_kind, **meters[self._meter_kind], "tolerance_db": 1.0},
            "rail": {"kind": self._rail_kind, **rails[self._rail_kind], "max_distance_m": RAIL_END_M},
            **(
                {
                    "axes": {
                        "angle_deg": {
                            "kind": "grbl_turntable",
                            "port": _url(self.turntable.port),
                            "zero_deg": TURNTABLE_ZERO_DEG,
                        }
                    }
                }
                if self.turntable
                else {}
            ),
            "operator": {"address": _url(self.operator.port)},
            "room": {"temperature_c": TEMPERATURE_C, "humidity_percent": HUMIDITY_PERCENT},
            **({"browser": {"address": f"{HOST}:0"}} if has_browser else {}),
            "phones": [self._phone_entry(phone) for phone in self.models],
        }

    def _phone_entry(self, phone: PhoneModel) -> dict[str, Any]:
        link = (
            {"adb": f"{HOST}:{self.phones[phone.name].port}"} if phone.kind == "adb" else {"kind": phone.kind}
        )
        return {"name": phone.name, **link, "offset_m": phone.offset_m}

    def _emulator(self, phone: PhoneModel) -> Any:
        if phone.kind == "adb":
            return AndroidEmulator(self.clock, handset(self.room, phone))
        from micbench.sim.emulators.browser import BrowserEmulator  # Its web client is slow to import.

        return BrowserEmulator(self.clock, handset(self.room, phone))

    def _follow_rail(self, from_home_mm: float) -> None:
        if self._rail_kind == "grbl":
            self.room.place(distance_m=round(RAIL_ZERO_M + from_home_mm / 1000, 5))

    def _follow_turntable(self, from_home_deg: float) -> None:
        self.room.set_axis("angle_deg", TURNTABLE_ZERO_DEG + from_home_deg)

    def _read_apps(self) -> None:
        with self._reading_apps:
            self._apps_read_s = self.clock.monotonic()
            for name, capture in self._apps.items():
                self._app_chunks[name].append(capture.read())

    def _read_apps_when_due(self) -> None:
        """So that the room need not remember more than a minute or two."""
        if self.clock.monotonic() - self._apps_read_s > APP_READ_PERIOD_S:
            self._read_apps()


def _url(port: int) -> str:
    return f"socket://{HOST}:{port}"
