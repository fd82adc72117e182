"""A simulated person who answers the bench's prompts: one JSON line in, one out."""

import json
import socket
from collections.abc import Callable
from typing import Any

from micbench.sim.emulators.server import LoopbackServer
from micbench.sim.physics.room import Room
from micbench.sim.physics.sound_level import SoundLevelMeter
from micbench.sim.ports import Clock
from micbench.sim.randomness import random_for

MOVE_S = 30.0
GLANCE_S = 1.0


class SimulatedOperator:
    def __init__(
        self,
        clock: Clock,
        room: Room,
        meter: SoundLevelMeter,
        open_page: Callable[[str, str], None],
        set_axis: Callable[[str, Any], None],
        change_phone: Callable[..., Any],
    ) -> None:
        self._set_axis, self._change_phone = set_axis, change_phone
        self._clock, self._room, self._meter, self._open_page = clock, room, meter, open_page
        self._server = LoopbackServer(self._serve)
        self.port = self._server.port

    def close(self) -> None:
        self._server.close()

    def _serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as lines:
            for line in lines:
                connection.sendall(json.dumps({"answer": self._act(json.loads(line))}).encode() + b"\n")

    def _act(self, request: dict[str, Any]) -> str:
        match request:
            case {"action": "move", "distance_m": distance_m}:
                return f"{self._move(distance_m):.3f}"
            case {"action": "set_axis", "axis": axis, "value": value}:
                self._clock.sleep(MOVE_S)
                self._set_axis(axis, value)
            case {"action": "read_meter"}:
                start_s = self._clock.monotonic()
                self._clock.sleep(request.get("seconds", GLANCE_S))
                return f"{self._meter.level_db(start_s, self._clock.monotonic(), 'A'):.1f}"
            case {"action": "aim", "offset_m": offset_m}:
                self._room.place(aim_m=offset_m)
            case {"action": "reseat", "seating": seating, "offsets_m": dict(offsets_m)}:
                self._room.place(seating=seating, offsets_m=tuple(sorted(offsets_m.items())))
            case {"action": "reseat", "seating": seating}:
                self._room.place(seating=seating)
            case {"action": "loudspeaker", "place": "phones" | "emitter" as place}:
                self._room.place(loudspeaker=place)
            case {"action": "open_page", "phone": phone, "url": url}:
                self._open_page(phone, url)
            case {"action": "change_phone", "change": change}:
                return json.dumps(self._change_phone(**change))
            case {"action": "confirm" | "swap_phones"}:
                pass
            case _:
                raise ValueError(f"the simulated operator does not know how to do {request}")
        return ""

    def _move(self, distance_m: float) -> float:
        """A hand misses the mark, as in seating a phone. The rangefinder tells where the emitter is."""
        error_m = self._room.conditions.seating_error_m
        random = random_for("move", self._room.seed, round(distance_m * 1_000))
        actual_m = round(distance_m + random.uniform(-error_m, error_m), 3)
        self._clock.sleep(MOVE_S)
        self._room.place(distance_m=actual_m)
        return actual_m
