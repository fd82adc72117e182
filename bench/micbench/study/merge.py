"""One Table III from many runs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from micbench.carriers.problems import NO_DEMODULATION, TOO_WEAK
from micbench.carriers.table3 import COLUMNS
from micbench.errors import InputError
from micbench.regression.setups import Setup, distance_criterion, setup_of
from micbench.report.report import Report
from micbench.runs.run import Run
from micbench.study.merge_report import report_merged
from micbench.study.stored import check_report_folder, experiment_name, folder_name, open_runs
from micbench.study.trends import records_of

SOURCE_COLUMNS = ("run", "started", "label", "os_build", "audio_source", "origin")


def merge_runs(folders: Iterable[Path | str], out: Path | str, *, any_sweep: bool = False) -> Report:
    """Write one Table III into the folder `out` from the runs in `folders`, and return its report.

    A phone that was measured more than once gets its newest row. Runs whose setups differ are refused,
    but `any_sweep` allows sweeps over other carriers or at another speed.
    """
    check_report_folder(Path(out))
    runs = open_runs(folders)
    if not runs:
        raise InputError("give at least one run to merge")
    records = [record for run in runs for record in _table3_records(run)]
    _check_same_setup(runs, any_sweep)
    newest, notes = _newest_rows(records, {str(run.folder): folder_name(run) for run in runs})
    rows = pd.DataFrame(newest, columns=[*COLUMNS, *SOURCE_COLUMNS])
    report = Report.of_runs(
        [run for run in runs if str(run.folder) in set(rows.run)], out, "Merged Table III"
    )
    report_merged(report, rows, notes)
    report.write()
    return report


def _table3_records(run: Run) -> list[dict]:
    if records := records_of(run, "table3"):
        return records
    if experiment_name(run) == "table3":
        raise InputError(f"{run.folder} has no tables/table3.csv. Rebuild it: micbench analyze {run.folder}")
    raise InputError(f"{run.folder} is a run of {experiment_name(run)}, which has no Table III to merge")


def _check_same_setup(runs: Sequence[Run], any_sweep: bool) -> None:
    """Phones may differ from each other in serial number and audio source, but no phone from itself."""
    free = {"sweep": ""} if any_sweep else {}
    benches: dict[tuple[Setup, tuple | None], Run] = {}
    phones: dict[str, tuple[Setup, Run]] = {}
    for run in runs:
        bench = setup_of(run, run.phones[0]).model_copy(update={"serial": "", "audio_source": "", **free})
        criterion = distance_criterion(run)
        for (earlier_bench, earlier_criterion), earlier in benches.items():
            differences = earlier_bench.differences(bench)
            if earlier_criterion != criterion:
                differences.append(f"(margin_db, talker_db_spl) was {earlier_criterion}, is {criterion}")
            _refuse(earlier, run, differences)
        benches.setdefault((bench, criterion), run)
        for phone in (phone for phone in run.phones if phone.model):  # One that never answered is unknown.
            setup = bench.model_copy(update={"serial": phone.serial, "audio_source": phone.source})
            earlier_setup, earlier = phones.setdefault(phone.name, (setup, run))
            _refuse(earlier, run, [f"{phone.name}'s {text}" for text in earlier_setup.differences(setup)])


def _refuse(earlier: Run, later: Run, differences: Sequence[str]) -> None:
    if not differences:
        return
    is_only_the_sweep = len(differences) == 1 and differences[0].startswith("sweep ")
    cure = "Add --any-sweep to merge them anyway" if is_only_the_sweep else "See them with `micbench compare`"
    raise InputError(
        f"the setups of {earlier.folder} and {later.folder} differ: {'; '.join(differences)}. {cure}"
    )


def _newest_rows(records: Iterable[dict], run_names: Mapping[str, str]) -> tuple[list[dict], list[str]]:
    """Each phone's newest measurement, and a note where a still newer run failed to measure it."""
    newest: dict[str, dict] = {}
    notes: dict[str, str] = {}
    for record in records:
        phone = record["phone"]
        if phone in newest and _is_measured(newest[phone]) and not _is_measured(record):
            run = run_names[record["run"]]
            notes[phone] = (
                f"{phone} has no result in the newer run {run} ({record['status']}), so it keeps its row."
            )
        else:
            newest[phone] = record
            notes.pop(phone, None)
    return list(newest.values()), list(notes.values())


def _is_measured(record: dict) -> bool:
    return pd.notna(record.get("best_khz")) or record["status"] in (NO_DEMODULATION, TOO_WEAK)
