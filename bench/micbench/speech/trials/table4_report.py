"""Table IV as people read it: the verdict, the counts, and the figures of each phone and trial."""

import numpy as np
import pandas as pd

from micbench.report.plots import heading
from micbench.report.report import Report
from micbench.runs.status import Status
from micbench.speech.nec.shadow_level import PROTECTING_FALL_DB
from micbench.speech.trials.protection import CHANGES, TALKERS, medians
from micbench.speech.trials.protection_report import (
    SDR_NOTE,
    change_text,
    plot_bars,
    report_medians,
    scene_notes,
    speech_label,
)
from micbench.speech.trials.scene import OFF, OWN
from micbench.speech.trials.table4 import (
    CRITERIA,
    count_phones,
    criteria_for,
    judged,
    rank_carriers,
    share_interval,
)


def report_table4(report: Report, rows: pd.DataFrame) -> None:
    """Add Table IV, from the `rows` of `compare_takes`. Each mixture needs two takes with no shadow."""
    repeated = rows[(rows.shadow == OFF) & rows.control.notna()]
    shadowed = rows[rows.shadow != OFF]
    if shadowed.empty:
        report.note("There is no Table IV yet: no take has a shadow.")
        return
    shadowed = shadowed.assign(carrier_khz=shadowed.carrier_hz / 1e3)
    conditions = scene_notes(report, rows)
    if is_own := (shadowed.shadow == OWN).all():
        conditions.insert(0, _own_level_note(shadowed))
    report.verdict(_verdict(shadowed))
    _report_counts(report, shadowed, repeated, conditions)
    _report_phones(report, shadowed, repeated)
    if is_own and "trial" in shadowed:
        _report_trials(report, shadowed)
    report.data("trials", rows)


def _verdict(shadowed: pd.DataFrame) -> str:
    at_once, as_good = rank_carriers(shadowed)
    best_khz = at_once.columns[0]
    protected = at_once[best_khz].dropna()
    if not protected.sum():
        return f"No carrier lowered the target by {PROTECTING_FALL_DB} dB on any phone while keeping the rest"
    opening = f"The best carrier is {best_khz:g} kHz. It" if at_once.shape[1] > 1 else f"{best_khz:g} kHz"
    verdict = (
        f"{opening} hid the target from at least one phone in {(protected > 0).sum()} of {len(protected)} "
        f"mixtures, and on average from {protected.mean():.1f} of {shadowed.phone.nunique()} at once."
    )
    if as_good:
        verdict += f" Its lead over {' and '.join(f'{khz:g}' for khz in as_good)} kHz could be chance."
    return verdict


def _report_counts(
    report: Report, shadowed: pd.DataFrame, repeated: pd.DataFrame, conditions: list[str]
) -> None:
    criteria, phones = criteria_for(shadowed), shadowed.phone.nunique()
    counts = pd.DataFrame(
        {"carrier_khz": carrier_khz, "criterion": name}
        | count_phones(repeated if criterion.is_control else rows, criterion, phones)
        for name, criterion in criteria.items()
        for carrier_khz, rows in shadowed.groupby("carrier_khz", sort=False)
    )
    lines = []
    for row in counts.to_dict("records"):
        criterion = criteria[row["criterion"]]
        line = {"A phone counts if": criterion.label, "Carrier (kHz)": f"{row['carrier_khz']:g}"}
        if criterion.is_control:  # The same takes serve for every carrier.
            line["Carrier (kHz)"] = "off"
        lines.append(
            line | {f"{n}+": f"{row[f'at_least_{n}']}/{row['trials']}" for n in range(1, phones + 1)}
        )
    trials = int(counts.trials.max())
    low, high = share_interval(trials // 2, trials)
    notes = [
        "Each cell gives the mixtures in which at least that many phones counted at once, out of all judged. "
        f"{trials // 2}/{trials} means a true share between {100 * low:.0f} and {100 * high:.0f} % "
        "(a 95 % interval); the CSV file has each cell's interval.",
        *(f"{criterion.label}: {criterion.meaning}." for criterion in criteria.values()),
        SDR_NOTE,
        *_lone_target_notes(shadowed),
    ]
    if (batches := len({phone.batch for phone in report.run.phones})) > 1:
        notes.append(f"The phones were measured in {batches} batches, which are added up for each mixture.")
    if "words" in criteria:
        notes.append("Words are judged where the target has a transcript and was played to its end.")
    if invalid := int((shadowed.status != Status.OK).sum()):
        notes.append(f"{invalid} recordings, or their controls, were invalid. None of them counts.")
    shadow = shadowed.shadow.iloc[0]
    report.table(
        "table4",
        counts.assign(speech=speech_label(report.run)),
        title=f"Table IV: several phones at once, with {'your own shadows' if shadow == OWN else shadow}",
        notes=[*notes, *conditions],
        shown=pd.DataFrame(lines).drop_duplicates(),
    )


def _report_phones(report: Report, shadowed: pd.DataFrame, repeated: pd.DataFrame) -> None:
    by = ["phone", "carrier_khz"]
    phones = medians(shadowed, by)
    for name, criterion in criteria_for(shadowed).items():
        rows, keys = (repeated, by[:1]) if criterion.is_control else (shadowed, by)
        phones = phones.join(
            criterion.holds(rows).groupby([rows[key] for key in keys]).sum().rename(name), keys
        )
    hidden = [f"{row.strict}/{row.trials}" for row in phones.itertuples()]
    shown = phones.drop(columns=[*CRITERIA, "trials"], errors="ignore")
    shown.insert(2, CRITERIA["strict"].label, hidden)
    report_medians(report, "table4_phones", phones, "Each phone", [], shown=shown)
    labelled = phones.assign(carrier=phones.carrier_khz.map("{:g} kHz".format))
    for talker, title in zip(TALKERS, ("Hiding the target", "Keeping the other talker"), strict=True):
        if labelled[f"{talker}_change_db"].notna().any():
            plot_bars(report, talker, labelled, x="phone", y=f"{talker}_change_db", by="carrier", title=title)


def _report_trials(report: Report, shadowed: pd.DataFrame) -> None:
    groups = shadowed.assign(hidden=CRITERIA["strict"].holds(shadowed)).groupby(
        ["trial", "carrier_khz"], sort=False
    )
    trials = groups.agg(
        phones_protected=("hidden", "sum"), **{change: (change, "median") for change in CHANGES}
    ).reset_index()
    notes = [f"A phone is protected if {CRITERIA['strict'].meaning}. Changes are medians over the phones."]
    notes += _lone_target_notes(shadowed)
    shown = trials.assign(**{change: trials[change].map(change_text) for change in CHANGES})
    report.table(
        "table4_trials", trials, title="Each of your trials", notes=notes, shown=shown.rename(columns=heading)
    )


def _lone_target_notes(shadowed: pd.DataFrame) -> list[str]:
    if judged(shadowed, CRITERIA["strict"]).other_sdr_db.notna().all():
        return []
    return [f"A target who talks alone is hidden only at an SDR of -{PROTECTING_FALL_DB} dB or less."]


def _own_level_note(shadowed: pd.DataFrame) -> str:
    note = (
        "A shadow file's level is its modulation: full scale modulates the carrier as deeply as the route "
        "allows. It is not scaled with the talkers, and a file that peaks above full scale is turned down."
    )
    if "shadow_rms" in shadowed:
        note += f" These shadows went out at an RMS of {np.median(shadowed.shadow_rms):.2g} of full scale."
    return note
