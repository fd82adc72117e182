"""The options that the experiments with a carrier sweep share, with their help."""

from typing import Annotated

from pydantic import Field

from micbench.runner.options import ANALYSIS_ONLY
from micbench.signals.units import CarrierHz, Decibels, Hz, Metres, Seconds, Vpp

StartHz = Annotated[CarrierHz | None, "The lowest carrier. Without it, the start of emitter.band, or 20 kHz"]
StopHz = Annotated[CarrierHz | None, "The highest carrier. Without it, the end of emitter.band, or 35 kHz"]
StepHz = Annotated[Hz, "The step from one carrier to the next"]
DriveVpp = Annotated[Vpp | None, "The generator's drive. Without it, the bench file's drive_vpp"]
DwellS = Annotated[Seconds, "How long each carrier plays"]
ReferenceM = Annotated[Metres, "The distance from the emitter to the phones during the sweep"]
Repeats = Annotated[int, Field(ge=1, le=100), "How often to measure. The phones are reseated in between"]
BandDb = Annotated[Decibels, Field(gt=0, le=40), ANALYSIS_ONLY, "How far under its peak a carrier range ends"]
MarginDb = Annotated[Decibels, ANALYSIS_ONLY, "How far the demodulated tone must be above the talker's level"]
TalkerDbSpl = Annotated[Decibels, ANALYSIS_ONLY, "The level at 5 cm of a talker who stands at the emitter"]
