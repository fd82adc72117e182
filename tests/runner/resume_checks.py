"""Killing a run outright, and checking what resuming makes of it."""

from micbench.lab import Run
from tests.benches import command
from tests.forking import forked

DEMO = ("demo", "--phones", "3", "--seed", "7")


def result_tables(folder):
    return {path.name: path.read_bytes() for path in (folder / "tables").iterdir() if path.stem != "cost"}


def kill_and_resume(folder, wait, expected_tables):
    """`wait` returns when it is time to kill. Returns how many entries were finished by then."""
    with forked(folder.with_suffix(".log"), *DEMO, "--out", folder):
        wait()
    if not (folder / "journal.sqlite").exists():
        assert command(*DEMO, "--out", folder).exit_code == 0
        finished = []
    else:
        finished = Run(folder).entries
        files = [folder / clip.file for take in Run(folder).takes for clip in take.clips.values()]
        before = [(path.stat().st_mtime_ns, path.read_bytes()) for path in files]
        assert command("resume", folder).exit_code == 0
        assert [(path.stat().st_mtime_ns, path.read_bytes()) for path in files] == before
    assert Run(folder).entries[: len(finished)] == finished
    assert result_tables(folder) == expected_tables
    return len(finished)
