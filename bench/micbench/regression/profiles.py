"""Each phone's profile, from the carrier sweeps of a stored run."""

from dataclasses import replace

import numpy as np

from micbench.analysis.levels import levels, measured_probes
from micbench.carriers.problems import RUN_STOPPED, Problem
from micbench.carriers.response import Response
from micbench.carriers.responses import SWEEP, responses
from micbench.errors import InputError
from micbench.regression.baseline import Profile, curve_of, figures_of, pooled
from micbench.regression.setups import has_sweep, setup_of
from micbench.runs.run import Run
from micbench.runs.take import Take

# A tag on the suite's takes. It sets them apart from sweeps that a lab's own tests add to the run, and holds
# the distance where a hand-moved emitter was left alone.
STATED_DISTANCE = "stated_distance_m"
# The noise floor's limit widens by up to this, as the room's noise wanders by the first figure to the second.
MOST_NOISE_LEEWAY_DB, NOISE_WANDER_DB = 7, (2, 4)


def profiles(run: Run) -> dict[str, Profile]:
    """For a run of table3 or of the regression suite, or an import. Seatings are pooled."""
    if not has_sweep(run):
        raise InputError(
            f"{run.folder} is a run of {run.header.experiment}, which has no carrier sweep to compare: "
            "give a run of table3, of the regression suite, or of `micbench import`"
        )
    takes = _sweeps(run)
    seatings = [
        _seating_profiles(run, [take for take in takes if take.placement.seating == seating])
        for seating in sorted({take.placement.seating for take in takes} or {0})
    ]
    return {phone.name: pooled([seating[phone.name] for seating in seatings]) for phone in run.phones}


def _sweeps(run: Run) -> list[Take]:
    takes = [take for take in run.takes if take.label == SWEEP]
    return [_at_stated_distance(take) for take in takes if STATED_DISTANCE in take.tags] or takes


def _at_stated_distance(take: Take) -> Take:
    placement = replace(take.placement, distance_m=take.placement.distance_m or take.tags[STATED_DISTANCE])
    return replace(take, entry=replace(take.entry, placement=placement))


def _noise_wander_db(takes: list[Take], phones: list[str]) -> float:
    """How much the room's noise changed during the sweeps, by the mean of all phones."""
    shared = [take for take in takes if phones and set(phones) <= set(take.valid_phones)]
    noise = [[measured_probes(take, phone).noise_at_markers for phone in phones] for take in shared]
    return float(np.ptp(20 * np.log10(noise).mean(axis=1))) if shared else 0.0


def _seating_profiles(run: Run, takes: list[Take]) -> dict[str, Profile]:
    results, rows = responses(takes, run.options.band_db), levels(*takes)
    plain = [
        phone for phone, result in results.items() if isinstance(result, Response) and not result.suppresses
    ]
    wander_db = _noise_wander_db(takes, plain)

    def figures(name: str) -> dict:
        response = results.get(name, RUN_STOPPED)
        if isinstance(response, Problem):
            return vars(response)
        # Against the pilot, like every level: in dBFS it would only show a phone's AGC.
        noise_db = float(rows[rows.phone == name].groupby("take").noise_db.mean().median())
        leeway_db = (
            MOST_NOISE_LEEWAY_DB
            if response.suppresses
            else np.interp(wander_db, NOISE_WANDER_DB, [0, MOST_NOISE_LEEWAY_DB])
        )
        return {
            "figures": figures_of(response, noise_db, float(leeway_db)),
            "curve_khz_db": curve_of(response),
        }

    return {
        phone.name: Profile(
            name=phone.name,
            model=f"{phone.brand} {phone.model}".strip(),
            os_build=phone.os_build,
            is_reference=phone.is_reference,
            date=run.header.started,
            run=run.folder.resolve().name,
            setup=setup_of(run, phone),
            **figures(phone.name),
        )
        for phone in run.phones
    }
