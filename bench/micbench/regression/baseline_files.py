"""A folder of baselines: one readable file per phone, meant for the lab's git repository."""

from itertools import count
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from micbench.errors import InputError
from micbench.regression.baseline import METRICS, Profile
from micbench.rig.config.bench_reader import cause, read_settings
from micbench.runs.files import file_stem, write_whole

FORMAT_VERSION = 1
SUFFIX = ".baseline.toml"
_SWEEP_FIGURES = METRICS.keys() - {"max_distance_m"}
_COMMENT = """\
# A micbench baseline. `pytest --update-baselines` writes it again, and keeps [own_limits].
# A limit is the change that fails. To set your own, add a line such as `peak_db = 2.5` under [own_limits].

"""
_IMMUNE_KEY = "immune_below_db"


class Baselines:
    """A file belongs to the phone that it names inside, so it may be renamed."""

    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file, but baselines are kept in a folder")
        self.folder = folder
        self.profiles: dict[str, Profile] = {}
        self.written: dict[str, Path] = {}
        self._paths: dict[str, Path] = {}
        for path in sorted(folder.glob(f"[!.]*{SUFFIX}")):
            profile = read_baseline(path)
            if other := self._paths.get(profile.name):
                raise InputError(f"{other} and {path} are both baselines of {profile.name!r}: remove one")
            self.profiles[profile.name], self._paths[profile.name] = profile, path

    def refresh(self, profile: Profile) -> None:
        """Write a profile that passed, and remember the values that were last accepted."""
        old = self.profiles.get(profile.name)
        figures = old.as_accepted().figures if old else {}
        self.write(
            profile.model_copy(update={"accepted": {name: was.value for name, was in figures.items()}})
        )

    def write(self, profile: Profile) -> None:
        name = profile.name
        if old := self.profiles.get(name):
            if old.setup.origin == "measured" != profile.setup.origin:
                raise InputError(f"{self._paths[name]} was measured, so a simulated run will not replace it")
            profile = profile.model_copy(update={"own_limits": old.own_limits})
        path = self._paths.get(name) or self._unused_path(name)
        write_whole(path, _text(profile).encode())
        self.profiles[name], self._paths[name] = profile, path
        self.written[name] = path

    def _unused_path(self, name: str) -> Path:
        stem = file_stem(name) or "phone"
        paths = (self.folder / f"{stem}{f'-{number}' if number > 1 else ''}{SUFFIX}" for number in count(1))
        return next(path for path in paths if not path.exists())


def read_baseline(path: Path) -> Profile:
    settings = read_settings(path)
    if (version := settings.pop("format", None)) != FORMAT_VERSION:
        is_newer = isinstance(version, int) and version > FORMAT_VERSION
        problem = f"has format {version}, which needs a newer micbench" if is_newer else "lacks `format = 1`"
        raise InputError(f"{path} {problem}")
    curve, floor_db = settings.pop("curve", None), settings.pop(_IMMUNE_KEY, None)
    points = curve.get("khz_db") if isinstance(curve, dict) else None
    if not points and floor_db is None:
        raise InputError(f"{path}: curve.khz_db: missing")
    try:
        profile = Profile.model_validate(settings | {"curve_khz_db": points or [], "floor_db": floor_db})
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if part != "[key]").replace("floor_db", _IMMUNE_KEY)
        why = {"missing": "missing", "extra_forbidden": "unknown key"}.get(first["type"]) or cause(first)
        raise InputError(f"{path}: {key}: {why}") from None
    profile = profile.model_copy(update={"name": profile.name.replace("\N{NO-BREAK SPACE}", " ")})
    if not profile.is_immune and (missing := sorted(_SWEEP_FIGURES - profile.figures.keys())):
        raise InputError(f"{path}: figures.{missing[0]}: missing. To loosen a check, use [own_limits]")
    return profile


def _text(profile: Profile) -> str:
    """What people read comes first, and the curve last."""
    settings: dict[str, Any] = profile.model_dump(
        exclude_none=True, exclude={"status", "detail", "floor_db", "curve_khz_db"}
    )
    for figure in settings["figures"].values():
        figure.update(value=round(figure["value"], 3), limit=round(figure["limit"], 3))
    if not profile.accepted:
        del settings["accepted"]
    if profile.floor_db is not None:
        settings[_IMMUNE_KEY] = round(profile.floor_db, 3)
        del settings["figures"]
    points = "".join(f"    [{khz:.3f}, {db:.2f}],\n" for khz, db in profile.curve_khz_db)
    curve = f"\n[curve]\nkhz_db = [\n{points}]\n" if points else ""
    return _COMMENT + tomli_w.dumps({"format": FORMAT_VERSION, **settings}) + curve
