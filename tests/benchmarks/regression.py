"""The suite's false alarms and detections in a simulated room: python -m tests.benchmarks.regression

Each seed is a bench with eight random phones. It gives one baseline, eight reseated runs and one with the
amplifier changed. In each of the eight, one phone demodulates 3 dB less and another has shifted by 500 Hz,
each phone in turn.
"""

import pickle
import tempfile
from collections import Counter
from pathlib import Path

import click

from micbench.regression.baseline import pooled
from micbench.regression.comparison import FAIL, MARGINAL, compare
from micbench.regression.profiles import profiles
from micbench.sim.phones import random_phones
from tests.testing.benches import shifted, suite_run, weakened

PHONES = 8
POOLED_SEATINGS = 4
UNCHANGED, LOSS, SHIFT = "unchanged", "3 dB loss", "500 Hz shift"


def measure_bench(seed, room):
    """Each run as (roles, profiles, bench seconds, moves). The amplifier's comes last."""
    phones = random_phones(PHONES, seed)

    def one_run(seating, changed, amplifier_db=0):
        models = [changed.get(index, (UNCHANGED, phone)) for index, phone in enumerate(phones)]
        with tempfile.TemporaryDirectory() as folder:
            run = suite_run(
                Path(folder),
                [model for _, model in models],
                seed=seed,
                room=room,
                seating=seating,
                amplifier_db=amplifier_db,
            )
            cost = sum(entry.bench_s for entry in run.entries), sum(entry.moved for entry in run.entries)
            return {model.name: role for role, model in models}, profiles(run), *cost

    runs = [one_run(0, {})]
    for weak in range(PHONES):
        other, sign = (weak + 3) % PHONES, (-1) ** (seed + weak)
        changed = {weak: (LOSS, weakened(phones[weak])), other: (SHIFT, shifted(phones[other], sign * 500))}
        runs.append(one_run(1 + weak, changed))
    return [*runs, one_run(1 + PHONES, {}, 3 * (-1) ** seed)]


def judge(benches):
    single, several, blamed = Counter(), Counter(), Counter()
    for first, *runs, amplifier in benches:
        baselines = first[1]
        for roles, now, *_ in runs:
            comparison = compare(baselines, now)
            blamed["wrongly"] += bool(comparison.bench_faults)
            single.update((roles[name], phone.verdict) for name, phone in comparison.phones.items())
        comparison = compare(baselines, amplifier[1])
        blamed["rightly"] += bool(comparison.bench_faults)
        blamed["phones"] += sum(phone.blames_bench for phone in comparison.phones.values())
        # The same runs again, with a phone's first unchanged seatings as its baseline.
        for name in baselines:
            seatings = sorted(
                ((roles[name], now[name]) for roles, now, *_ in (first, *runs)),
                key=lambda each: each[0] != UNCHANGED,
            )
            baseline = {name: pooled([profile for _, profile in seatings[:POOLED_SEATINGS]])}
            several.update(
                (role, compare(baseline, {name: profile}).phones[name].verdict)
                for role, profile in seatings[POOLED_SEATINGS:]
            )
    return single, several, blamed


@click.command()
@click.option("--room", default="office")
@click.option("--seeds", default=25, help="Eight runs each.")
@click.option("--first-seed", default=1000)
@click.option(
    "--keep", type=Path, help="A folder for each seed's profiles, so that a stopped benchmark goes on."
)
def main(room, seeds, first_seed, keep):
    def bench(seed):
        if not keep:
            return measure_bench(seed, room)
        keep.mkdir(exist_ok=True)
        if not (path := keep / f"{room}-{seed}.pickle").exists():
            path.write_bytes(pickle.dumps(measure_bench(seed, room)))
        return pickle.loads(path.read_bytes())

    benches = [bench(seed) for seed in range(first_seed, first_seed + seeds)]
    single, several, blamed = judge(benches)
    print(f"{seeds * PHONES} runs of {PHONES} phones in the {room} room (simulated)")
    for title, counts in (("one seating", single), (f"{POOLED_SEATINGS} seatings", several)):
        print(f"Baselines from {title}:")
        for role in (UNCHANGED, LOSS, SHIFT):
            total, failed = sum(n for (each, _), n in counts.items() if each == role), counts[role, FAIL]
            near = counts[role, MARGINAL]
            print(f"  {role}: {failed} of {total} fail ({failed / total:.2%}), {near} marginal")
    print(
        f"Amplifier ±3 dB: bench blamed in {blamed['rightly']} of {seeds} runs, for {blamed['phones']} phones"
    )
    print(f"Bench blamed in {blamed['wrongly']} of the other runs")
    seconds, moves = zip(*(run[2:] for runs in benches for run in runs), strict=True)
    print(f"Bench time: {min(seconds):.1f} to {max(seconds):.1f} s; most moves: {max(moves)}")


if __name__ == "__main__":
    main()
