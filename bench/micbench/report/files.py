"""A report's files: their names, and replacing all of them or none."""

import contextlib
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from micbench.runs.files import file_stem

UNBORN_PAGE = ".page.new"
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def distinct_stems(names: Iterable[str]) -> dict[str, str]:
    """A file name's stem for each name. Names that would share one get a digest of the name as well."""
    stems = {name: file_stem(name) for name in names}
    counts = Counter(stems.values())
    return {
        name: stem
        if stem and (counts[stem] == 1 or stem == name) and not _RESERVED_ON_WINDOWS.fullmatch(stem)
        else f"{stem}-{zlib.crc32(name.encode()):08x}".lstrip("-")
        for name, stem in stems.items()
    }


def replace_report(page: Path, html: str, files: Mapping[str, bytes]) -> None:
    """Write the page and its files, and remove those that only the page's last version had.

    Files that a person put beside them stay. After an OSError the last version is still whole.
    """
    folder, listing = page.parent, f".{page.stem}-files"
    folder.mkdir(parents=True, exist_ok=True)
    files = {**files, listing: "\n".join(files).encode()}
    with tempfile.TemporaryDirectory(prefix=".report-", dir=folder, ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        for number, data in enumerate(files.values()):
            (scratch / f"new-{number}").write_bytes(data)
        (scratch / "page").write_bytes(html.encode())
        with contextlib.ExitStack() as undo:
            for number, old in enumerate({*files, *_listed(folder / listing)}):
                if (folder / old).is_file():
                    _move(folder / old, scratch / f"old-{number}", undo)
            for number, new in enumerate(files):
                (folder / new).parent.mkdir(exist_ok=True)
                _move(scratch / f"new-{number}", folder / new, undo)
            (scratch / "page").replace(page)  # In one step, since a browser may be reloading it.
            undo.pop_all()


def replace_page(page: Path, html: str) -> None:
    """Only the page, and in one step."""
    page.with_name(UNBORN_PAGE).write_bytes(html.encode())
    page.with_name(UNBORN_PAGE).replace(page)


def _move(source: Path, target: Path, undo: contextlib.ExitStack) -> None:
    source.replace(target)
    undo.callback(target.replace, source)


def _listed(listing: Path) -> list[str]:
    """Only names that a report could have written, since a run may come from anywhere."""
    names = listing.read_text("utf-8", "replace").splitlines() if listing.is_file() else []
    return [name for name in names if re.fullmatch(r"(tables|plots|\w+-audio)/[\w-]+\.\w+", name)]
