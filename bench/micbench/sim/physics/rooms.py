"""The simulated rooms, as the conditions that set them apart."""

import math
from dataclasses import dataclass

Range = tuple[float, float]  # A value is drawn from it by the seed.


@dataclass(frozen=True)
class Conditions:
    """What a room adds to the direct sound. The defaults add nothing but steady noise."""

    volume_m3: float = math.inf
    audible_t60_s: float = 0.4
    ultrasonic_t60_s: float = 0.13
    meter_error_db: float = 0.0
    seating_error_m: float = 0.0
    noise_db_spl: float = 40.0

    table_below_m: Range | None = None  # A hard surface under the whole beam.
    standing_wave: Range = (0, 0)  # The product of the reflections at the phones and at the emitter.
    near_field: bool = False
    neighbour_echoes: int = 0  # From the other phones in the stack.
    loudspeaker_surface_m: Range | None = None
    meter_misplaced_m: float = 0.0  # Nearer to the loudspeaker than the phones' ports, or further.
    is_busy: bool = False  # The noise wanders, people talk next door, and things get bumped.
    phone_bump_db: float = 0.0  # In each phone's audible response.
    suppressor_every: int = 0  # Every so many phones, one has a noise suppressor that stays settled.
    gain_ramp_s: float = 0.0  # The longest that a recording takes to reach its gain.
    input_late_s: float = 0.0
    slow_generator: bool = False


_LAB: dict = {"volume_m3": 60, "meter_error_db": 1.0, "seating_error_m": 0.005}
ROOMS = {
    "free": Conditions(),
    "lab": Conditions(**_LAB),
    "office": Conditions(
        **_LAB,
        table_below_m=(0.28, 0.32),
        standing_wave=(0.1, 0.3),
        near_field=True,
        loudspeaker_surface_m=(0.12, 0.30),
        meter_misplaced_m=0.03,
        is_busy=True,
        phone_bump_db=2.0,
        suppressor_every=4,
        gain_ramp_s=0.5,
        input_late_s=0.25,
        slow_generator=True,
    ),
}
