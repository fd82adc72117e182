"""What the page's player needs: an index of the takes, and copies of the recordings that rows open with.

A page opened from a file may play another file, but not read it, and a spectrogram needs the samples.
It may load scripts, so the index and the copies are scripts, which it loads only when they are wanted.
"""

import base64
import contextlib
import json
import os
import re
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from micbench.analysis.levels import step_lag_s
from micbench.errors import InputError
from micbench.report.links import TakeFinder, comparable, is_named, row_settings
from micbench.report.sources import Sources
from micbench.runs.describing import describe_entry
from micbench.runs.records import TakeEntry
from micbench.runs.run import Run
from micbench.runs.status import Status

MOST_COPIED_MB = 16
MOST_TIMED_CLIPS, MOST_TIMED_CLIPS_OF_CARRIERS = 32, 400
TakeKey = tuple[int, int]  # The run's place among the report's runs, and the take's number.


def relative_url(path: Path, folder: Path) -> str:
    """So that results can be moved together. Windows has no relative path to another drive."""
    try:
        return quote(Path(os.path.relpath(path, folder)).as_posix())
    except ValueError:
        return path.resolve().as_uri()


class Recordings:
    """Gives each row a link to its recordings, and then the files that those links need."""

    def __init__(self, sources: Sources, page: Path) -> None:
        self._sources, self._folder = sources, page.parent
        self.script_folder = f"{page.stem}-audio"
        self._finders: dict[int, TakeFinder] = {}
        self._takes: dict[TakeKey, TakeEntry] = {}
        self._take_lists: dict[tuple[TakeKey, ...], int] = {}
        self._links: list[dict[str, Any]] = []
        self._link_numbers: dict[Hashable, int | None] = {}
        self._opened: dict[tuple[TakeKey, str], None] = {}  # The clips that links open with, in order.

    def link(self, row: Mapping[Any, Any]) -> int | None:
        """The number of the link to a row's recordings, or None if it has none."""
        runs, settings = self._sources.runs, row_settings(row)
        places = [place for place, run in enumerate(runs) if "run" in row and is_named(run, row["run"])]
        if not places and (len(runs) == 1 or "phone" in settings):
            places = list(range(len(runs)))
        known = {"status"}.union(*(self._finder(place).columns for place in places))
        settings = {column: value for column, value in settings.items() if column in known}
        request = (*places, *settings.items())
        if request not in self._link_numbers:
            takes = tuple(
                (place, number) for place in places for number in self._finder(place).find(settings)
            )
            self._link_numbers[request] = self._add_link(takes, settings) if takes else None
        return self._link_numbers[request]

    def files(self) -> dict[str, bytes]:
        if not self._links:
            return {}
        takes = {_id(key): self._describe(key) for key in self._takes}
        scripts: dict[str, Any] = {}
        room = MOST_COPIED_MB * 1e6
        for count, (key, phone) in enumerate(self._opened):
            with contextlib.suppress(OSError):  # The player says that the file is missing.
                if room > 0:
                    clip, name = takes[_id(key)]["clips"][phone], f"{_id(key)}-{count}"
                    audio = (self._sources.runs[key[0]].folder / clip["file"]).read_bytes()
                    scripts[name], clip["copy"] = base64.b64encode(audio).decode(), name
                    room -= len(scripts[name])
        for key, phone in self._clips_to_time():
            with contextlib.suppress(InputError):
                steps = _steps(self._sources.runs[key[0]], self._takes[key], phone)
                takes[_id(key)]["clips"][phone]["steps"] = steps
        scripts["index"] = {
            "runs": [
                {"name": run.folder.resolve().name, "url": relative_url(run.folder, self._folder)}
                for run in self._sources.runs
            ],
            "takes": takes,
            "takeLists": [[_id(key) for key in keys] for keys in self._take_lists],
            "links": self._links,
        }
        return {
            f"{self.script_folder}/{name}.js": f'received("{name}", {json.dumps(content)});\n'.encode()
            for name, content in scripts.items()
        }

    def _clips_to_time(self) -> list[tuple[TakeKey, str]]:
        """Finding a clip's steps takes an analysis of it. Only a report about carriers is worth many."""
        if len(self._sources.runs) > 1 or not any(link["step"][0] for link in self._links):
            return list(self._opened)[:MOST_TIMED_CLIPS]
        clips = ((key, phone) for key in self._takes for phone in self._phones(key))
        return list(self._opened | dict.fromkeys(clips))[:MOST_TIMED_CLIPS_OF_CARRIERS]

    def _finder(self, place: int) -> TakeFinder:
        if place not in self._finders:
            takes = self._sources.takes(self._sources.runs[place])
            self._takes |= {(place, take.number): take for take in takes}
            self._finders[place] = TakeFinder(takes)
        return self._finders[place]

    def _add_link(self, takes: tuple[TakeKey, ...], settings: Mapping[str, Any]) -> int | None:
        """A row with a problem opens with an invalid clip, and a speech row with one that has a shadow."""

        def unsuitability(choice: tuple[TakeKey, str]) -> tuple[bool, ...]:
            take = self._takes[choice[0]]
            is_valid = take.clips[choice[1]].status == Status.OK
            return (
                is_valid != (settings.get("status", Status.OK) == Status.OK),
                not self._control(choice[0]),
                not take.peak_drive_vpp,
            )

        wanted = settings.get("phone")
        choices = [(key, phone) for key in takes for phone in self._phones(key) if wanted in (None, phone)]
        if not choices:
            return None
        first, phone = min(choices, key=unsuitability)
        for key in (first, self._control(first)):
            if key and phone in self._phones(key):
                self._opened[key, phone] = None
        takes_number = self._take_lists.setdefault(takes, len(self._take_lists))
        step = [settings.get("carrier_hz"), settings.get("drive_vpp")]
        self._links.append({"takes": takes_number, "take": _id(first), "phone": phone, "step": step})
        return len(self._links) - 1

    def _control(self, key: TakeKey) -> TakeKey | None:
        """The same speech with the shadow off."""
        number = self._takes[key].tags.get("control")
        return (key[0], number) if type(number) is int and (key[0], number) in self._takes else None

    def _phones(self, key: TakeKey) -> Iterable[str]:
        """Those with audio among the run's takes. A journal from elsewhere could name any file."""
        clips = self._takes[key].clips
        return [phone for phone, clip in clips.items() if re.fullmatch(r"takes/\d+/\w[\w.-]*", clip.file)]

    def _describe(self, key: TakeKey) -> dict[str, Any]:
        take, control = self._takes[key], self._control(key)
        clips = {phone: {"file": take.clips[phone].file} for phone in self._phones(key)}
        for phone, described in clips.items():
            if (clip := take.clips[phone]).status != Status.OK:
                described["problem"] = f"{clip.status}: {clip.detail}".removesuffix(": ")
        return {
            "run": key[0],
            "title": f"Take {take.number}: {describe_entry(take)}",
            "said": take.tags.get("target_text"),
            "control": control and _id(control),
            "clips": clips,
        }


def _id(key: TakeKey) -> str:
    return f"{key[0]}-{key[1]}"


def _steps(run: Run, take: TakeEntry, phone: str) -> list[list[Any]]:
    """Each step's carrier and drive, and when it starts and stops in the phone's file."""
    clip = take.clips[phone]
    if clip.status != Status.OK or not clip.alignment:
        return []
    steps = [step for step in take.attempts[clip.attempt].steps if step.drive_vpp and not step.is_check]
    if len(steps) < 2:  # The whole recording is the step.
        return []
    pace, lag_s = 1 + clip.alignment.drift_ppm * 1e-6, step_lag_s(run.take(take), phone)
    return [
        [comparable(step.carrier_hz), comparable(step.drive_vpp)]
        + [
            round(clip.alignment.start_s + (time_s + lag_s) * pace, 4)
            for time_s in (step.start_s, step.stop_s)
        ]
        for step in steps
    ]
