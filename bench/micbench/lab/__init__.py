"""The script API. An experiment imports everything it needs from here; see docs/experiments.md."""

from micbench.analysis.levels import heard, levels
from micbench.carriers.reach import Criterion, Reach, phone_reach
from micbench.carriers.reaches import listen_to_emitter, measure_reach
from micbench.carriers.recordings import attach_recording, import_recordings
from micbench.carriers.response import Problem, Response
from micbench.carriers.stimulus import write_stimulus
from micbench.carriers.sweeps import responses, sweep_carriers
from micbench.carriers.table3 import Finding, audible_distortion_db_spl, distortion_problem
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
    Playback,
    Probe,
    Step,
    Steps,
    Sweep,
    Ultrasound,
    carriers_between,
)
from micbench.signals.units import CarrierHz, Decibels, Degrees, Hz, Metres, Seconds, Vpp
from micbench.study.trends import trends

__all__ = [
    "ANALYSIS_ONLY",
    "SWEEP_DWELL_S",
    "Audio",
    "CarrierHz",
    "Criterion",
    "Decibels",
    "Degrees",
    "Finding",
    "HardwareError",
    "Hz",
    "InputError",
    "Metres",
    "Playback",
    "Probe",
    "Problem",
    "Reach",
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
    "audible_distortion_db_spl",
    "carriers_between",
    "compare_runs",
    "distortion_problem",
    "events",
    "heard",
    "import_recordings",
    "levels",
    "listen_to_emitter",
    "measure_depth",
    "measure_reach",
    "open_bench",
    "phone_reach",
    "read_audio",
    "report_regression",
    "report_table3",
    "responses",
    "resume_run",
    "run_experiment",
    "sweep_carriers",
    "trends",
    "with_standing_emitter",
    "write_stimulus",
]
