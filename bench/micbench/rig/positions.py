"""Getting the emitter, the phones, the loudspeaker and any named axis to where a take wants them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from micbench.errors import InputError
from micbench.rig.drivers.hardware import Hardware, retried
from micbench.rig.events import notify
from micbench.runs.records import AxisValue, Phone, Placement

ANGLE = "angle_deg"  # The one axis with a known rest: at 0, the phones face the emitter.
_SET_BY_HAND = ("seating", "offsets_m", "aim_m", "talker")


class Positioner:
    """Moves, or has the operator move, only what has changed.

    Whatever the `earlier` placements of a resumed run had moved may now stand anywhere, so it is set again.
    """

    def __init__(self, hardware: Hardware, phones: Sequence[Phone], earlier: Iterable[Placement]) -> None:
        self._rail, self._operator, self._phones = hardware.rail, hardware.operator, phones
        self._drivers = hardware.axes
        self._wanted = Placement()
        self._reached_m: float | None = None
        self._reached_axes: dict[str, AxisValue] = {}
        self._doubted: set[str] = set()
        # A turntable stands wherever the last run left it.
        self._doubted_axes = set() if self.needs_operator(ANGLE) else {ANGLE}
        for placement in earlier:
            self._doubted |= {name for name in _SET_BY_HAND if getattr(placement, name)}
            self._doubted_axes |= placement.axes.keys()

    def needs_operator(self, axis: str) -> bool:
        driver = self._rail if axis == "distance_m" else self._drivers.get(axis)
        return driver is None or driver.needs_operator

    def arrange(self, wanted: Placement, distance_m: float | None = None) -> tuple[Placement, bool]:
        """Returns the placement that was really reached, and whether the emitter or an axis moved.

        `distance_m` is the last that the script asked for, which holds even if `wanted` names none.
        """
        changed = self._doubted | {
            name for name in _SET_BY_HAND if getattr(wanted, name) != getattr(self._wanted, name)
        }
        if changed & {"seating", "offsets_m"}:
            self._reseat(wanted)
        if "aim_m" in changed:
            self._aim(wanted.aim_m)
        if "talker" in changed:
            self._stand_loudspeaker(wanted.talker)
        moved = self._move_axes(wanted.axes)
        if distance_m and distance_m != self._wanted.distance_m:
            self._reached_m, moved = retried(partial(self._rail.move, distance_m)), True
        self._wanted = replace(wanted, distance_m=distance_m or self._wanted.distance_m)
        self._doubted, self._doubted_axes = set(), set()
        reached_m = self._reached_m if wanted.distance_m else None
        return replace(wanted, distance_m=reached_m, axes=dict(self._reached_axes)), moved

    def put_back(self, operator_is_remote: bool) -> None:
        """Leave the bench as the next run takes it to be.

        A person at the terminal gets a notice, not a prompt: they may have gone, and the report should
        not wait.
        """
        if operator_is_remote:
            self._doubted.discard("seating")
            self.arrange(Placement(seating=self._wanted.seating, batch=self._wanted.batch))
            return
        astray = self._doubted | {name for name in _SET_BY_HAND if getattr(self._wanted, name)}
        axes = self._doubted_axes | {name for name, value in self._wanted.axes.items() if value != 0}
        if ANGLE in axes and not self.needs_operator(ANGLE):
            self._move_axis(ANGLE, 0.0)
            axes.remove(ANGLE)
        chores = {
            "offsets_m": "stack the phones in the bench file's order",
            "aim_m": "centre the stack",
            "talker": "stand the loudspeaker by the phones",
        }
        to_do = [chore for name, chore in chores.items() if name in astray]
        to_do += [f"set {name} back as it was" for name in sorted(axes)]
        if to_do:
            notify(f"Before the next run, {' and '.join(to_do)}.")
        if self._rail.needs_operator and self._reached_m:
            notify(
                f"The emitter stands at {self._reached_m:.2f} m. The regression suite does not ask for it "
                "to be moved, so put it at the suite's distance first."
            )

    def swap_phones(self, batch: int) -> None:
        offsets_m = {phone.name: phone.offset_m for phone in self._phones if phone.batch == batch}
        prompt = f"Put batch {batch} in the stack, in place of any other phones: {_listed(offsets_m)}."
        self._operator.ask(f"{prompt} Then press Enter.", "swap_phones", batch=batch, phones=list(offsets_m))

    def _reseat(self, wanted: Placement) -> None:
        offsets_m = {phone.name: phone.offset_m for phone in self._phones} | wanted.offsets_m
        stacked_m = {
            phone.name: offsets_m[phone.name] for phone in self._phones if phone.batch == wanted.batch
        }
        prompt = f"Take each phone out and seat it again (seating {wanted.seating + 1}), unless just done"
        if len(set(stacked_m.values())) > 1:
            prompt += f": {_listed(stacked_m)}"
        self._operator.ask(
            f"{prompt}. Then press Enter.", "reseat", seating=wanted.seating, offsets_m=offsets_m
        )

    def _aim(self, aim_m: float) -> None:
        prompt = f"Shift the stack of phones so that its {aim_m * 100:+.1f} cm point is on the beam's axis"
        self._operator.ask(f"{prompt}, then press Enter.", "aim", offset_m=aim_m)

    def _stand_loudspeaker(self, is_talker: bool) -> None:
        place, where = "phones", "at its place by the phones"
        if is_talker:
            place, where = "emitter", "beside the emitter, and keep it there as the emitter moves"
        self._operator.ask(f"Stand the loudspeaker {where}, then press Enter.", "loudspeaker", place=place)

    def _move_axes(self, axes: dict[str, AxisValue]) -> bool:
        before = {name: value for name, value in self._wanted.axes.items() if name not in self._doubted_axes}
        for name in sorted((before.keys() | self._doubted_axes) - axes.keys()):
            if name != ANGLE:
                prompt = f"Set {name} back as it was before the run, then press Enter."
                self._operator.ask(prompt, "set_axis", axis=name, value="")
            elif before.get(name) != 0:
                self._move_axis(name, 0.0)
            self._reached_axes.pop(name, None)
        changed = {name: value for name, value in axes.items() if before.get(name) != value}
        for name, value in changed.items():
            self._reached_axes[name] = self._move_axis(name, value)
        return bool(changed)

    def _move_axis(self, name: str, value: AxisValue) -> AxisValue:
        if name in self._drivers:
            if isinstance(value, str):
                raise InputError(f"the bench file's axis {name} takes a number, not {value!r}")
            return retried(partial(self._drivers[name].move, value))
        if isinstance(value, str):
            prompt = f'Set {name} to "{value}"'
        elif name == ANGLE:
            prompt = f"Turn the phones to {value:g}° (at 0° they face the emitter)"
        else:
            prompt = f"Set {name} to {value:g}"
        self._operator.ask(f"{prompt}, then press Enter.", "set_axis", axis=name, value=value)
        return value


def _listed(offsets_m: dict[str, float]) -> str:
    if len(set(offsets_m.values())) == 1:
        return ", ".join(offsets_m)
    ordered = sorted(offsets_m, key=offsets_m.__getitem__)
    return ", ".join(f"{name} at {offsets_m[name] * 100:+.1f} cm" for name in ordered)
