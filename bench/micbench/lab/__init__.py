"""The script API. An experiment imports everything it needs from here; see docs/experiments.md."""

from micbench.analysis.levels import heard, levels
from micbench.carriers import options as sweep_options
from micbench.carriers.calibration import calibrate_probe
from micbench.carriers.distance import Criterion
from micbench.carriers.distortion import listen_to_emitter
from micbench.carriers.positions import measure_distances
from micbench.carriers.power import measure_power, power_tables
from micbench.carriers.problems import Problem
from micbench.carriers.recordings import attach_recording, import_recordings
from micbench.carriers.response import Response
from micbench.carriers.responses import responses
from micbench.carriers.stimulus import write_stimulus
from micbench.carriers.suppression import find_suppressing_phones
from micbench.carriers.sweeps import sweep_carriers
from micbench.carriers.table3_report import report_table3
from micbench.doctor.depth import measure_depth
from micbench.errors import HardwareError, InputError
from micbench.regression.comparing import compare_runs
from micbench.regression.standing import with_standing_emitter
from micbench.regression.suite_report import report_regression
from micbench.report.report import Report
from micbench.rig import events
from micbench.rig.rig import Rig
from micbench.runner.analysing import analyze_run
from micbench.runner.benches import Simulator, open_bench
from micbench.runner.options import ANALYSIS_ONLY
from micbench.runner.running import resume_run, run_experiment
from micbench.runs.records import Reading
from micbench.runs.run import Run
from micbench.runs.status import Status
from micbench.runs.take import Take
from micbench.signals.audio import Audio, read_audio
from micbench.signals.stimuli import (
    SWEEP_DWELL_S,
    Bursts,
    Playback,
    Probe,
    Step,
    Steps,
    Sweep,
    Ultrasound,
    carriers_between,
)
from micbench.signals.units import CarrierHz, Decibels, Degrees, Hz, Metres, Seconds, Vpp
from micbench.study.merge import merge_runs
from micbench.study.scan.grid import Grid
from micbench.study.scan.report import report_scan
from micbench.study.scan.taking import scan_grid
from micbench.study.trends import trends

__all__ = [
    "ANALYSIS_ONLY",
    "SWEEP_DWELL_S",
    "Audio",
    "Bursts",
    "CarrierHz",
    "Criterion",
    "Decibels",
    "Degrees",
    "Grid",
    "HardwareError",
    "Hz",
    "InputError",
    "Metres",
    "Playback",
    "Probe",
    "Problem",
    "Reading",
    "Report",
    "Response",
    "Rig",
    "Run",
    "Seconds",
    "Simulator",
    "Status",
    "Step",
    "Steps",
    "Sweep",
    "Take",
    "Ultrasound",
    "Vpp",
    "analyze_run",
    "attach_recording",
    "calibrate_probe",
    "carriers_between",
    "compare_runs",
    "events",
    "find_suppressing_phones",
    "heard",
    "import_recordings",
    "levels",
    "listen_to_emitter",
    "measure_depth",
    "measure_distances",
    "measure_power",
    "merge_runs",
    "open_bench",
    "power_tables",
    "read_audio",
    "report_regression",
    "report_scan",
    "report_table3",
    "responses",
    "resume_run",
    "run_experiment",
    "scan_grid",
    "sweep_carriers",
    "sweep_options",
    "trends",
    "with_standing_emitter",
    "write_stimulus",
]
