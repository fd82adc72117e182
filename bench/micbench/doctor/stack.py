"""Measuring one phone in the stack and then alone, to see whether its neighbours' echoes matter."""

from micbench.carriers.problems import Problem
from micbench.carriers.stack import stack_effect
from micbench.doctor.bench import bench_to_check
from micbench.doctor.checks import Check, Results, Tell, Verdict
from micbench.errors import InputError
from micbench.runner.benches import BenchSource

STACK = "stack"
CURE = "Its neighbours change its figures: measure the phones one at a time (--only), or use --repeats"


def check_stack(source: BenchSource, distance_m: float | None, name: str, show: Tell) -> Results:
    """With no `name`, the phone nearest the beam's axis is measured."""
    with bench_to_check(source, distance_m) as checked:
        phones = [phone for phone in checked.bench.phones if phone.is_controlled]
        if not phones or name not in ("", *(phone.name for phone in phones)):
            names = ", ".join(phone.name for phone in phones) or "none"
            raise InputError(f"--stack needs a phone that micbench records with. This bench has: {names}")
        phone = min(phones, key=lambda phone: (phone.name != name, abs(phone.offset_m)))
        with checked.rig(phones=[phone], meter=None) as rig:
            effect, identity = stack_effect(rig, phone.name, checked.distance_m), rig.run.phones[0].serial
    if isinstance(effect, Problem):
        verdict, detail = Verdict.FAILED, f"{effect.status}: {effect.detail}"
    else:
        verdict = Verdict.FAILED if effect.matters else Verdict.OK
        detail = (
            f"in the stack its level changes by {effect.level_change_db:+.1f} dB, and an edge of its band "
            f"by {effect.edge_shift_hz:+.0f} Hz{f'. {CURE}' if effect.matters else ''}"
        )
    show(check := Check(STACK, verdict, detail, phone.name, identity))
    return Results([check])
